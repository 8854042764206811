import { setMaxListeners } from "node:events";
import { messageOf, type ObjectRef, UnreachableError } from "../kube/index.ts";

/** What the watcher sends: a ping, or a change to an object. */
export interface OutgoingEvent {
  type: string;
  source: string;
  object?: ObjectRef;
  resourceVersion?: string;
  /** The key of the object that a child was made for. */
  owner?: string;
}

/** Resolves once the function has answered for good. Throws {@link UnreachableError} if it is not up. */
export type Send = (event: OutgoingEvent, signal: AbortSignal) => Promise<void>;

interface Item {
  event: OutgoingEvent;
  since: number;
  notBefore: number;
  failures: number;
}

/** More than a function has workers, because an event for a child waits there for the pass that wrote it. */
const IN_FLIGHT = 32;
const MOST_WAITING = 2000;
const FIRST_BACKOFF = 250;
const LONGEST_BACKOFF = 300_000;
/** How often a function that is not up is tried: after a twentieth of the time that it has been down, within these. */
const PROBE = { soonest: 15, latest: 2000 };

/** One function's events, by key, so that repeats merge. Each stays until it is answered. */
export class EventQueue {
  readonly #send: Send;
  readonly #signal: AbortSignal;
  readonly #onFailure: (error: string) => void;
  readonly #waiting = new Map<string, Item>();
  readonly #inFlight = new Map<string, Item>();
  #down: { since: number; probeAt: number } | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(send: Send, signal: AbortSignal, onFailure: (error: string) => void) {
    this.#send = send;
    this.#signal = signal;
    this.#onFailure = onFailure;
    // Each event in flight listens, and Node's warning about more than ten would break the JSON log.
    setMaxListeners(0, signal);
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
  }

  get depth(): number {
    return this.#waiting.size + this.#inFlight.size;
  }

  /** When the oldest unanswered event came, in milliseconds since 1970; now if there is none. */
  get oldest(): number {
    return Math.min(
      Date.now(),
      ...[...this.#waiting.values(), ...this.#inFlight.values()].map(({ since }) => since),
    );
  }

  isWaiting(key: string): boolean {
    return this.#waiting.has(key);
  }

  /** False if the queue was full. The changes that waited are then dropped, and the caller must ask for a sweep. */
  add(key: string, event: OutgoingEvent, notBefore = 0): boolean {
    const earlier = this.#waiting.get(key);
    if (event.object && !earlier && this.#waiting.size >= MOST_WAITING) {
      for (const [each, item] of this.#waiting) if (item.event.object) this.#waiting.delete(each);
      return false;
    }
    this.#waiting.set(key, { since: Date.now(), failures: 0, ...earlier, event, notBefore });
    this.#sendDue();
    return true;
  }

  #sendDue(): void {
    clearTimeout(this.#timer);
    const now = Date.now();
    let next = Number.POSITIVE_INFINITY;
    for (const [key, item] of this.#waiting) {
      if (this.#signal.aborted || this.#inFlight.size >= (this.#down ? 1 : IN_FLIGHT)) return;
      if (this.#inFlight.has(key)) continue;
      const at = Math.max(item.notBefore, this.#down?.probeAt ?? 0);
      if (at <= now) void this.#deliver(key, item);
      else next = Math.min(next, at);
    }
    if (next < Number.POSITIVE_INFINITY) this.#timer = setTimeout(() => this.#sendDue(), next - now);
  }

  async #deliver(key: string, item: Item): Promise<void> {
    this.#waiting.delete(key);
    this.#inFlight.set(key, item);
    try {
      await this.#send(item.event, this.#signal);
      this.#down = undefined;
    } catch (error) {
      this.#putBack(key, item, error);
    }
    this.#inFlight.delete(key);
    this.#sendDue();
  }

  /** It goes to the end, so that an event which ends the function's process holds up no other. */
  #putBack(key: string, item: Item, error: unknown): void {
    if (this.#signal.aborted) return;
    const now = Date.now();
    let { notBefore, failures } = item;
    if (error instanceof UnreachableError) {
      const { since = now, probeAt = now } = this.#down ?? {};
      this.#down = {
        since,
        probeAt: now + Math.min(Math.max((now - since) / 20, PROBE.soonest), PROBE.latest),
      };
      // A start takes seconds, so this is reported only once a minute.
      if (Math.floor((this.#down.probeAt - since) / 60_000) > Math.floor((probeAt - since) / 60_000))
        this.#onFailure(error.message);
    } else {
      this.#down = undefined;
      notBefore = now + Math.min(FIRST_BACKOFF * 2 ** failures++, LONGEST_BACKOFF);
      this.#onFailure(messageOf(error));
    }
    const newer = this.#waiting.get(key);
    this.#waiting.set(key, { event: item.event, notBefore, ...newer, since: item.since, failures });
  }
}
