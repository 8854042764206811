import type { CatnapFunction } from "../../shared/api/index.ts";
import { isOfKind, Namespace } from "../../shared/api/index.ts";
import {
  identityOf,
  isRecord,
  type Manifest,
  refOf,
  type Stored,
  sameJson,
  valueAt,
} from "../../shared/kube/index.ts";
import { type ManifestOptions, manifestsFor, type Plan, planOf } from "../../shared/manifests/index.ts";
import { FRONT_NAME, WATCHER_NAME } from "../../shared/watcher/index.ts";
import { isClosed, type NamespaceStates, namespaceStates } from "./checks/namespaces.ts";
import { takesOver } from "./conversion.ts";
import {
  type DeployedHost,
  hostNameOf,
  hostsAmong,
  installedObjects,
  isDeployment,
  isGenerated,
  unusedWatcher,
} from "./installed.ts";
import { Crd } from "./kinds.ts";
import { kindOfGenerated, type Target } from "./target.ts";

/** What an `install` would do to a cluster. */
export interface Changes {
  plan: Plan;
  namespaces: NamespaceStates;
  /** In order. Nothing is created in a watched namespace that is missing or terminating. */
  apply: { object: Manifest; live: Stored | undefined }[];
  /** Existing CRDs that belong to another operator, and are left alone. */
  keptCrds: Stored[];
  /** What is left over from earlier options, such as the Roles of a namespace that is no longer watched. */
  remove: Stored[];
  hosts: DeployedHost[];
  /** The installed hosts that these replace. */
  previous: DeployedHost[];
}

export async function changesFor(
  target: Target,
  functions: readonly CatnapFunction[],
  options: ManifestOptions,
): Promise<Changes> {
  const plan = planOf({ ...options, serves: await target.servedFor(functions) });
  const desired = manifestsFor(functions, plan).map(withSelectorSpelledOut);
  const pairs = await Promise.all(
    desired.map(async (object) => ({
      object,
      live: (await target.serves(kindOfGenerated(object))) ? await target.read(object) : undefined,
    })),
  );
  const kept = pairs.filter(
    ({ object, live }) =>
      live &&
      (isOfKind(Namespace, live) ||
        (isForeignCrd(live, object) && !(isReconciledCrd(object) && takesOver(live, object)))),
  );

  const installed = await installedObjects(target, plan.namespace);
  const hosts = hostsAmong(desired);
  const previous = hostsAmong(installed).filter(
    (old) =>
      hosts.some(({ name }) => name === old.name) ||
      functions.some(({ name }) => old.functions.includes(name)),
  );
  // A host whose workload is gone may have left other objects, as after an install that was cut short.
  const replaced = new Set([...hosts, ...previous, ...functions].map(({ name }) => name));
  const wanted = new Set(desired.map((object) => identityOf(refOf(object))));
  // The front's pods also do the watcher's work, so its Deployment replaces the watcher's.
  const hasFront = desired.some((object) => isDeployment(object, FRONT_NAME));
  const replacedObjects = installed.filter(
    (object) =>
      (replaced.has(hostNameOf(object)) || (hasFront && isDeployment(object, WATCHER_NAME))) &&
      !wanted.has(identityOf(refOf(object))),
  );
  const staying = [
    ...desired,
    ...installed.filter(
      (object) => !replacedObjects.includes(object) && !wanted.has(identityOf(refOf(object))),
    ),
  ];
  const namespaces = await namespaceStates(target, plan);
  return {
    plan,
    namespaces,
    apply: pairs.filter(
      (pair) => !kept.includes(pair) && (pair.live || !isClosed(namespaces, pair.object.metadata.namespace)),
    ),
    keptCrds: kept.flatMap(({ live }) => (live && isOfKind(Crd, live) ? [live] : [])),
    remove: [...replacedObjects, ...unusedWatcher(installed, staying)],
    hosts,
    previous,
  };
}

/**
 * Server-side apply turns a selector that loses its last field into null, which is refused. Printed
 * manifests keep `{}`: Knative's types omit an empty list, and a GitOps tool would see that as drift.
 */
function withSelectorSpelledOut(object: Manifest): Manifest {
  const { spec } = object;
  if (!isRecord(spec) || !sameJson(spec.namespaceSelector, {})) return object;
  return { ...object, spec: { ...spec, namespaceSelector: { matchExpressions: [] } } };
}

/** Whether a CRD has the status subresource, which ours have only for a kind that is reconciled. */
export function isReconciledCrd(crd: Manifest): boolean {
  const versions = valueAt(crd, "spec", "versions");
  return Array.isArray(versions) && versions.some((version) => valueAt(version, "subresources", "status"));
}

/** Whether a live CRD is another operator's. Writing over it could drop versions and fields, and with them users' data. */
export function isForeignCrd(live: Stored, desired: Manifest): boolean {
  return isOfKind(Crd, live) && (!isGenerated(live) || (isReconciledCrd(live) && !isReconciledCrd(desired)));
}
