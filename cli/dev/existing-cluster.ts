import { writeFileSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import type { CatnapFunction } from "../../shared/api/index.ts";
import { DEFAULT_NAMESPACE, Lease, readConfig } from "../../shared/api/index.ts";
import type { Manifest } from "../../shared/kube/index.ts";
import { ApiError, connect, Discovery } from "../../shared/kube/index.ts";
import { crdsForAll, HOST_LABEL, needsFront, planOf } from "../../shared/manifests/index.ts";
import { SILENCE, SUBSCRIPTION_SUFFIX, Subscribers, sendToService } from "../../shared/watcher/index.ts";
import { Admin, CRD, installCrds, planInstallation } from "../control-plane/index.ts";
import { ApiServerSource, PingSource, sinkOf, sourceSpecSchema, startAdapter } from "../fakes/index.ts";
import { hostNameOf, subscriptionIn } from "../install/index.ts";
import { pingEvent } from "../send/index.ts";
import { UserError } from "../terminal/index.ts";
import type { DevCluster, DevClusterContext } from "./cluster.ts";
import { refuseHarmfulCrds } from "./crds.ts";

export interface ExistingCluster {
  kubeconfig: string;
  context?: string;
  installCrds?: boolean;
}

/**
 * The user's own cluster. Nothing is installed there but, if asked for, the CRDs: the sources run
 * from memory, and they and the functions use the kubeconfig's account.
 */
export async function connectToExistingCluster(
  context: DevClusterContext,
  existing: ExistingCluster,
): Promise<DevCluster> {
  const { folder, options, onError } = context;
  const connection = await connect(existing);
  const admin = new Admin(connection);
  const files = [resolve(existing.kubeconfig)];
  const kubectl = [
    "kubectl",
    "--kubeconfig",
    ...files,
    ...(existing.context ? ["--context", existing.context] : []),
  ];
  if (existing.context) {
    // Of several kubeconfigs, the first decides the context.
    files.unshift(folder.path("context.kubeconfig"));
    const choice = { apiVersion: "v1", kind: "Config", "current-context": existing.context };
    writeFileSync(folder.path("context.kubeconfig"), JSON.stringify(choice));
  }
  const plan = planOf(options);
  const source = plan.source === "knative" ? "Knative" : "the watcher";
  const resync = 1000 * readConfig({ CATNAP_RESYNC: plan.resync }).resync;
  let objects: Manifest[] = [];
  let sources = new AbortController();
  context.signal.addEventListener("abort", () => sources.abort());

  return {
    admin,
    kubectl,
    env: {},
    stopped: new AbortController().signal,
    description: [
      `Real: the cluster at ${connection.server}. Functions act there with your rights.`,
      `Stand-ins: ${source}, without the alarm, so a retry waits for an event or the next sweep.`,
    ],
    async install(functions, examples) {
      refuseWebhooks(functions);
      await refuseIfInstalled(admin, functions);
      const crds = existing.installCrds ? crdsForAll(functions) : [];
      await refuseHarmfulCrds(
        admin,
        [...crds, ...examples.filter(({ kind }) => kind === CRD.kind)],
        functions,
      );
      await installCrds(admin, crds, context.signal);
      for (const { resource } of functions) {
        if (await admin.discover(resource)) continue;
        const fix = resource.crd ? "add --install-crds" : "install its CRD";
        throw new UserError(`the cluster does not serve ${resource.kind} in ${resource.apiVersion}; ${fix}`);
      }
      const installation = await planInstallation(admin, functions, options);
      objects = installation.objects;
      return installation;
    },
    async startSources() {
      sources.abort();
      context.signal.throwIfAborted();
      sources = new AbortController();
      const { signal } = sources;
      const namespaces = options.watchNamespaces && [...options.watchNamespaces];
      for (const lease of objects) subscribe(lease, { ...context, signal }, admin, resync);
      for (const source of objects) {
        const sink = sinkOf(source, { ...context, admin });
        if (!sink) continue;
        if (source.kind === ApiServerSource.kind) {
          const spec = sourceSpecSchema.parse(source.spec);
          await startAdapter({ spec, namespaces, connection, sink, signal }, { admin, onError });
        } else {
          const timer = setInterval(() => sink(pingEvent(), signal), resync);
          signal.addEventListener("abort", () => clearInterval(timer));
        }
      }
    },
    kubeconfigFor: async () => files.join(delimiter),
    stop: async () => admin.client.close(),
  };
}

/** If this is a subscription, serves it from memory with the watcher's own watches and queue. */
function subscribe(lease: Manifest, context: DevClusterContext, { client }: Admin, resync: number): void {
  const [subscription, address] = [subscriptionIn(lease), context.addressOf(hostNameOf(lease))];
  if (!subscription || !address) return;
  const warn = (fields: object, message: string): void =>
    context.onError(new Error(`${message} ${JSON.stringify(fields)}`));
  const log = { debug() {}, info() {}, warn, error: warn };
  const watcher = {
    client,
    log,
    discovery: new Discovery(client),
    namespace: DEFAULT_NAMESPACE,
    silence: SILENCE,
  };
  const name = lease.metadata.name.slice(0, -SUBSCRIPTION_SUFFIX.length);
  const subscribers = new Subscribers(watcher);
  // Each time it is added, the function sweeps.
  const add = (): void =>
    subscribers.add(name, subscription.watches, sendToService(watcher, name, subscription, new URL(address)));
  add();
  const timer = setInterval(add, resync);
  context.signal.addEventListener("abort", () => {
    clearInterval(timer);
    subscribers.remove(name);
  });
}

function refuseWebhooks(functions: readonly CatnapFunction[]): void {
  const hooked = functions.find((fn) => needsFront([fn]));
  if (!hooked) return;
  throw new UserError(
    `${hooked.name} has webhooks, and that cluster's API server cannot call them here; leave --kubeconfig out, or use "catnap install"`,
  );
}

/** Refuses a function that is installed in the cluster: two copies would undo each other's work. */
async function refuseIfInstalled(admin: Admin, functions: readonly CatnapFunction[]): Promise<void> {
  const unlessForbidden = (error: unknown): undefined => {
    if (error instanceof ApiError && error.code === 403) return undefined;
    throw error;
  };
  const alarms: Manifest[] = [];
  for (const kind of (await admin.discover(PingSource)) ? [PingSource, Lease] : [Lease]) {
    const list = (namespace?: string): Promise<Manifest[] | undefined> =>
      admin
        .list<Manifest>({ apiVersion: kind.apiVersion, kind: kind.kind }, namespace, HOST_LABEL)
        .catch(unlessForbidden);
    alarms.push(...((await list()) ?? (await list(DEFAULT_NAMESPACE)) ?? []));
  }
  const taken = alarms.find(({ metadata }) => functions.some(({ name }) => name === metadata.name))?.metadata;
  if (taken) {
    throw new UserError(
      `${taken.name} is installed in this cluster, in ${taken.namespace}, and a second copy would fight it; uninstall it first`,
    );
  }
}
