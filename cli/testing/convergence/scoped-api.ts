import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { type CatnapFunction, DEFAULT_NAMESPACE, FUNCTION_LABEL } from "../../../shared/api/index.ts";
import type { Metadata } from "../../../shared/kube/index.ts";
import { isRecord, matchesSelector } from "../../../shared/kube/index.ts";
import type { Fixture } from "./fixture.ts";
import type { Cache } from "./informer.ts";
import { runOf } from "./namespaces.ts";
import { jsonReply, type Reply, type Request, refusal } from "./proxy.ts";

const pageSchema = z.looseObject({
  items: z.array(z.custom<{ metadata: Metadata }>(isRecord)).nullable(),
});

/** The API server as one run sees it: with an alarm of its own, and without the other runs' objects. */
export class ScopedApi {
  readonly tokenFile: string;
  readonly #fixture: Fixture;
  readonly #run: string;
  readonly #cache: Cache;
  #tokens: Fixture["tokens"];
  #token = "";

  constructor(fixture: Fixture, run: string, cache: Cache) {
    this.#fixture = fixture;
    this.#run = run;
    this.#cache = cache;
    this.#tokens = fixture.tokens;
    this.tokenFile = join(fixture.folder, `${run}.token`);
    this.rotateToken();
  }

  /** Puts another token in the file, and refuses the old one from now on. */
  rotateToken(tokens = this.#tokens): void {
    this.#tokens = tokens;
    const [first, second] = tokens;
    this.#token = this.#token === first ? second : first;
    writeFileSync(this.tokenFile, this.#token, { mode: 0o600 });
  }

  async send(request: Request): Promise<Reply> {
    if (request.headers.authorization !== `Bearer ${this.#token}`) return refusal(401, "Unauthorized");
    const reply = await this.#fixture.apiServer.send(this.#withOwnAlarm(request));
    if (reply.code >= 300) return reply;
    const content = (): unknown => JSON.parse(reply.body.toString());
    if (request.method !== "GET") this.#cache.expect(content(), { deletion: request.method === "DELETE" });
    if (!isList(request) || request.path.includes("/namespaces/")) return reply;
    const page = pageSchema.parse(content());
    const items = page.items?.filter(({ metadata }) => this.#shows(metadata, request));
    return jsonReply(reply.code, { ...page, items: items ?? [] });
  }

  /** The function has rights only on the alarm that it was installed with, so these go as the administrator's. */
  #withOwnAlarm(request: Request): Request {
    const { fn, adminHeaders } = this.#fixture;
    if (!isAlarm(request, fn, this.#run)) return request;
    return {
      ...request,
      path: request.path.replace(DEFAULT_NAMESPACE, this.#run),
      headers: { ...request.headers, ...adminHeaders },
    };
  }

  /** Hides other runs' objects, and those of the function that other tests have left in the cluster. */
  #shows(metadata: Metadata, { path }: Request): boolean {
    const { name, resource, selector = {} } = this.#fixture.fn;
    const run = runOf(metadata);
    if (run) return run === this.#run;
    const root = resource.group ? `/apis/${resource.group}/` : "/api/";
    const ownKind = path.startsWith(root) && path.includes(`/${resource.plural}?`);
    return (
      !(ownKind && matchesSelector(selector, metadata.labels)) && metadata.labels?.[FUNCTION_LABEL] !== name
    );
  }
}

/** Whether a request is for the function's PingSource or Lease, in the installation's namespace or the run's. */
export function isAlarm({ path }: Request, { name }: CatnapFunction, run: string): boolean {
  return new RegExp(`/namespaces/(${DEFAULT_NAMESPACE}|${run})/(pingsources|leases)/${name}(\\?|$)`).test(
    path,
  );
}

/** The runtime asks for every list in pages. */
export function isList({ method, path }: Request): boolean {
  return method === "GET" && /[?&]limit=/.test(path);
}
