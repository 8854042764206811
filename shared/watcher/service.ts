import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { Agent, request } from "node:http";
import * as z from "zod";
import { messageOf, UnreachableError } from "../kube/index.ts";
import type { WatcherContext } from "./context.ts";
import type { OutgoingEvent, Send } from "./event-queue.ts";
import { type Subscription, WATCHER_NAME } from "./subscription.ts";

/** A Service with no pod may drop a connection's first packet, and the kernel would wait longer for each new try. */
const CONNECT_WITHIN = 1000;
const TOKEN_SECONDS = 3600;
/** In bytes, of a webhook call and of any answer. */
export const LARGEST_BODY = 16_777_216;

/** A kept connection would go on leading to a pod that has left the Service, so it is kept only within a burst. */
const agent = /* @__PURE__ */ new Agent({ keepAlive: true, timeout: 2000 });

/** One request to a function. `timeout` is in milliseconds. Throws `UnreachableError` if no pod took it. */
export type Post = (request: {
  path: string;
  headers: Record<string, string>;
  body?: Buffer | string;
  timeout: number;
  signal: AbortSignal;
}) => Promise<{ code: number; body: Buffer }>;

/** Posts to a function's Service, with a token if it wants one. `via` takes every connection in the Service's place. */
export function postToService(context: WatcherContext, subscription: Subscription, via?: URL): Post {
  const { port, audience } = subscription;
  const host = hostOf(context, subscription);
  const tokenFor = audience === undefined ? undefined : tokenSource(context, audience);
  return async ({ path, body, timeout, signal, ...given }) => {
    const headers = {
      host,
      ...given.headers,
      ...(tokenFor && { authorization: `Bearer ${await tokenFor()}` }),
    };
    // The signal may have fired while the token was on its way.
    signal.throwIfAborted();
    const address = via ? { host: via.hostname, port: via.port } : { host, port };
    const outgoing = request({ ...address, agent, method: "POST", path, headers });
    const giveUp = (): void => void outgoing.destroy(new Error("it did not answer in time"));
    let late = false;
    const expire = (): void => {
      late = true;
      giveUp();
    };
    const timers = [
      setTimeout(() => outgoing.socket?.connecting && giveUp(), CONNECT_WITHIN),
      setTimeout(expire, timeout),
    ];
    context.onDeadline?.(expire);
    signal.addEventListener("abort", giveUp);
    try {
      // A connection that breaks within the answer is reported on both the request and the response.
      const [response] = await once(outgoing.on("error", () => {}).end(body), "response");
      return { code: response.statusCode, body: await readBody(response) };
    } catch (error) {
      if (error instanceof RangeError) throw error;
      throw new (late ? Error : UnreachableError)(`${host}: ${messageOf(error)}`);
    } finally {
      for (const timer of timers) clearTimeout(timer);
      signal.removeEventListener("abort", giveUp);
    }
  };
}

/** Sends a function's events to its Service as CloudEvents. */
export function sendToService(
  context: WatcherContext,
  name: string,
  subscription: Subscription,
  via?: URL,
): Send {
  const post = postToService(context, subscription, via);
  return async (event, signal) => {
    const { code, body } = await post({
      path: `/${name}`,
      headers: headersOf(event),
      body: event.object && JSON.stringify(event.object),
      timeout: subscription.timeout * 1000,
      signal,
    });
    const detail = body.toString("utf8", 0, 500);
    context.count?.("events", { function: name, code: String(code) });
    // No repeat can mend an event that the function cannot read. Any other refusal may end with a rollout.
    if (code === 400) context.log.error({ function: name, code, detail }, "an event was refused");
    else if (code >= 300) throw new Error(`${hostOf(context, subscription)} answered ${code}: ${detail}`);
  };
}

function hostOf({ namespace }: WatcherContext, { service }: Subscription): string {
  return `${service}.${namespace}.svc`;
}

async function readBody(response: AsyncIterable<Buffer>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response) {
    size += chunk.length;
    if (size > LARGEST_BODY) throw new RangeError(`the answer is over ${LARGEST_BODY / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Those of Knative's events in Reference mode, and two extensions. A name may hold what a header may not. */
function headersOf({ type, source, object, resourceVersion, owner }: OutgoingEvent): Record<string, string> {
  const attributes = { specversion: "1.0", id: randomUUID(), time: new Date().toISOString(), type, source };
  const extensions = {
    apiversion: object?.apiVersion,
    kind: object?.kind,
    name: object?.name,
    namespace: object?.namespace,
    resourceversion: resourceVersion,
    owner,
  };
  return Object.fromEntries([
    ["content-type", "application/json"],
    ...Object.entries(attributes).map(([key, value]) => [`ce-${key}`, value]),
    ...Object.entries(extensions).flatMap(([key, value]) =>
      value ? [[`ce-${key}`, encodeURI(Buffer.from(value).toString())]] : [],
    ),
  ]);
}

/** Each function gets a token for its own audience, so that none can pass for the watcher at another. */
function tokenSource({ client, namespace }: WatcherContext, audience: string): () => Promise<string> {
  let known: { token: Promise<string>; until: number } | undefined;
  const fetchToken = async (): Promise<string> => {
    try {
      const answer = await client.request({
        method: "POST",
        path: `/api/v1/namespaces/${namespace}/serviceaccounts/${WATCHER_NAME}/token`,
        body: { spec: { audiences: [audience], expirationSeconds: TOKEN_SECONDS } },
        action: "get a token for events",
      });
      return z.object({ status: z.object({ token: z.string() }) }).parse(answer).status.token;
    } catch (error) {
      known = undefined;
      // It is not the function that cannot be reached.
      throw new Error(messageOf(error));
    }
  };
  return () => {
    if (!known || known.until < Date.now())
      known = { token: fetchToken(), until: Date.now() + TOKEN_SECONDS * 500 };
    return known.token;
  };
}
