import * as z from "zod";
import type { CatnapFunction } from "../../shared/api/index.ts";
import { crdNameOf, DEFAULT_NAMESPACE } from "../../shared/api/index.ts";
import { canonicalJson, identityOf, type Manifest, messageOf, refOf } from "../../shared/kube/index.ts";
import { crdsToInstall, planOf } from "../../shared/manifests/index.ts";
import type { Admin, Programs } from "../control-plane/index.ts";
import {
  applyWithNamespaces,
  CRD,
  installCrds,
  isConverted,
  makeNamespacesFor,
  planInstallation,
  waitFor,
} from "../control-plane/index.ts";
import type { StandIn } from "../fakes/index.ts";
import { type Knative, startKnative, startLocalCluster, vendorStandIns } from "../fakes/index.ts";
import { installedObjects, moveAlarms, Target } from "../install/index.ts";
import { kindsOf } from "../project/index.ts";
import { UserError } from "../terminal/index.ts";
import type { DevCluster, DevClusterContext } from "./cluster.ts";
import { refuseHarmfulCrds } from "./crds.ts";

/** A process that stays up keeps the token that it started with. */
const TOKEN_SECONDS = 365 * 86_400;

/** A control plane in the folder of `dev`, with stand-ins for what these functions use. */
export async function startLocalDevCluster(
  context: DevClusterContext,
  programs: Programs,
  first: { functions: readonly CatnapFunction[]; examples: readonly Manifest[] },
): Promise<DevCluster> {
  const { folder, signal, onError } = context;
  const standIns = standInsFor(first.functions);
  const kubeconfig = folder.path("kubeconfig");
  /** The CRDs whose stored objects cannot be read, and so not checked, until the front serves. */
  let deferred: string[] = [];
  const dueCrds = (functions: readonly CatnapFunction[], examples: readonly Manifest[]): Manifest[] =>
    crdsOf(functions, examples).filter(({ metadata }) => !deferred.includes(metadata.name));
  const { admin, plane, env, frontService, stop } = await startLocalCluster({
    programs,
    kubeconfig,
    runFolder: folder.path("run"),
    dataFolder: folder.path("etcd"),
    standInFolder: folder.path("stand-ins"),
    functions: first.functions,
    crds: first.examples.filter(isCrd),
    standIns,
    async beforeWrites(admin) {
      const converted = crdsToInstall(first.functions, DEFAULT_NAMESPACE).filter(isConverted);
      const stored = await Promise.all(converted.map((crd) => admin.find(crd)));
      deferred = stored.flatMap((crd) => (crd && isConverted(crd) ? crd.metadata.name : []));
      await refuseHarmfulCrds(admin, dueCrds(first.functions, first.examples), first.functions);
      return deferred;
    },
    signal,
    onError,
  }).catch((error) => {
    throw error instanceof Error && error.name === "Error" ? new UserError(messageOf(error)) : error;
  });
  const { gitVersion } = z
    .object({ gitVersion: z.string() })
    .parse(await admin.request({ path: "/version" }));
  const { source, scaler } = planOf(context.options);
  const ofKnative = scaler === "knative" ? [source === "knative" ? "Knative" : "Knative Serving"] : [];
  let knative: Knative | undefined;
  let installedCrds = canonicalJson(dueCrds(first.functions, first.examples));
  const updateCrds = async (
    functions: readonly CatnapFunction[],
    examples: readonly Manifest[],
  ): Promise<void> => {
    const crds = dueCrds(functions, examples);
    if (canonicalJson(crds) === installedCrds) return;
    await refuseHarmfulCrds(admin, crds, functions);
    await installCrds(admin, crds, signal);
    installedCrds = canonicalJson(crds);
    // A change to a CRD ends the watches on its kind after an unknown delay, so restart them now.
    knative?.restart();
  };

  return {
    admin,
    env,
    frontService,
    stopped: plane.over,
    kubectl: [programs.kubectl ?? "kubectl", "--kubeconfig", kubeconfig],
    description: [
      `Real: etcd, kube-apiserver ${gitVersion.split(/[-+]/)[0]} and kube-controller-manager.`,
      `Stand-ins: ${[...ofKnative, "the kubelet", "storage", ...standIns.map(({ name }) => name)].join("; ")}.`,
    ],
    async install(functions, examples) {
      await updateCrds(functions, examples);
      for (const { name } of standInsFor(functions).filter((standIn) => !standIns.includes(standIn))) {
        onError(new Error(`start dev again to get the stand-in for ${name}`));
      }
      // The namespaces are made first, because each new one restarts the sources.
      await makeNamespacesFor(admin, examples);
      const installation = await planInstallation(admin, functions, context.options);
      await applyWithNamespaces(admin, installation.objects);
      await deleteLeftovers(admin, installation.objects);
      return installation;
    },
    async afterFront(functions, examples) {
      deferred = [];
      await updateCrds(functions, examples);
    },
    async startSources() {
      knative ??= await startKnative({ ...context, admin });
      await waitFor(knative.steady, { what: "the sources to start watching", signal });
    },
    async kubeconfigFor(name) {
      const file = folder.path("run", `function-${name}.kubeconfig`);
      plane.writeKubeconfig(
        file,
        await admin.token({ namespace: DEFAULT_NAMESPACE, name }, { expirationSeconds: TOKEN_SECONDS }),
      );
      return file;
    },
    stop,
  };
}

function isCrd({ kind }: Manifest): boolean {
  return kind === CRD.kind;
}

function crdsOf(functions: readonly CatnapFunction[], examples: readonly Manifest[]): Manifest[] {
  return [...crdsToInstall(functions, DEFAULT_NAMESPACE), ...examples.filter(isCrd)];
}

function standInsFor(functions: readonly CatnapFunction[]): StandIn[] {
  const used = kindsOf(functions).map(crdNameOf);
  return vendorStandIns.filter(
    (standIn) =>
      functions.some(({ name }) => standIn.functions?.includes(name)) ||
      standIn.crds?.some(({ metadata }) => used.includes(metadata.name)),
  );
}

/** Deletes what an earlier start left, as with other functions or another source. An alarm moves over first. */
async function deleteLeftovers(admin: Admin, wanted: readonly Manifest[]): Promise<void> {
  const target = new Target(admin.client);
  const identities = wanted.map((object) => identityOf(refOf(object)));
  const installed = await installedObjects(target, DEFAULT_NAMESPACE);
  const remove = installed.filter((object) => !identities.includes(identityOf(refOf(object))));
  await moveAlarms(target, { apply: wanted.map((object) => ({ object, live: undefined })), remove });
  for (const object of remove) await admin.delete(object);
}
