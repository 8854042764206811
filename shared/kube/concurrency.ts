import { setMaxListeners } from "node:events";

/** Like `Promise.all`, but a failure waits for the rest, so that no write is still under way when a pass moves on. */
export async function sideBySide<T>(work: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

/** Settles as the work does, or rejects when the signal fires. The work itself is not stopped. */
export function withinDeadline<T>(work: Promise<T>, signal: AbortSignal, what: string): Promise<T> {
  return new Promise((resolve, reject) => {
    const expire = (): void => reject(new Error(`${what} did not finish in time`));
    if (signal.aborted) expire();
    signal.addEventListener("abort", expire);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", expire));
  });
}

/** Runs work with a signal that fires after a time, and leaves no timer behind. */
export async function withTimeout<T>(
  milliseconds: number,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const deadline = new AbortController();
  // Every call of a pass or a sweep listens to it.
  setMaxListeners(0, deadline.signal);
  const timer = setTimeout(() => deadline.abort(), milliseconds);
  try {
    return await work(deadline.signal);
  } finally {
    clearTimeout(timer);
  }
}

/** Whether the work succeeds or fails in so many milliseconds. The work itself is not stopped. */
export function endsWithin(milliseconds: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, Math.max(milliseconds, 0), false);
    void Promise.allSettled([work]).then(() => {
      clearTimeout(timer);
      resolve(true);
    });
  });
}

/** Visits items in order, `width` at a time, while `goOn` holds. Returns how many were visited. */
export async function visit<T>(
  items: readonly T[],
  width: number,
  each: (item: T) => Promise<void>,
  goOn = () => true,
): Promise<number> {
  let visited = 0;
  const worker = async (): Promise<void> => {
    // The first item is always visited, so that work which is resumed makes progress.
    for (let item = items[visited]; item !== undefined && (visited === 0 || goOn()); item = items[visited]) {
      visited++;
      await each(item);
    }
  };
  await sideBySide(Array.from({ length: width }, worker));
  return visited;
}
