import { readFileSync } from "node:fs";
import { bearer } from "../../../shared/kube/index.ts";
import type { RunningServer } from "../../../shared/server/index.ts";
import type { EventRequest } from "../../send/index.ts";
import type { Call, FaultInjector } from "./fault-injector.ts";
import type { Fixture } from "./fixture.ts";
import { inAnyRun } from "./namespaces.ts";
import {
  type FaultProxy,
  type ProxyAnswer,
  type Reply,
  type Request,
  startProxy,
  Upstream,
} from "./proxy.ts";
import { isAlarm, isList, type ScopedApi } from "./scoped-api.ts";

/** Stands for the PingSource or the Lease in a request's label, so that a planned fault matches under either source. */
export const ALARM = "the alarm";

export interface ProcessOptions {
  fixture: Fixture;
  run: string;
  api: ScopedApi;
  injector: FaultInjector;
  env: Record<string, string>;
  now(): number;
}

/**
 * Stands in for a pod of the function: a server in this process whose requests all go through fault proxies.
 * A crash cuts those for good, and its answers are ignored from then on.
 */
export class Process {
  readonly #options: ProcessOptions;
  readonly #proxies: FaultProxy[] = [];
  readonly #forwarded = new Set<Promise<unknown>>();
  #server?: { running: RunningServer; client: Upstream };
  #dead = false;

  private constructor(options: ProcessOptions) {
    this.#options = options;
  }

  static async start(options: ProcessOptions): Promise<Process> {
    const process = new Process(options);
    await process.#start().catch(async (error: unknown) => {
      await process.stop();
      throw error;
    });
    return process;
  }

  get dead(): boolean {
    return this.#dead;
  }

  /** Undefined if no answer came. */
  async send({ headers, body = "" }: EventRequest, query = ""): Promise<Reply | undefined> {
    const path = `/${this.#options.fixture.fn.name}${query}`;
    const reply = await this.#server?.client
      .send({ method: "POST", path, headers, body: Buffer.from(body) })
      .catch(() => undefined);
    return this.#dead ? undefined : reply;
  }

  /** Resolves once every request that it has sent is answered. */
  async drained(): Promise<void> {
    await Promise.allSettled(this.#forwarded);
  }

  async stop(): Promise<void> {
    this.#kill();
    this.#server?.client.close();
    await this.#server?.running.close();
    await Promise.all([this.drained(), ...this.#proxies.map((proxy) => proxy.close())]);
  }

  #kill(): void {
    this.#dead = true;
    for (const proxy of this.#proxies) proxy.cut();
  }

  async #start(): Promise<void> {
    const { fixture, run, api, now } = this.#options;
    const { outside } = fixture;
    const server = await this.#proxy((request) => ({
      label: `${request.method} ${isAlarm(request, fixture.fn, run) ? ALARM : inAnyRun(shortPath(request, run), run)}`,
      outside: false,
      forward: () => api.send(request),
    }));
    const env: Record<string, string> = {
      ...fixture.env,
      ...this.#options.env,
      HOST: "127.0.0.1",
      PORT: "0",
      LOG_LEVEL: "silent",
      CATNAP_REPORT: "1",
    };
    if (outside) {
      const origin = await this.#proxy((request) => ({
        label: `${request.method} ${outside.setting}${inAnyRun(request.path.split("?")[0] ?? "", run)}`,
        outside: true,
        forward: () => outside.upstream.send(request),
      }));
      env[outside.setting] = origin + outside.url.pathname.replace(/^\/$/, "");
    }
    const { startServer } = await import("../../../shared/server/index.ts");
    // A kubeconfig would not do: it gives no token to an http:// server.
    const credentials = () => ({ tls: {}, headers: bearer(readFileSync(api.tokenFile, "utf8")) });
    const running = await startServer({
      functions: [fixture.fn],
      env,
      connection: { server, credentials },
      now,
      logTo() {},
    });
    this.#server = { running, client: new Upstream(running.url) };
  }

  async #proxy(route: (request: Request) => Pick<Call, "label" | "outside" | "forward">): Promise<string> {
    const proxy = await startProxy((request): Promise<ProxyAnswer> => {
      const { label, outside, forward } = route(request);
      const reads = ["GET", "HEAD"].includes(request.method);
      const answer = this.#options.injector.decide({
        request,
        label,
        outside,
        type: reads ? (!outside && isList(request) ? "list" : "read") : "write",
        forward: () => (this.#dead ? Promise.reject(new Error("its process has died")) : forward()),
        kill: () => this.#kill(),
      });
      const forget = (): void => void this.#forwarded.delete(answer);
      this.#forwarded.add(answer);
      answer.then(forget, forget);
      return answer;
    });
    this.#proxies.push(proxy);
    return proxy.url;
  }
}

/** A path without its API version and query, and without the namespace where that is the run's own. */
function shortPath({ path }: Request, run: string): string {
  return path
    .replace(/\?.*/, "")
    .replace(/^\/(api|apis\/[^/]+)\/[^/]+\//, "")
    .replace(`namespaces/${run}/`, "");
}
