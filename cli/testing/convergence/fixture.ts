import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { CatnapFunction } from "../../../shared/api/index.ts";
import { DEFAULT_NAMESPACE } from "../../../shared/api/index.ts";
import { type Credentials, onDemand } from "../../../shared/kube/index.ts";
import { ApiServerSource, PingSource, sourceSpecSchema } from "../../fakes/index.ts";
import type { TestCluster } from "../test-cluster.ts";
import { Informer } from "./informer.ts";
import { Upstream } from "./proxy.ts";
import type { Scenario } from "./scenario.ts";
import type { SourceKind } from "./source.ts";
import { installWatcher, type WatcherInstallation, watcherKind } from "./watcher/installation.ts";

/** What all runs of one check share. */
export interface Fixture {
  cluster: TestCluster;
  fn: CatnapFunction;
  scenario: Scenario;
  seed: number;
  env: Record<string, string>;
  /** Absent where the cluster's source is the watcher. */
  knative?: SourceKind;
  watcher: SourceKind;
  /** Done when the first run behind the watcher needs it. */
  installWatcher(): Promise<WatcherInstallation>;
  informer: Informer;
  apiServer: Upstream;
  outside?: { setting: string; url: URL; upstream: Upstream };
  /** Two tokens of the function's ServiceAccount, so that there is one to rotate to. */
  tokens: [string, string];
  adminHeaders: Credentials["headers"];
  /** For token files. */
  folder: string;
  close(): void;
}

export async function createFixture(
  cluster: TestCluster,
  fn: CatnapFunction,
  scenario: Scenario,
  seed: number,
): Promise<Fixture> {
  const env = { ...cluster.environmentOf(fn), ...scenario.env };
  if (env.CATNAP_WATCH_NAMESPACES)
    throw new Error('each run makes a namespace, so start the cluster without "watchNamespaces"');
  const outside = scenario.outside && outsideOf(scenario.outside.setting, env);
  const account = { namespace: DEFAULT_NAMESPACE, name: fn.name };
  const watcher = watcherKind(fn, env);
  const [knative, first, second] = await Promise.all([
    env.CATNAP_SOURCE === "watcher" ? undefined : readKnativeSource(cluster, fn),
    cluster.token(account),
    cluster.token(account),
  ]);
  const { connection } = cluster.client;
  const { headers, tls } = await connection.credentials();
  const apiServer = new Upstream(connection.server, { ca: tls.ca });
  const informer = new Informer([
    fn.resource,
    PingSource,
    watcher.alarm,
    ...[...fn.owns, ...fn.inputs].map(({ kind }) => kind),
  ]);
  await informer.start(cluster);
  const folder = mkdtempSync(join(tmpdir(), "catnap-convergence-"));
  return {
    cluster,
    fn,
    scenario,
    seed,
    env,
    knative,
    watcher,
    installWatcher: onDemand(() => installWatcher(cluster, fn, env)),
    informer,
    apiServer,
    outside,
    tokens: [first, second],
    adminHeaders: headers,
    folder,
    close() {
      informer.stop();
      apiServer.close();
      outside?.upstream.close();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

async function readKnativeSource(cluster: TestCluster, fn: CatnapFunction): Promise<SourceKind> {
  const { spec } = await cluster.get(ApiServerSource, fn.name, DEFAULT_NAMESPACE);
  return { alarm: PingSource, watched: sourceSpecSchema.parse(spec).resources, env: {} };
}

function outsideOf(setting: string, env: Record<string, string>): Fixture["outside"] {
  const url = env[setting] ?? "";
  if (!/^https?:/.test(url) || !URL.canParse(url))
    throw new Error(`outside.setting names ${setting}, which holds no http or https URL; set it in "env"`);
  return { setting, url: new URL(url), upstream: new Upstream(url) };
}
