import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { Express } from "express";
import { pino } from "pino";
import type { CatnapFunction } from "../api/index.ts";
import {
  type Config,
  type Environment,
  readConfig,
  readSettings,
  settingsOf,
  webhooksOf,
} from "../api/index.ts";
import type { ControllerOptions, Logger } from "../controller/index.ts";
import {
  type Connection,
  canonicalJson,
  connect,
  KubeClient,
  LiveCluster,
  messageOf,
  sha256,
} from "../kube/index.ts";
import { KnativeTrigger } from "../triggers/knative/index.ts";
import { WatcherTrigger, watchInProcess } from "../triggers/watcher/index.ts";
import { createApp } from "./app.ts";
import { InFlightLimiter } from "./in-flight-limiter.ts";
import { Metrics } from "./metrics.ts";
import type { Telemetry } from "./otel/start.ts";
import { Senders } from "./senders.ts";

/** The build that is running. */
export interface Bundle {
  /** Differs for each build. */
  version: string;
  /** Whether it started from its code cache. */
  cached: boolean;
}

export interface ServerOptions {
  functions: readonly CatnapFunction[];
  env: Environment;
  /** Default: standard output. */
  logTo?(line: string): void;
  /** Milliseconds since 1970. Whoever gives a clock also sends the ticks, so no timer does a late tick's work. */
  now?(): number;
  /** Watch for changes in this process, so that no source is needed. */
  watch?: boolean;
  /** Absent when running from source. */
  bundle?: Bundle;
  /** Runs each sweep, under settings that only the owner of the process may change. */
  aroundSweep?: ControllerOptions["aroundSweep"];
  /** OpenTelemetry reads the process's own environment, so only the owner of the process starts it. */
  startTelemetry?(functions: readonly CatnapFunction[], log: Logger): Promise<Telemetry | undefined>;
  /** Default: the cluster that `env` leads to. */
  connection?: Connection;
}

export interface RunningServer {
  url: string;
  app: Express;
  log: Logger;
  /** Brings each function's sweep forward if this version, with these settings, has not swept yet. */
  announce(): Promise<void>;
  /** Stops taking requests, and resolves when the work in flight is done. */
  close(): Promise<void>;
}

const TRIGGERS = { knative: KnativeTrigger, watcher: WatcherTrigger };

/** Sources send at once and in one piece, so a request that trickles in is cut off. */
const RECEIVING = { headersTimeout: 5_000, requestTimeout: 10_000, connectionsCheckingInterval: 1_000 };
/** Longer than Go clients keep an idle connection, so that they never reuse one that we are closing. */
const KEEP_ALIVE = 120_000;

/** Hosts functions behind one HTTP server. It calls the API server only when an event asks for it. */
export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const { functions, env, now = Date.now, bundle } = options;
  const connection = options.connection ?? (await connect({ env }));
  const config = readConfig(
    options.watch ? { ...env, CATNAP_SOURCE: "watcher" } : env,
    connection.podNamespace,
  );
  let telemetry: Telemetry | undefined;
  const log = pino(
    {
      level: config.logLevel,
      base: undefined,
      mixin: () => telemetry?.tracer?.logFields() ?? {},
      formatters: { level: (level) => ({ level }) },
      timestamp: pino.stdTimeFunctions.isoTime,
    },
    options.logTo ? { write: options.logTo } : pino.destination({ dest: 1, sync: true }),
  );
  telemetry = await options.startTelemetry?.(functions, log);
  const tracer = telemetry?.tracer;
  const metrics = new Metrics(functions, telemetry?.record);
  const stop = new AbortController();
  const clients: KubeClient[] = [];
  const clientFor = (name: string): KubeClient => {
    const client = new KubeClient(connection, {
      timeout: config.timeout / 3,
      userAgent: `catnap-${name}`,
      onCall(call) {
        metrics.apiCall(name, call.method, call.code);
        tracer?.call(call);
      },
    });
    clients.push(client);
    return client;
  };

  // Each has connections of its own, so that no pass can hold up a webhook.
  const contextFor = (fn: CatnapFunction) => ({
    fn,
    config,
    now,
    settings: readSettings(fn, env),
    cluster: new LiveCluster(clientFor(fn.name), { fieldManager: fn.fieldManager }),
    log: log.child({ function: fn.name }),
  });

  const triggers = functions.map(
    (fn) =>
      new TRIGGERS[config.source]({
        ...contextFor(fn),
        metrics,
        tracer,
        build: buildOf(fn, bundle?.version ?? "", config, env),
        signal: stop.signal,
        aroundSweep: options.aroundSweep ?? ((sweep) => sweep()),
        realTime: !options.now,
      }),
  );
  const senders = config.senders && new Senders(config.senders, clientFor("edge"), now);
  const verify = senders?.verify.bind(senders);
  const hosts = functions.filter((fn) => webhooksOf(fn).length > 0).map(contextFor);
  // A bundle whose functions have no webhook leaves this module out.
  const onWebhook =
    hosts.length > 0 ? (await import("./webhooks.ts")).webhookHandler({ hosts, metrics, verify }) : undefined;
  const limiter = new InFlightLimiter();
  const idle = (): Promise<unknown> => Promise.all(triggers.map(({ scheduler }) => scheduler.idle()));
  const app = createApp({
    triggers,
    config,
    log,
    metrics,
    tracer,
    stopping: stop.signal,
    limiter,
    onWebhook,
    verify,
  });

  const server = createServer({ ...RECEIVING, keepAliveTimeout: KEEP_ALIVE }, app);
  const port = await listen(server, config);
  log.info({ port, functions: functions.map(({ name }) => name), codeCache: bundle?.cached }, "listening");
  if (options.watch) {
    const client = clientFor("watcher");
    watchInProcess({ client, config, log, signal: stop.signal }, functions, triggers);
  }

  return {
    url: `http://${config.host.includes(":") ? `[${config.host}]` : config.host}:${port}`,
    app,
    log,
    async announce() {
      const failed = (error: unknown): void =>
        log.warn({ error: messageOf(error) }, "could not check the alarm");
      await Promise.all(triggers.map(({ scheduler }) => scheduler.checkBuild().catch(failed)));
    },
    async close() {
      stop.abort();
      // A connection that never sends its request would hold the server open.
      const overdue = setTimeout(() => server.closeAllConnections(), config.timeout * 3);
      // The work in flight may need a conversion, so the port stays open for it.
      if (onWebhook) await limiter.idle().then(idle);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(overdue);
      await idle();
      for (const client of clients) client.close();
      await telemetry?.close();
    },
  };
}

async function listen(server: Server, { host, port }: Config): Promise<number> {
  try {
    await once(server.listen(port, host), "listening");
  } catch (cause) {
    const taken = cause instanceof Error && "code" in cause && cause.code === "EADDRINUSE";
    throw new Error(
      taken
        ? `port ${port} is in use; set PORT to another`
        : `cannot listen on ${host}:${port}: ${messageOf(cause)}`,
    );
  }
  const address = server.address();
  return typeof address === "object" && address ? address.port : port;
}

/** It ends up in an annotation, so secret values stay out of it. A change to those makes a new Knative revision. */
function buildOf(
  fn: CatnapFunction,
  version: string,
  { watchNamespaces, resync }: Config,
  env: Environment,
): string {
  const settings = settingsOf(fn).map(({ name, secret }) => (secret ? Boolean(env[name]) : env[name] || ""));
  return sha256(canonicalJson([version, env.K_REVISION, watchNamespaces, resync, settings])).slice(0, 16);
}
