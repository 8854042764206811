import { setMaxListeners } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { canonicalJson, isRecord } from "../../kube/index.ts";
import type { WatcherContext } from "../context.ts";
import { LARGEST_BODY, type Post, postToService } from "../service.ts";
import type { Subscription } from "../subscription.ts";
import { bundleHoldersOf } from "./bundles.ts";
import { CertificateController } from "./certificate-controller.ts";
import { expiryOf, type KeyPair } from "./certificates.ts";
import { forward, LONGEST_HOLD, Refusal } from "./forward.ts";
import { Waker } from "./waker.ts";

/** What all calls together may hold in memory. */
const MOST = { bytes: 3 * LARGEST_BODY, connections: 2000 };

/**
 * Ends an idle connection. The API server may be sending a call on it at that very moment: it repeats one
 * that gets this answer, but fails the write if the connection just closes.
 */
export const CALL_AGAIN =
  "HTTP/1.1 503 Service Unavailable\r\nretry-after: 0\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";

/** Times are in milliseconds. */
export interface FrontOptions {
  host: string;
  port: number;
  /** Of a certificate. */
  lifetime: number;
  /** How long it still takes calls when it stops, while Services forget it. With 0 it drops those under way too. */
  drain: number;
  /** Takes the connections that are meant for Services. */
  via?: URL;
}

interface Route {
  labels: { function: string; hook: string };
  post: Post;
  waker?: Waker;
}

