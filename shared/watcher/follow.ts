import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { type Api, ApiError, messageOf, onDemand, parseJson, pathOf } from "../kube/index.ts";
import type { WatcherContext } from "./context.ts";
import type { WatchSpec } from "./subscription.ts";

const METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
/** Milliseconds between looks for an API that is not served, and the longest wait after a failure. */
const LONGEST_PAUSE = 15_000;
const HEADERS_WITHIN = 10_000;

const schemas = onDemand(() => {
  const metadata = z.object({
    name: z.string().default(""),
    namespace: z.string().optional(),
    resourceVersion: z.string().default(""),
    annotations: z.record(z.string(), z.string()).default({}),
  });
  const object = z.object({ metadata });
  const type = z.enum(["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]);
  return {
    line: z.object({ type, object }),
    list: z.object({ metadata, items: z.array(object).nullable() }),
  };
});

export type Metadata = z.output<ReturnType<typeof schemas>["line"]>["object"]["metadata"];
export type ChangeType = "ADDED" | "MODIFIED" | "DELETED";

export interface Listener {
  /** Changes before now may have been missed, and none after now will be. `all` is filled only if asked for. */
  onStart(all: Metadata[]): void;
  onChange(type: ChangeType, api: Api, metadata: Metadata): void;
}

/** What to follow. `name` narrows it to one object, and `listsAll` asks for the objects that exist at each start. */
export type Target = WatchSpec & { name?: string; listsAll?: boolean };

/** Reports every change to a kind's metadata until the signal fires, whatever fails meanwhile. It keeps no object. */
export async function follow(
  context: WatcherContext,
  target: Target,
  listener: Listener,
  signal: AbortSignal,
): Promise<void> {
  const { client, discovery, log, silence } = context;
  const { group, versions, kind, namespace, name, labelSelector, listsAll } = target;
  const fieldSelector = name && `metadata.name=${name}`;
  const action = `watch ${kind}${namespace ? ` in ${namespace}` : ""}`;
  /** The version that the watch resumes from. Undefined when it must list first. */
  let resourceVersion: string | undefined;
  /** Tries in a row that have brought nothing. */
  let failures = 0;
  let wasServed = false;

  async function served(): Promise<Api | undefined> {
    for (const version of versions) {
      const api = await discovery.find(group ? `${group}/${version}` : version, kind);
      if (api) return api;
    }
    return undefined;
  }

  /** The version is fixed before the listener hears of it, so that a sweep leaves no gap before the watch. */
  async function start(api: Api): Promise<void> {
    const query = { fieldSelector, limit: listsAll ? undefined : "1" };
    const request = {
      path: pathOf(api, { namespace }),
      query,
      headers: { accept: METADATA_LIST },
      action,
      signal,
    };
    const list = schemas().list.parse(await client.request(request));
    resourceVersion = list.metadata.resourceVersion;
    listener.onStart(listsAll ? (list.items ?? []).map(({ metadata }) => metadata) : []);
  }

  async function watch(api: Api): Promise<void> {
    const ended = new AbortController();
    const end = (): void => ended.abort();
    let deadline = setTimeout(end, Math.min(HEADERS_WITHIN, silence));
    signal.addEventListener("abort", end);
    try {
      signal.throwIfAborted();
      // Watches that end at different times do not all reconnect at once.
      const timeoutSeconds = String(300 + Math.floor(Math.random() * 300));
      const response = await client.open({
        path: pathOf(api, { namespace }),
        query: {
          watch: "true",
          allowWatchBookmarks: "true",
          resourceVersion,
          timeoutSeconds,
          labelSelector,
          fieldSelector,
        },
        headers: { accept: METADATA },
        signal: ended.signal,
      });
      if (response.statusCode !== 200)
        throw new ApiError(action, response.statusCode ?? 0, await text(response));
      clearTimeout(deadline);
      deadline = setTimeout(() => {
        // The silence has already delayed this watch, so the next try does not back off.
        failures = 0;
        context.count?.("watch_restarts", { kind, reason: "silent" });
        end();
      }, silence);
      for await (const line of linesOf(response)) {
        deadline.refresh();
        const { type, object } = parseLine(line);
        if (type === "ERROR") throw new ApiError(action, 410, "");
        resourceVersion = object.metadata.resourceVersion;
        failures = 0;
        if (type !== "BOOKMARK") listener.onChange(type, api, object.metadata);
      }
    } catch (error) {
      if (!ended.signal.aborted) throw error;
    } finally {
      clearTimeout(deadline);
      signal.removeEventListener("abort", end);
      end();
    }
  }

  while (!signal.aborted) {
    const began = Date.now();
    let pause = LONGEST_PAUSE;
    try {
      const api = await served();
      // A function may do things differently without an API, and no object's event says that it is gone.
      if (wasServed && !api) listener.onStart([]);
      wasServed = api !== undefined;
      if (api) {
        if (!resourceVersion) await start(api);
        await watch(api);
        pause = 0;
      } else resourceVersion = undefined;
    } catch (error) {
      const code = error instanceof ApiError ? error.code : 0;
      if (code === 410) resourceVersion = undefined;
      if (code === 404) discovery.forget();
      if (signal.aborted) return;
      log[code === 410 ? "info" : "warn"]({ kind, namespace, error: messageOf(error) }, "a watch broke");
      context.count?.("watch_restarts", {
        kind,
        reason: code === 410 ? "expired" : code ? String(code) : "unreachable",
      });
      pause = 0;
    }
    // A watch that keeps ending soon after its start waits longer each time.
    failures = Date.now() - began > LONGEST_PAUSE ? 0 : failures + 1;
    pause ||= Math.min(50 * 2 ** failures, LONGEST_PAUSE);
    await sleep(pause, undefined, { signal }).catch(() => {});
  }
}

/** readline's iterator would hold 32 KiB for each watch. */
async function* linesOf(response: Readable): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of response.setEncoding("utf8")) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop() ?? "";
    yield* lines;
  }
}

/** The parser's own message would quote the line, and a Secret's annotations can hold its values. */
function parseLine(line: string): z.output<ReturnType<typeof schemas>["line"]> {
  const event = parseJson(line, schemas().line);
  if (!event) throw new Error("the API server sent a line that is not a watch event");
  return event;
}
