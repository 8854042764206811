import { isConflict, messageOf } from "../kube/index.ts";
import type { WatcherContext } from "./context.ts";
import type { Metadata } from "./follow.ts";
import { annotateLease } from "./leases.ts";
import { ELECTION_ANNOTATIONS } from "./subscription.ts";

const [HOLDER, CANDIDATE] = ELECTION_ANNOTATIONS;
/** Milliseconds: how long the holder has to answer a candidate, and how long a candidate then waits to ask again. */
const ANSWER_WITHIN = 4_000;
const ASK_AGAIN_AFTER = 8_000;

/**
 * Elects one watcher through a Lease. A lone holder never renews it, so that nothing is written at rest.
 * Instead a second watcher puts its name there as a candidate, and takes over unless the holder removes it.
 */
export class Election {
  readonly #context: WatcherContext;
  readonly #identity: string;
  #lease: Metadata | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(context: WatcherContext, identity: string) {
    this.#context = context;
    this.#identity = identity;
  }

  get isLeader(): boolean {
    return this.#lease?.annotations[HOLDER] === this.#identity;
  }

  /** Call it with each version of the Lease. Every write is guarded by that version, so a newer one cancels it. */
  observe(lease: Metadata | undefined): void {
    if (lease && lease.resourceVersion === this.#lease?.resourceVersion) return;
    const isFirst = !this.#lease;
    this.#lease = lease;
    clearTimeout(this.#timer);
    if (!lease) return;
    const { [HOLDER]: holder, [CANDIDATE]: candidate } = lease.annotations;
    const take = { [HOLDER]: this.#identity, [CANDIDATE]: null };
    if (!holder || (this.isLeader && candidate)) this.#writeAfter(0, lease, take);
    else if (this.isLeader) return;
    else if (candidate) this.#writeAfter(ANSWER_WITHIN, lease, take);
    else this.#writeAfter(isFirst ? 0 : ASK_AGAIN_AFTER, lease, { [CANDIDATE]: this.#identity });
  }

  /** Lets another take over at once. */
  async resign(): Promise<void> {
    const lease = this.isLeader ? this.#lease : undefined;
    this.observe(undefined);
    if (lease) await annotateLease(this.#context, lease, { [HOLDER]: null }).catch(() => {});
  }

  #writeAfter(delay: number, lease: Metadata, annotations: object): void {
    const failed = (error: unknown): void => {
      if (isConflict(error) || this.#lease !== lease) return;
      this.#context.log.warn({ error: messageOf(error) }, "could not take part in the election");
      this.#writeAfter(ANSWER_WITHIN / 4, lease, annotations);
    };
    this.#timer = setTimeout(() => annotateLease(this.#context, lease, annotations).catch(failed), delay);
  }
}