/** Takes the API server's webhook calls over TLS, and holds each until its function has answered. */
export class Front {
  /** Where it listens, once it has a certificate. */
  port: number | undefined;
  /** The calls that are not answered yet. */
  held = 0;
  readonly #context: WatcherContext;
  readonly #options: FrontOptions;
  readonly #certificates: CertificateController;
  readonly #stop = new AbortController();
  readonly #wakers = new Map<string, Waker>();
  readonly #server = createServer(
    // It outlasts Go's 90 s, so that we never close a connection as the API server sends a call on it.
    {
      keepAliveTimeout: 120_000,
      handshakeTimeout: 10_000,
      headersTimeout: 10_000,
      requestTimeout: LONGEST_HOLD,
      connectionsCheckingInterval: 5000,
    },
    (request, response) => void this.#handle(request, response),
  );
  readonly #sockets = new Map<Socket, "idle" | "busy">();
  #routes = new Map<string, Route>();
  #bytes = 0;
  #draining = false;

  constructor(context: WatcherContext, options: FrontOptions) {
    this.#context = context;
    this.#options = options;
    this.#certificates = new CertificateController(context, options.lifetime, (pair) => this.#serve(pair));
    setMaxListeners(0, this.#stop.signal);
    this.#server.maxConnections = MOST.connections;
    this.#server.on("secureConnection", (socket) => {
      this.#sockets.set(socket, "idle");
      socket.on("close", () => this.#sockets.delete(socket));
    });
    this.#server.on("error", ({ message }) => context.log.error({ error: message }, "cannot serve webhooks"));
    this.#server.on("listening", () => {
      const address = this.#server.address();
      this.port = isRecord(address) ? Number(address.port) : options.port;
      context.log.info({ port: this.port }, "serving webhooks");
    });
  }

  /** When the certificate that it serves ends, in milliseconds since 1970. */
  get expiry(): number | undefined {
    const { current } = this.#certificates;
    return current && expiryOf(current.serving);
  }

  /** Serves these functions' hooks from now on, and no others. */
  route(subscriptions: ReadonlyMap<string, Subscription>): void {
    const context = this.#context;
    this.#routes = new Map(
      [...subscriptions].flatMap(([name, subscription]) => {
        const post = postToService(context, subscription, this.#options.via);
        const waker = this.#wakerFor(subscription);
        const { hooks = [] } = subscription.webhooks ?? {};
        return hooks.map((hook) => [`/${name}/${hook}`, { labels: { function: name, hook }, post, waker }]);
      }),
    );
    this.#certificates.setHolders(
      [...subscriptions].flatMap(([name, { webhooks }]) =>
        webhooks ? bundleHoldersOf(name, context.namespace, webhooks) : [],
      ),
    );
  }

  async close(): Promise<void> {
    const { drain } = this.#options;
    this.#draining = true;
    await sleep(drain);
    const deadline = drain > 0 ? performance.now() + LONGEST_HOLD + 1000 : 0;
    while (this.#sockets.size > 0 && performance.now() < deadline) {
      for (const [socket, state] of this.#sockets)
        if (state === "idle" && socket.writable) socket.end(CALL_AGAIN);
      await sleep(50);
    }
    this.#certificates.stop();
    this.#server.close().closeAllConnections();
    this.#stop.abort();
  }

  /** In `compact` wiring several functions share one Deployment. */
  #wakerFor({ scale }: Subscription): Waker | undefined {
    if (!scale) return undefined;
    const key = canonicalJson(scale);
    const waker = this.#wakers.get(key) ?? new Waker(this.#context, scale, this.#stop.signal);
    this.#wakers.set(key, waker);
    return waker;
  }

  #serve(pair: KeyPair): void {
    this.#server.setSecureContext(pair);
    const isFirst = !this.#certificates.current;
    if (isFirst && !this.#draining) this.#server.listen(this.#options.port, this.#options.host);
    this.#context.log.info({ expires: new Date(expiryOf(pair)).toISOString() }, "took up a certificate");
  }

  async #handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { socket } = request;
    if (!socket.writable) return void request.resume();
    this.#sockets.set(socket, "busy");
    response.on("finish", () => this.#sockets.has(socket) && this.#sockets.set(socket, "idle"));
    const answer = (status: number, type: string, body: Buffer | string): void => {
      // The API server then connects anew, and reaches a replica that stays.
      if (this.#draining) response.setHeader("connection", "close");
      response.writeHead(status, { "content-type": type }).end(body);
    };
    const [path = ""] = (request.url ?? "").split("?");
    const route = request.method === "POST" ? this.#routes.get(path) : undefined;
    if (!route) return answer(404, "text/plain", "no function here subscribes to this webhook");

    const { labels, post, waker } = route;
    const { log, count } = this.#context;
    const began = performance.now();
    const gone = new AbortController();
    response.on("close", () => response.writableEnded || gone.abort());
    this.held++;
    try {
      const body = await this.#read(request, response);
      const call = (): Promise<Buffer> => forward(post, path, body, gone.signal);
      answer(200, "application/json", await (waker?.during(call) ?? call()));
    } catch (error) {
      const { status, message } =
        error instanceof Refusal ? error : new Refusal(400, "the call was cut short");
      answer(gone.signal.aborted ? 499 : status, "text/plain", message);
      // The message is not logged: it may quote the function's answer, which may quote an object.
      log.warn({ ...labels, status: response.statusCode }, "a webhook call failed");
    }
    this.held--;
    count?.("webhook_calls", { ...labels, code: String(response.statusCode) });
    count?.("webhook_seconds", labels, (performance.now() - began) / 1000);
  }

  /** The bytes count as held until the response closes. Those past a limit are read and dropped. */
  async #read(request: IncomingMessage, response: ServerResponse): Promise<Buffer> {
    const chunks: Buffer[] = [];
    let size = 0;
    let open = true;
    response.on("close", () => {
      open = false;
      this.#bytes -= size;
    });
    let refusal: Refusal | undefined;
    for await (const chunk of request) {
      if (size + chunk.length > LARGEST_BODY)
        refusal ??= new Refusal(413, `the review is over ${LARGEST_BODY / 2 ** 20} MiB`);
      if (this.#bytes + chunk.length > MOST.bytes)
        refusal ??= new Refusal(503, "the front holds too many calls");
      if (refusal || !open) continue;
      size += chunk.length;
      this.#bytes += chunk.length;
      chunks.push(chunk);
    }
    if (refusal) throw refusal;
    return Buffer.concat(chunks.splice(0));
  }
}
