import { createServer, type ServerResponse } from "node:http";
import { createInterface } from "node:readline";
import * as z from "zod";
import { DEFAULT_NAMESPACE, Lease } from "../../../../shared/api/index.ts";
import { closeServer, listenOnLoopback } from "../../../control-plane/index.ts";
import type { Fixture } from "../fixture.ts";
import { runOf } from "../namespaces.ts";
import { jsonReply, type Request, refusal, requestOf, respond } from "../proxy.ts";

/** Milliseconds: how long the watcher waits before it restarts a silent watch, and how often a healthy one gets a bookmark. */
export const SILENCE = 2_000;
const BOOKMARK_EVERY = 500;

const metadata = z.looseObject({
  name: z.string().default(""),
  uid: z.string().default(""),
  resourceVersion: z.string().default(""),
});
const lineSchema = z.object({ type: z.string(), object: z.object({ metadata }) });
const scaleSchema = z.object({ spec: z.object({ replicas: z.number() }) });

/** What a link tells of the requests that it passes. */
export interface LinkObserver {
  /** The watcher has been told of this version of an object, by uid, or of all objects of a plural. */
  told(about: string, resourceVersion: number): void;
  /** The watcher sets the function's scale. It gets its answer when this resolves. */
  scaled(replicas: number): Promise<void>;
}

interface Watch {
  /** Its path and selector. */
  key: string;
  silent: boolean;
}

/** One watcher's way to the API server. It shows the Leases and the changes of one run only, and it can fail. */
export class Link {
  readonly #fixture: Fixture;
  readonly #run: string;
  readonly #observer: LinkObserver;
  readonly #watches = new Set<Watch>();
  /** The watches whose next start is answered with 410. */
  readonly #expired = new Set<string>();
  #hidesLeases = false;
  #outage: { how: "cut" | "forbidden"; met: boolean } | undefined;
  readonly #server = createServer({ keepAliveTimeout: 0 }, (incoming, response) =>
    requestOf(incoming)
      .then((request) => this.#handle(request, response))
      .catch(() => response.destroy()),
  );

  constructor(fixture: Fixture, run: string, observer: LinkObserver) {
    this.#fixture = fixture;
    this.#run = run;
    this.#observer = observer;
  }

  /** The watches that are open, and that the watcher has no reason to start again. */
  get watches(): number {
    return [...this.#watches].filter(({ silent }) => !silent).length;
  }

  async listen(): Promise<string> {
    return `http://127.0.0.1:${await listenOnLoopback(this.#server)}`;
  }

  /** Ends every connection, and fails each request until `mend`. */
  fail(how: "cut" | "forbidden"): void {
    this.#outage = { how, met: false };
    this.#watches.clear();
    this.#server.closeAllConnections();
  }

  /** Ends an outage, once the watcher has met it. */
  mend(): void {
    if (this.#outage?.met) this.#outage = undefined;
  }

  /** As after a compaction in etcd, each watch that is open now gets a 410 when it next resumes. */
  compact(): void {
    for (const { key } of this.#watches) this.#expired.add(key);
  }

  /** The watches stay open, and send nothing more. */
  silence(): void {
    for (const watch of this.#watches) watch.silent = true;
  }

  /** The watcher hears of no more change to a Lease, so it goes on leading whoever takes over. */
  hideLeases(): void {
    this.#hidesLeases = true;
  }

  close(): Promise<void> {
    return closeServer(this.#server);
  }

  async #handle(given: Request, response: ServerResponse): Promise<void> {
    const { apiServer, adminHeaders } = this.#fixture;
    if (this.#outage) {
      this.#outage.met = true;
      return respond(response, this.#outage.how === "cut" ? "drop" : refusal(403, "Forbidden"));
    }
    // The watcher has rights only on the Leases that it was installed with, so these go as the administrator's.
    const request = isOfLeases(given.path)
      ? {
          ...given,
          path: given.path.replace(DEFAULT_NAMESPACE, this.#run),
          headers: { ...given.headers, ...adminHeaders },
        }
      : given;
    const { pathname, searchParams } = new URL(given.path, "http://link");
    if (searchParams.has("watch")) return this.#watch(request, pathname, searchParams, response);
    if (!pathname.endsWith("/scale")) return respond(response, await apiServer.send(request));
    // Runs share the Deployment, if the cluster has it at all. So the API server only checks the right.
    const reply = await apiServer.send({ ...request, path: `${pathname}?dryRun=All` });
    if (![200, 404].includes(reply.code)) return respond(response, reply);
    await this.#observer.scaled(scaleSchema.parse(JSON.parse(`${request.body}`)).spec.replicas);
    respond(response, jsonReply(200, {}));
  }

  async #watch(
    request: Request,
    path: string,
    query: URLSearchParams,
    response: ServerResponse,
  ): Promise<void> {
    const watch: Watch = { key: `${path}?${query.get("labelSelector")}`, silent: false };
    const lineOf = (type: string, object: object): string => `${JSON.stringify({ type, object })}\n`;
    if (this.#expired.delete(watch.key))
      return void response.end(lineOf("ERROR", { metadata: {}, code: 410 }));
    const upstream = await this.#fixture.apiServer.open(request);
    if (response.destroyed) return void upstream.destroy();
    response.writeHead(upstream.statusCode ?? 502).on("close", () => upstream.destroy());
    upstream.on("error", () => {}).on("close", () => response.end());
    if (upstream.statusCode !== 200) return void upstream.pipe(response);

    let resourceVersion = query.get("resourceVersion");
    const bookmark = (): unknown =>
      watch.silent || response.write(lineOf("BOOKMARK", { metadata: { resourceVersion } }));
    const timer = setInterval(bookmark, BOOKMARK_EVERY);
    bookmark();
    this.#watches.add(watch);
    this.#observer.told(path.slice(path.lastIndexOf("/") + 1), Number(resourceVersion));
    upstream.on("close", () => {
      clearInterval(timer);
      this.#watches.delete(watch);
    });
    createInterface({ input: upstream })
      .on("error", () => {})
      .on("line", (line) => {
        const isHidden = this.#hidesLeases && isOfLeases(path);
        if (watch.silent || isHidden || !upstream.readable || response.destroyed) return;
        const { type, object } = lineSchema.parse(JSON.parse(line));
        resourceVersion = object.metadata.resourceVersion || resourceVersion;
        if (type !== "ERROR" && runOf(object.metadata) !== this.#run) return;
        response.write(`${line}\n`);
        this.#observer.told(object.metadata.uid, Number(resourceVersion));
      });
  }
}

function isOfLeases(path: string): boolean {
  return path.includes(`/namespaces/${DEFAULT_NAMESPACE}/${Lease.plural}`);
}
