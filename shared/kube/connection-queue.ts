/** About what a new connection costs the two ends, in milliseconds. */
const HANDSHAKE_MS = 8;
/** The first call makes the first connection, with code that has never run. A second would be no sooner. */
const FIRST_CALL_MS = 80;
const LONGEST_QUEUE = 4;

/**
 * Decides when a call is worth a connection of its own. A process that has just woken makes a few
 * quick reads at once, and a TLS handshake for each would take longer than the reads. So while every
 * connection is busy, a few reads wait for one, as long as their queue keeps moving.
 */
export class ConnectionQueue {
  #free = 1;
  #patience = FIRST_CALL_MS;
  readonly #waiting: (() => void)[] = [];
  #stalled: NodeJS.Timeout | undefined;

  /** Follow each call of this with one of {@link leave}. A call that does not wait opens a connection. */
  async enter({ mayWait }: { mayWait: boolean }): Promise<void> {
    if (this.#free > 0) this.#free--;
    else if (mayWait && this.#waiting.length < LONGEST_QUEUE) await this.#nextFree();
  }

  /** Resolves when the next call has gone out, so that the server works on it while we parse our answer. */
  async leave(): Promise<void> {
    this.#patience = HANDSHAKE_MS;
    const next = this.#waiting.shift();
    if (!next) return void this.#free++;
    this.#watchQueue();
    next();
    await new Promise(process.nextTick);
  }

  #nextFree(): Promise<void> {
    return new Promise((resolve) => {
      if (this.#waiting.push(resolve) === 1) this.#watchQueue();
    });
  }

  #watchQueue(): void {
    clearTimeout(this.#stalled);
    if (this.#waiting.length === 0) return;
    this.#stalled = setTimeout(() => {
      for (const go of this.#waiting.splice(0)) go();
    }, this.#patience);
  }
}
