import * as z from "zod";
import { type CatnapFunction, crdNameOf } from "../../shared/api/index.ts";
import { type Stored, valueAt } from "../../shared/kube/index.ts";
import { crdsForAll, INSTALLATION_LABEL } from "../../shared/manifests/index.ts";
import { clientConfigsIn } from "../../shared/watcher/index.ts";
import { tell, UserError, warn } from "../terminal/index.ts";
import { isForeignCrd, isReconciledCrd } from "./changes.ts";
import { type Finding, warning } from "./checks/finding.ts";
import { crdSchema, oldStoredVersionsOf } from "./crd.ts";
import { type DeployedHost, hostNameOf, hostsInCluster, rolesInCluster } from "./installed.ts";
import { Crd } from "./kinds.ts";
import { waitUntil } from "./readiness.ts";
import { nameOf, type Target } from "./target.ts";

const names = z.array(z.string()).default([]);
const roleSchema = z.object({ rules: z.array(z.object({ apiGroups: names, resources: names })).nullish() });

/** The functions' CRDs that Catnap installed. Throws if a function that stays still uses one. */
export async function crdsToDelete(
  target: Target,
  functions: readonly CatnapFunction[],
  namespace: string,
): Promise<Stored[]> {
  const staying = (await hostsInCluster(target)).filter(
    (host) => host.namespace !== namespace || !functions.some(({ name }) => host.functions.includes(name)),
  );
  for (const host of staying) {
    const shared = functions.find(({ name }) => host.functions.includes(name));
    if (shared) {
      throw new UserError(
        `${shared.name} also runs in ${host.namespace}, and needs its CRDs; leave out --delete-crds`,
      );
    }
  }
  const crds: Stored[] = [];
  for (const crd of crdsForAll(functions)) {
    const live = await target.read(crd);
    if (live && isForeignCrd(live, crd))
      warn(`the CRD ${crd.metadata.name} belongs to something else, and is kept`);
    else if (live) crds.push(live);
  }
  // Other functions' declarations are not loaded, but their roles name every kind that they use.
  const roles = await rolesInCluster(target);
  for (const host of staying) {
    const used = resourcesOf(host, roles);
    const crd = crds.find(({ metadata }) => used.includes(metadata.name));
    if (crd) {
      throw new UserError(
        `${host.name} in ${host.namespace} also uses ${crd.metadata.name}; uninstall it too, or leave out --delete-crds`,
      );
    }
  }
  return crds;
}

/** What a host has rights on, each as `PLURAL.GROUP`. */
function resourcesOf(host: DeployedHost, roles: readonly Stored[]): string[] {
  return roles
    .filter((role) => hostNameOf(role) === host.name)
    .filter(({ metadata }) => metadata.labels?.[INSTALLATION_LABEL] === host.namespace)
    .flatMap((role) => roleSchema.parse(role).rules ?? [])
    .flatMap(({ apiGroups, resources }) =>
      apiGroups.flatMap((group) => resources.map((plural) => `${plural}.${group}`)),
    );
}

/** Deletes CRDs and waits, while the functions still run and can finalize. Inputs go last: a finalizer may read them. */
export async function deleteCrds(target: Target, crds: readonly Stored[], seconds: number): Promise<void> {
  for (const batch of [crds.filter(isReconciledCrd), crds.filter((crd) => !isReconciledCrd(crd))]) {
    for (const crd of batch) {
      await target.remove(crd);
      tell(`deleting  ${nameOf(crd)}`);
    }
    const late = await waitUntil(target, batch, {
      word: "deleted",
      seconds,
      pending: (live) => live && "its objects are being finalized",
    });
    if (late.length > 0) {
      const advice = `the functions were left installed, to finish these; "catnap status" shows what they wait for`;
      throw new UserError([advice, ...late].join("\n  "));
    }
  }
}

/** Warns of each CRD that stays while the function that converts it goes, and says how to finish. */
export async function checkLeftConversions(
  target: Target,
  functions: readonly CatnapFunction[],
  namespace: string,
  deletedCrds: readonly string[],
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const { name, resource } of functions) {
    if (deletedCrds.includes(crdNameOf(resource))) continue;
    const live = await target.get(Crd, { name: crdNameOf(resource) });
    const configs = live ? clientConfigsIn(live, namespace) : [];
    if (live && configs.some(([, config]) => valueAt(config, "service", "path") === `/${name}/convert`))
      findings.push(leftConversion(live, name));
  }
  return findings;
}

function leftConversion(live: Stored, fn: string): Finding {
  const crd = crdSchema.parse(live);
  const { name } = crd.metadata;
  const old = oldStoredVersionsOf(crd);
  if (old.length > 0) {
    return warning(
      `without ${fn}, nothing converts the ${name} that are stored as ${old.join(" or ")}: lists of the kind fail, and garbage collection and the deletion of namespaces can stall`,
      `install ${fn} again; then either uninstall it with --delete-crds, or first wait until "catnap doctor" shows that they are migrated`,
    );
  }
  const paths = crd.spec.versions.map((_, index) => `/spec/versions/${index}`);
  const storage = paths[crd.spec.versions.findIndex((version) => version.storage)];
  // Server-side apply goes on reading an object in each version that its managedFields name, served or not.
  const patch = [
    { op: "replace", path: "/spec/conversion", value: { strategy: "None" } },
    ...paths
      .filter((path) => path !== storage)
      .flatMap((path) => [
        { op: "replace", path: `${path}/served`, value: false },
        { op: "copy", from: `${storage}/schema`, path: `${path}/schema` },
      ]),
  ];
  return warning(
    `without ${fn}, nothing converts ${name}, so requests that involve a version other than ${crd.status?.storedVersions} fail`,
    `install ${fn} again, or serve that version alone: kubectl patch crd ${name} --type json -p '${JSON.stringify(patch)}'`,
  );
}
