import {
  Agent,
  type ClientRequest,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type RequestOptions,
  request as requestHttp,
} from "node:http";
import { request as requestHttps } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { urlToHttpOptions } from "node:url";
import type { Connection, Credentials } from "./connection.ts";
import { ApiError, messageOf, UnreachableError } from "./errors.ts";
import { encodeBody } from "./json.ts";
import { Lanes } from "./lanes.ts";
import { KeepingAgent, secureContextOf, usedIdleSocket } from "./tls.ts";

export interface ApiRequest {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  headers?: Record<string, string>;
  /** What the request is for, such as `read Service shop/web`. It starts the message of an error. */
  action?: string;
  signal?: AbortSignal;
}

export interface ApiAnswer {
  code: number;
  headers: IncomingHttpHeaders;
  text: string;
}

export interface ClientOptions {
  /** The deadline of one call, in milliseconds. */
  timeout?: number;
  userAgent?: string;
  /** Told of every call; the code is 0 where no answer came. */
  onCall?(method: string, code: number): void;
}

const ATTEMPTS = 4;
const LONGEST_WAIT = 5_000;

/** Plain JSON to and from the API server, over connections that are kept open. */
export class KubeClient {
  readonly connection: Connection;
  readonly #options: ClientOptions;
  readonly #address: Pick<RequestOptions, "protocol" | "hostname" | "port" | "auth">;
  readonly #basePath: string;
  readonly #secure: boolean;
  readonly #agent: Agent;
  readonly #lanes = new Lanes();

  constructor(connection: Connection, options: ClientOptions = {}) {
    this.connection = connection;
    this.#options = options;
    const server = new URL(connection.server);
    const { protocol, hostname, port, auth } = urlToHttpOptions(server);
    this.#address = { protocol, hostname, port, auth };
    this.#basePath = server.pathname.replace(/\/$/, "");
    this.#secure = protocol !== "http:";
    this.#agent = this.#secure ? new KeepingAgent(connection) : new Agent({ keepAlive: true, noDelay: true });
  }

  /** The parsed body of a successful answer. Throws {@link ApiError} or {@link UnreachableError}. */
  async request(request: ApiRequest): Promise<unknown> {
    const { code, text } = await this.send(request);
    if (code >= 300) throw new ApiError(actionOf(request), code, text);
    try {
      return JSON.parse(text);
    } catch {
      throw new UnreachableError(`${actionOf(request)}: the answer was not JSON`);
    }
  }

  /** Any answer, after waiting out throttling and trying again with a token that has rotated. */
  async send(request: ApiRequest): Promise<ApiAnswer> {
    for (let attempt = 1; ; attempt++) {
      const answer = await this.#attempt(request, attempt < ATTEMPTS);
      if (!answer) continue;
      const wait = retryDelay(answer, attempt);
      if (wait === undefined) return answer;
      await sleep(wait, undefined, { signal: request.signal }).catch(() => {
        throw new UnreachableError(`${actionOf(request)}: the API server was still busy at the deadline`);
      });
    }
  }

  /** Starts a request and hands over the unread response, as a watch needs. It has no deadline. */
  async open(request: ApiRequest): Promise<IncomingMessage> {
    return responseTo(this.#start(request, await this.connection.credentials(), request.signal));
  }

  close(): void {
    this.#agent.destroy();
  }

  #start(request: ApiRequest, credentials: Credentials, signal?: AbortSignal): ClientRequest {
    const { headers, tls, agent = this.#agent } = credentials;
    const body = request.body === undefined ? undefined : encodeBody(request.body);
    const query = Object.entries(request.query ?? {})
      .flatMap(([name, value]) => (value ? `${name}=${encodeURIComponent(value)}` : []))
      .join("&");
    const options = {
      ...this.#address,
      ...tls,
      ...(this.#secure && { secureContext: secureContextOf(this.connection, tls) }),
      agent,
      signal,
      path: this.#basePath + request.path + (query && `?${query}`),
      method: request.method ?? "GET",
      headers: {
        accept: "application/json",
        "user-agent": this.#options.userAgent ?? "catnap",
        ...(body && { "content-type": "application/json", "content-length": Buffer.byteLength(body) }),
        ...headers,
        ...request.headers,
      },
    };
    return (this.#secure ? requestHttps : requestHttp)(options).end(body);
  }

  /** Undefined when a read met a kept connection that the server had closed meanwhile. */
  async #attempt(request: ApiRequest, mayRepeat: boolean): Promise<ApiAnswer | undefined> {
    const method = request.method ?? "GET";
    const timeout = this.#options.timeout ?? 10_000;
    // This is much cheaper than giving each call a signal of its own.
    let outgoing: ClientRequest | undefined;
    let late = false;
    const abort = (): void => {
      late = true;
      outgoing?.destroy(new Error("the deadline has passed"));
    };
    const timer = setTimeout(abort, timeout);
    if (request.signal?.aborted) abort();
    request.signal?.addEventListener("abort", abort);
    let code = 0;
    try {
      await this.#lanes.enter({ mayWait: method === "GET" });
      const credentials = await this.connection.credentials();
      if (late) throw new Error("the deadline has passed");
      outgoing = this.#start(request, credentials);
      const response = await responseTo(outgoing);
      const text = await readText(response);
      code = response.statusCode ?? 0;
      return { code, headers: response.headers, text };
    } catch (cause) {
      if (cause instanceof RangeError) throw new RangeError(`${actionOf(request)}: ${cause.message}`);
      if (cause instanceof StaleSocketError && method === "GET" && mayRepeat && !late) return undefined;
      const why = late ? "did not answer in time" : `cannot be reached (${messageOf(cause)})`;
      throw new UnreachableError(`${actionOf(request)}: the API server ${why}`, { cause });
    } finally {
      clearTimeout(timer);
      request.signal?.removeEventListener("abort", abort);
      this.#options.onCall?.(method, code);
      await this.#lanes.leave();
    }
  }
}

class StaleSocketError extends Error {
  constructor(cause: Error) {
    super(cause.message, { cause });
  }
}

function actionOf({ action, method = "GET", path }: ApiRequest): string {
  return action ?? `${method} ${path}`;
}

/** Both answers mean that the request was not carried out, so writes are safe to repeat too. */
function retryDelay({ code, headers }: ApiAnswer, attempt: number): number | undefined {
  if (code === 401) return attempt === 1 ? 0 : undefined;
  if (code !== 429 || attempt === ATTEMPTS) return undefined;
  const asked = Number(headers["retry-after"]) * 1000;
  return Math.min(asked >= 0 ? asked : 250 * attempt, LONGEST_WAIT);
}

function responseTo(outgoing: ClientRequest): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    outgoing.on("response", resolve);
    outgoing.on("error", (error) => reject(usedIdleSocket(outgoing) ? new StaleSocketError(error) : error));
  });
}

function readText(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on("data", (chunk: Buffer) => chunks.push(chunk));
    response.on("end", () => resolve(Buffer.concat(chunks).toString()));
    response.on("error", reject);
  });
}
