import { once } from "node:events";
import { createServer } from "node:http";
import { hostname } from "node:os";
import { pino } from "pino";
import * as z from "zod";
import { connect, Discovery, isDnsLabel, isRecord, KubeClient, messageOf } from "../kube/index.ts";
import { SILENCE } from "./context.ts";
import { LazyFront } from "./front/lazy-front.ts";
import { WatcherMetrics } from "./metrics.ts";
import { WATCHER_NAME } from "./subscription.ts";
import { Watcher, type WatcherOptions } from "./watcher.ts";

const portSchema = z.coerce.number().int().min(0).max(65_535);
const settingsSchema = z.object({
  PORT: portSchema.default(8080),
  HOST: z.string().default("127.0.0.1"),
  LOG_LEVEL: z.enum(["trace", "debug", "info", "warn", "error", "fatal", "silent"]).default("info"),
  CATNAP_NAMESPACE: z.string().refine(isDnsLabel, "expected the name of a namespace").optional(),
  CATNAP_SILENCE_SECONDS: z.coerce
    .number()
    .min(1)
    .max(3600)
    .default(SILENCE / 1000),
  CATNAP_SERVICES_VIA: z.url({ protocol: /^http$/ }).optional(),
  CATNAP_WEBHOOK_PORT: portSchema.optional(),
  CATNAP_CERTIFICATE_SECONDS: z.coerce
    .number()
    .min(10)
    .max(3650 * 86_400)
    .default(365 * 86_400),
  CATNAP_DRAIN_SECONDS: z.coerce.number().min(0).max(300).default(5),
});

/** A setting has a value that cannot be used. */
class UsageError extends Error {}

export interface RunningWatcher {
  /** Where its probes and metrics are. */
  url: string;
  watcher: Watcher;
  /** Where it serves webhooks, once it does. */
  webhookPort(): number | undefined;
  close(): Promise<void>;
}

/** Starts a watcher with its probes and metrics. `logTo` takes its log lines in place of standard output. */
export async function startWatcher(
  env: Record<string, string | undefined>,
  logTo?: (line: string) => void,
  { standBy }: Pick<WatcherOptions, "standBy"> = {},
): Promise<RunningWatcher> {
  const { data: settings, error } = settingsSchema.safeParse(
    Object.fromEntries(Object.entries(env).filter(([, value]) => value)),
  );
  if (error)
    throw new UsageError(error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("; "));
  const connection = await connect({ env });
  const client = new KubeClient(connection, { userAgent: WATCHER_NAME });
  const log = pino(
    {
      level: settings.LOG_LEVEL,
      base: undefined,
      formatters: { level: (level) => ({ level }) },
      timestamp: pino.stdTimeFunctions.isoTime,
    },
    logTo ? { write: logTo } : pino.destination({ dest: 1, sync: true }),
  );
  const metrics = new WatcherMetrics();
  const server = createServer();
  await once(server.listen(settings.PORT, settings.HOST), "listening");
  const address = server.address();
  const port = isRecord(address) ? address.port : settings.PORT;
  log.info({ port }, "listening");

  const context = {
    client,
    log,
    discovery: new Discovery(client),
    namespace: settings.CATNAP_NAMESPACE ?? connection.podNamespace ?? "catnap-system",
    silence: settings.CATNAP_SILENCE_SECONDS * 1000,
    count: metrics.count.bind(metrics),
  };
  const via = settings.CATNAP_SERVICES_VIA === undefined ? undefined : new URL(settings.CATNAP_SERVICES_VIA);
  const front =
    settings.CATNAP_WEBHOOK_PORT === undefined
      ? undefined
      : new LazyFront(context, {
          host: settings.HOST,
          port: settings.CATNAP_WEBHOOK_PORT,
          lifetime: settings.CATNAP_CERTIFICATE_SECONDS * 1000,
          drain: settings.CATNAP_DRAIN_SECONDS * 1000,
          via,
        });
  // A container that restarts has the same identity, and so leads again at once.
  const watcher = new Watcher(context, `${hostname()}:${port}`, via, {
    standBy,
    onWebhooks: (subscriptions) => void front?.route(subscriptions),
  });
  server.on("request", async ({ url }, response) => {
    if (url === "/metrics") {
      const { contentType, text } = await metrics.render(watcher, front?.loaded);
      response.writeHead(200, { "content-type": contentType }).end(text);
    } else if (url === "/healthz" || (url === "/readyz" && watcher.ready && front?.ready !== false))
      response.end("ok\n");
    else response.writeHead(url === "/readyz" ? 503 : 404).end();
  });
  return {
    url: `http://${settings.HOST}:${port}`,
    watcher,
    webhookPort: () => front?.loaded?.port,
    async close() {
      await Promise.all([watcher.stop(), front?.close()]);
      server.close().closeAllConnections();
      client.close();
    },
  };
}

/** Runs a watcher as this process's whole job: settings from the environment, until SIGTERM or SIGINT. */
export async function watch(): Promise<void> {
  try {
    const running = await startWatcher(process.env);
    const stop = (): Promise<never> => running.close().then(() => process.exit(0));
    process.once("SIGTERM", stop).once("SIGINT", stop);
  } catch (error) {
    process.stderr.write(`catnap: ${messageOf(error)}\n`);
    process.exit(error instanceof UsageError ? 2 : 1);
  }
}
