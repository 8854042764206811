import { setMaxListeners } from "node:events";
import { inScope, namespacesOf, onceSelected, servedApi } from "../api/index.ts";
import { endsWithin, keyOf, messageOf, parseKey } from "../kube/index.ts";
import { hasWrites, type Result, runAfterSweep } from "../reconcile/index.ts";
import { failedSilently } from "./backoff.ts";
import type { Controller } from "./controller.ts";
import { isKeyOf } from "./map-event.ts";
import type { Request } from "./request.ts";
import { Snapshot } from "./snapshot/snapshot.ts";

/** How many objects' requeues are saved together. */
const BATCH = 250;

/** How far a sweep got. */
export interface Swept {
  results: Result[];
  /** The last key that was done, if time ran out. */
  stoppedAfter?: string;
  /** Why the objects or their children could not be listed, or `afterSweep` failed. */
  error?: string;
}

/** Reconciles every object whose key comes after `after`, which is what makes a lost event harmless. */
export async function sweep(
  controller: Controller,
  asked: Pick<Request, "log" | "scheduled">,
  after = "",
): Promise<Swept> {
  const { fn, config, now } = controller.options;
  const { log } = asked;
  const startedAt = now();
  const results: Result[] = [];

  const run = async (signal: AbortSignal): Promise<string | undefined> => {
    await controller.inputs.reset();
    const context = { ...controller.options, log, cluster: controller.options.cluster.until(signal) };
    context.cluster.discovery.forget();
    const api = await servedApi(context.cluster, fn.resource);
    if (!api)
      return void log.warn(
        { kind: fn.resource.kind },
        "the cluster does not serve this function's kind; install its CRD",
      );
    const snapshot = new Snapshot(context);
    const wanted = namespacesOf(config, api);
    const objects = snapshot.load(api, wanted);
    // Where one kind cannot be listed, the objects that need it get real passes, and the sweep fails at its end.
    const children = snapshot.loadChildren();
    // Lists that take most of the time would leave none for objects. Those then get real passes, which need no list.
    const [stores, listed] = await Promise.all([
      objects,
      endsWithin(startedAt + config.timeout * 1.5 - now(), children),
    ]);
    const skipped = wanted.filter((namespace) => !stores.has(namespace));
    if (skipped.length > 0)
      log.warn({ namespaces: skipped }, "left out namespaces that are gone or forbidden");
    context.config = {
      ...config,
      watchNamespaces: config.watchNamespaces?.filter((name) => !skipped.includes(name)),
    };

    const existing = new Set([...stores.values()].flatMap((store) => store.keys()));
    // A child may name an object that is gone, and that pass deletes what it left behind.
    const named = (): string[] =>
      [...snapshot.childrenByOwner.keys()].filter(
        (key) => !existing.has(key) && isKeyOf(api, key) && inScope(context.config, parseKey(key).namespace),
      );
    // The event for an object that stopped matching may have been lost.
    const selector = onceSelected(fn);
    const marked = await Promise.all(
      (fn.selector ? [...stores.keys()] : []).map((namespace) =>
        context.cluster.collect(api, { namespace, selector, metadataOnly: true }, ({ metadata }) =>
          keyOf(metadata),
        ),
      ),
    );
    const keys = [...new Set([...existing, ...named(), ...marked.flat()])]
      .filter((key) => key > after)
      .sort();

    const stopAt = Math.max(startedAt + config.timeout * 2, now() + config.timeout / 2);
    const reconcileAll = async (batch: string[]): Promise<number> => {
      const requests = batch.map(
        (key): Request => ({
          ...asked,
          key,
          trigger: "sweep",
          snapshot: listed ? snapshot : undefined,
          orphans: snapshot.childrenByOwner.get(key),
        }),
      );
      const ran = await controller.run(requests, stopAt);
      const matters = (result: Result, index: number): boolean =>
        existing.has(batch[index] ?? "") || hasWrites(result.report) || failedSilently(result);
      results.push(...ran.filter(matters));
      return ran.length;
    };
    for (let done = 0; done < keys.length; ) {
      const batch = keys.slice(done, done + BATCH);
      const ran = await reconcileAll(batch);
      done += ran;
      if (done < keys.length && (ran < batch.length || now() >= stopAt)) return keys[done - 1];
    }
    await children;
    if (!listed) await reconcileAll(named());
    return void (await runAfterSweep(context));
  };

  const over = new AbortController();
  // Every call of the sweep listens to it.
  setMaxListeners(0, over.signal);
  const deadline = setTimeout(() => over.abort(), config.timeout * 3);
  try {
    return { results, stoppedAfter: await run(over.signal) };
  } catch (error) {
    return { results, error: messageOf(error) };
  } finally {
    clearTimeout(deadline);
    // This ends any list that is still under way.
    over.abort();
  }
}
