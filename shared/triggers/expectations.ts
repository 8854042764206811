import { wantsRequeue } from "../controller/index.ts";
import { endsWithin, identityOf, type KubeObject, keyOf, type ObjectRef, refOf } from "../kube/index.ts";
import { hasWrites, type Result } from "../reconcile/index.ts";

const MOST_REMEMBERED = 1000;

/** Remembers what the last passes wrote and saw, so that a trigger can tell the events that only repeat it. */
export class Expectations {
  readonly #results = new Map<string, Result>();
  /** The key of the object that each new child was made for, by the child's identity. */
  readonly #created = new Map<string, string>();
  /** The passes whose requeues are not saved yet, by the key of their object. */
  readonly #running = new Map<string, { children: Set<string>; waiters: (() => void)[] }>();

  started(key: string): void {
    if (!this.#running.has(key)) this.#running.set(key, { children: new Set(), waiters: [] });
  }

  applying(child: KubeObject, owner: KubeObject): void {
    this.#running.get(keyOf(owner.metadata))?.children.add(identityOf(refOf(child)));
  }

  finished(key: string, result: Result): void {
    this.#results.delete(key);
    if (result.versions) this.#results.set(key, result);
    for (const change of result.report.changes)
      if (change.action === "created") this.#created.set(identityOf(change), key);
    forgetOldest(this.#results);
    forgetOldest(this.#created);
    for (const resume of this.#running.get(key)?.waiters ?? []) resume();
    this.#running.delete(key);
  }

  /** The result of the pass that created this child, once: any further add event is about another object of its name. */
  takeCreation(child: ObjectRef): Result | undefined {
    const identity = identityOf(child);
    const key = this.#created.get(identity);
    this.#created.delete(identity);
    return key === undefined ? undefined : this.#results.get(key);
  }

  lastResult(key: string): Result | undefined {
    return this.#results.get(key);
  }

  /** Resolves once no pass that applied this child, or is for this key, is under way. Until then an event would only slow that pass down. */
  async afterPassFor(child: ObjectRef, key = ""): Promise<void> {
    const identity = identityOf(child);
    const pass =
      this.#running.get(key) ?? [...this.#running.values()].find(({ children }) => children.has(identity));
    if (pass) await new Promise<void>((resume) => pass.waiters.push(resume));
  }

  /**
   * The same for an object of the function's own kind. Its event may be a user's edit, which must not
   * wait for other objects' slow passes, so this gives up after a small part of a pass's time limit.
   */
  async afterPassOver(object: ObjectRef, timeout: number): Promise<void> {
    if (this.#running.size > 0) await endsWithin(timeout / 30, this.afterPassFor(object, keyOf(object)));
  }
}

function forgetOldest(map: Map<string, unknown>): void {
  for (const key of map.keys()) {
    if (map.size <= MOST_REMEMBERED) return;
    map.delete(key);
  }
}

/** Whether the object needs no event to go on: any requeue that it wanted is stored. */
export function isRequeueStored(last: Result): boolean {
  return !wantsRequeue(last) || last.report.nextWake !== undefined;
}

/** A function that wrote only to its object, and waits for nothing else, may count on that write to bring its next step. */
export function awaitsOwnWrite(last: Result): boolean {
  const { report } = last;
  return (
    report.state === "waiting" &&
    !wantsRequeue(last) &&
    hasWrites(report) &&
    !hasWrites({ ...report, wrote: [] })
  );
}

/** The result of a pass that is skipped: the last one's, without its writes. */
export function unchanged({ report }: Result): Result {
  return { report: { ...report, changes: [], effects: [], wrote: [] } };
}
