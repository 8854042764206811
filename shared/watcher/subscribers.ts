import * as z from "zod";
import { type Api, canonicalJson, identityOf, onDemand, parseJson } from "../kube/index.ts";
import type { WatcherContext } from "./context.ts";
import { EventQueue, type Send } from "./event-queue.ts";
import { type ChangeType, follow, type Metadata } from "./follow.ts";
import { tickSourceOf, type WatchSpec } from "./subscription.ts";

const PING_TYPE = "dev.knative.sources.ping";
const CHANGES = { ADDED: "add", MODIFIED: "update", DELETED: "delete" };
const OWNER_ANNOTATION = "catnap.dev/owner";
/** A namespace, a slash and a name. Anyone may write a longer annotation, which would not fit in a header. */
const LONGEST_KEY = 63 + 1 + 253;

/** Milliseconds. A sweep waits until the function's other watches have started too. Three go at once, then one by one. */
const SWEEPS = { after: 300, apart: 2000, atOnce: 3 };
/** Milliseconds. A tick that has not moved the alarm is repeated, as when the function's clock is behind. */
const TICKS = { firstRepeat: 10_000, lastRepeat: 1_800_000 };
const DAY = 86_400_000;

const REAL_TIME: NonNullable<WatcherContext["alarmClock"]> = {
  now: () => Date.now(),
  after(milliseconds, ring) {
    const timer = setTimeout(ring, milliseconds);
    return () => clearTimeout(timer);
  },
};

const alarmSchema = onDemand(() => z.object({ ringAt: z.number() }));

interface Subscriber {
  name: string;
  queue: EventQueue;
  stop: AbortController;
  cancelTick?(): void;
  /** The time that the tick was set for. */
  ringAt?: number;
}

/** The functions that get events: a queue and an alarm for each, and one watch for all that want the same. */
export class Subscribers {
  readonly #context: WatcherContext;
  readonly #subscribers = new Map<string, Subscriber>();
  readonly #watches = new Map<string, { subscribers: Set<Subscriber>; stop: AbortController }>();
  #lastSweep = 0;

  constructor(context: WatcherContext) {
    this.#context = context;
  }

  get queues(): [name: string, queue: EventQueue][] {
    return [...this.#subscribers].map(([name, { queue }]) => [name, queue]);
  }

  /** Replaces the function's earlier subscription, if it had one. A sweep makes up for what that had not delivered. */
  add(name: string, watches: readonly WatchSpec[], send: Send): void {
    const stop = new AbortController();
    const onFailure = (error: string): void =>
      this.#context.log.warn({ function: name, error }, "an event was not answered, and will be sent again");
    const subscriber = { name, stop, queue: new EventQueue(send, stop.signal, onFailure) };
    // This comes before the removal, so that a watch which both subscriptions have is not interrupted.
    for (const spec of watches) this.#watch(spec).add(subscriber);
    this.remove(name);
    this.#subscribers.set(name, subscriber);
    this.#sweep(subscriber);
  }

  remove(name: string): void {
    const subscriber = this.#subscribers.get(name);
    if (!subscriber) return;
    this.#subscribers.delete(name);
    subscriber.stop.abort();
    subscriber.cancelTick?.();
    for (const [key, { subscribers, stop }] of this.#watches) {
      if (!subscribers.delete(subscriber) || subscribers.size > 0) continue;
      stop.abort();
      this.#watches.delete(key);
    }
  }

  /** Sends the function a tick when its alarm says so. One that is empty or cannot be read is due now. */
  setAlarm(name: string, annotation: string | undefined): void {
    const subscriber = this.#subscribers.get(name);
    const ringAt = parseJson(annotation, alarmSchema())?.ringAt ?? 0;
    if (!subscriber || subscriber.ringAt === ringAt) return;
    const source = tickSourceOf(this.#context.namespace, name);
    const { now, after } = this.#context.alarmClock ?? REAL_TIME;
    const tickAfter = (delay: number, repeat: number): void => {
      subscriber.cancelTick = after(delay, () => {
        if (!subscriber.queue.isWaiting("tick")) subscriber.queue.add("tick", { type: PING_TYPE, source });
        tickAfter(repeat, Math.min(repeat * 2, TICKS.lastRepeat));
      });
    };
    subscriber.cancelTick?.();
    subscriber.ringAt = ringAt;
    // A function without an alarm sweeps at its first tick, so that tick also waits for the watches to start.
    tickAfter(Math.min(Math.max(ringAt * 1000 - now(), ringAt ? 0 : SWEEPS.after), DAY), TICKS.firstRepeat);
  }

  #watch(spec: WatchSpec): Set<Subscriber> {
    const key = canonicalJson(spec);
    const known = this.#watches.get(key);
    if (known) return known.subscribers;
    const watch = { subscribers: new Set<Subscriber>(), stop: new AbortController() };
    this.#watches.set(key, watch);
    const onStart = (): void => {
      for (const subscriber of watch.subscribers) this.#sweep(subscriber);
    };
    const onChange = (type: ChangeType, api: Api, metadata: Metadata): void => {
      const { name, namespace, resourceVersion, annotations } = metadata;
      const object = { apiVersion: api.apiVersion, kind: api.kind, name, namespace };
      const event = {
        type: `dev.knative.apiserver.ref.${CHANGES[type]}`,
        source: this.#context.client.connection.server,
        object,
        resourceVersion,
        owner: annotations[OWNER_ANNOTATION]?.slice(0, LONGEST_KEY),
      };
      // A child's name can pass to another object while its deletion waits, and both objects must be told.
      const key = `${identityOf(object)} ${event.owner ?? ""}`;
      for (const subscriber of watch.subscribers)
        if (!subscriber.queue.add(key, event)) this.#sweep(subscriber);
    };
    void follow(this.#context, spec, { onStart, onChange }, watch.stop.signal);
    return watch.subscribers;
  }

  /** A sweep that is already under way does not count: it may have listed before the change that was missed. */
  #sweep({ queue }: Subscriber): void {
    if (queue.isWaiting("sweep")) return;
    const soonest = Date.now() + SWEEPS.after;
    this.#lastSweep = Math.max(this.#lastSweep + SWEEPS.apart, soonest - (SWEEPS.atOnce - 1) * SWEEPS.apart);
    queue.add("sweep", { type: PING_TYPE, source: "catnap-watcher" }, Math.max(this.#lastSweep, soonest));
  }
}
