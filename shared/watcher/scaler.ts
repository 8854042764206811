import { messageOf, pathOf, UnreachableError } from "../kube/index.ts";
import type { WatcherContext } from "./context.ts";
import type { Scale } from "./subscription.ts";

const DEPLOYMENTS = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  plural: "deployments",
  scope: "Namespaced",
} as const;
/** Milliseconds after which a scale that seems not to have worked is set again. */
const AGAIN_AFTER = 5_000;

/** Keeps one Deployment at one replica while events go to it, and at none once it has been idle. */
export class Scaler {
  readonly #context: WatcherContext;
  readonly #name: string;
  readonly #stop = new AbortController();
  #busy = 0;
  /** It stays awake until then for webhook calls, in milliseconds since 1970. */
  #calledUntil = 0;
  #lastCallNote: string | undefined;
  /** When it was last scaled up; undefined if it is asleep, or may be. */
  #wokenAt: number | undefined;
  #timer: NodeJS.Timeout | undefined;
  /** One write at a time, so that a wake is never overtaken by the sleep before it. */
  #writes: Promise<unknown> = Promise.resolve();

  constructor(context: WatcherContext, name: string) {
    this.#context = context;
    this.#name = name;
  }

  /** Leaves the Deployment at the scale that it has. */
  stop(): void {
    this.#stop.abort();
    clearTimeout(this.#timer);
  }

  /** Runs one attempt to send an event. `idle` is in seconds. */
  async whileAwake(idle: number, send: () => Promise<void>): Promise<void> {
    this.#busy++;
    clearTimeout(this.#timer);
    if (this.#wokenAt === undefined) {
      this.#context.count?.("wakes", { deployment: this.#name });
      this.#wake();
    }
    let leastUptime = 0;
    try {
      await send();
    } catch (error) {
      // The write may have failed, or someone else may have scaled it down.
      if (error instanceof UnreachableError && Date.now() - (this.#wokenAt ?? 0) > AGAIN_AFTER) this.#wake();
      // A pod that is starting must outlast the pause between two tries, however short `idle` is.
      if (error instanceof UnreachableError) leastUptime = AGAIN_AFTER;
      throw error;
    } finally {
      if (--this.#busy === 0)
        this.#sleepAfter(Math.max(idle * 1000, leastUptime, this.#calledUntil - Date.now()));
    }
  }

  /** Takes the latest note of a webhook call that any replica has written. A new one keeps the Deployment up. */
  observeCall(note: string | undefined, scale: Scale): void {
    if (!note || note === this.#lastCallNote) return;
    this.#lastCallNote = note;
    this.#calledUntil = Date.now() + scale.idle * 1000 + callPeriodOf(scale);
    void this.whileAwake(scale.idle, async () => {});
  }

  #wake(): void {
    this.#wokenAt = Date.now();
    void this.#scale(1);
  }

  #sleepAfter(delay: number): void {
    if (this.#stop.signal.aborted) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(async () => {
      this.#wokenAt = undefined;
      if (!(await this.#scale(0)) && this.#wokenAt === undefined)
        this.#sleepAfter(Math.min(delay * 2, 600_000));
    }, delay);
  }

  #scale(replicas: number): Promise<boolean> {
    const done = this.#writes.then(async () => {
      const scaled = await setScale(this.#context, this.#name, replicas, this.#stop.signal);
      if (scaled) this.#context.log.info({ deployment: this.#name, replicas }, "scaled");
      return scaled;
    });
    this.#writes = done;
    return done;
  }
}

/** False, with a warning, if it could not. */
export async function setScale(
  { client, namespace, log }: WatcherContext,
  name: string,
  replicas: number,
  signal: AbortSignal,
): Promise<boolean> {
  try {
    await client.request({
      method: "PATCH",
      path: `${pathOf(DEPLOYMENTS, { namespace, name })}/scale`,
      headers: { "content-type": "application/merge-patch+json" },
      body: { spec: { replicas } },
      action: `scale Deployment ${name}`,
      signal,
    });
    return true;
  } catch (error) {
    log.warn({ deployment: name, error: messageOf(error) }, "could not scale");
    return false;
  }
}

/** The milliseconds for which one note of a webhook call also stands for the calls that follow it. */
export function callPeriodOf({ idle }: Scale): number {
  return Math.min(Math.max(idle * 500, 500), 5000);
}
