import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../kube/index.ts";
import type { WatcherContext } from "../context.ts";
import { annotateLease } from "../leases.ts";
import { callPeriodOf, setScale } from "../scaler.ts";
import { CALLED_ANNOTATION, FRONT_LEASE, type Scale } from "../subscription.ts";

/**
 * Wakes a Deployment for webhook calls, on any replica and whether or not one leads. Only the leader puts it
 * to sleep, so each wake is also noted on a Lease, and again for as long as calls come.
 */
export class Waker {
  readonly #context: WatcherContext;
  readonly #scale: Scale;
  readonly #signal: AbortSignal;
  #calls = 0;
  #running = false;

  constructor(context: WatcherContext, scale: Scale, signal: AbortSignal) {
    this.#context = context;
    this.#scale = scale;
    this.#signal = signal;
  }

  async during<T>(call: () => Promise<T>): Promise<T> {
    this.#calls++;
    if (!this.#running) void this.#keepAwake();
    try {
      return await call();
    } finally {
      this.#calls--;
    }
  }

  async #keepAwake(): Promise<void> {
    const signal = this.#signal;
    const period = callPeriodOf(this.#scale);
    this.#running = true;
    // The note is retried: unless the leader sees it, the pod stays up until the function's next event.
    for (let failures = 0, noted = false; (this.#calls > 0 || !noted) && !signal.aborted; ) {
      const done = await Promise.all([
        this.#note(),
        setScale(this.#context, this.#scale.deployment, 1, signal),
      ]);
      [noted] = done;
      failures = done.every(Boolean) ? 0 : failures + 1;
      const pause = failures > 0 ? Math.min(100 * 2 ** failures, 5000) : period;
      await sleep(pause, undefined, { signal }).catch(() => {});
    }
    this.#running = false;
  }

  async #note(): Promise<boolean> {
    const { deployment } = this.#scale;
    const annotations = { [CALLED_ANNOTATION + deployment]: new Date().toISOString() };
    try {
      await annotateLease(this.#context, { name: FRONT_LEASE }, annotations);
      return true;
    } catch (error) {
      this.#context.log.warn({ deployment, error: messageOf(error) }, "could not tell the leader of a call");
      return false;
    }
  }
}
