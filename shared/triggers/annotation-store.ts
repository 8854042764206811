import { setTimeout as sleep } from "node:timers/promises";
import type { AlarmRecord, Clock, RequeueStore } from "../controller/index.ts";
import { emptyRecord, parseRecord, sweepDue } from "../controller/index.ts";
import type { Api, Cluster, ObjectKey, Stored } from "../kube/index.ts";
import { ApiError, sameJson, timestamp, valueAt } from "../kube/index.ts";

/** What is due, and when. */
export const ALARM_ANNOTATION = "catnap.dev/alarm";
/** Beside it, for people and for monitoring: the time of the last complete sweep. */
export const LAST_SWEEP_ANNOTATION = "catnap.dev/last-sweep";

/** The kind of object that holds a function's record, and sends its ticks. */
export interface AlarmKind {
  api: Api;
  /** The seconds by which a tick must be set ahead of its time. */
  lead: number;
  /** What its spec must say for a tick to come at that time. */
  specFor?(ringAt: number, clock: Clock): Record<string, string>;
}

const ATTEMPTS = 12;

/** Keeps the record in an annotation of the object of the function's name, and sets its next tick in the same write. */
export class AnnotationStore implements RequeueStore {
  readonly #cluster: Cluster;
  readonly #kind: AlarmKind;
  readonly #key: ObjectKey;
  readonly #clock: () => Clock;
  /** The holder as it was last read or written. A write that is guarded by its version needs no read first. */
  #last: Stored | undefined;

  constructor(cluster: Cluster, kind: AlarmKind, key: ObjectKey, clock: () => Clock) {
    this.#cluster = cluster;
    this.#kind = kind;
    this.#key = key;
    this.#clock = clock;
  }

  async read(): Promise<AlarmRecord | undefined> {
    const holder = await this.#get();
    return holder && this.#recordOf(holder);
  }

  async update(edit: (record: AlarmRecord) => AlarmRecord): Promise<AlarmRecord | undefined> {
    for (let attempt = 1; ; attempt++) {
      try {
        let change = this.#changeOf(this.#last, edit);
        // Only a fresh read can prove that there is nothing to write.
        if (!change?.patch) change = this.#changeOf(await this.#get(), edit);
        if (change?.patch)
          this.#last = await this.#cluster.patch(this.#kind.api, change.holder, change.patch);
        return change?.record;
      } catch (error) {
        this.#last = undefined;
        const isOutdated = error instanceof ApiError && [404, 409].includes(error.code);
        if (!isOutdated || attempt === ATTEMPTS) throw error;
        await sleep(Math.random() * 15 * (attempt - 1));
      }
    }
  }

  /** The edited record, and the patch that stores it if one is needed. */
  #changeOf(
    holder: Stored | undefined,
    edit: (record: AlarmRecord) => AlarmRecord,
  ): { holder: Stored; record: AlarmRecord; patch?: Record<string, unknown> } | undefined {
    if (!holder) return undefined;
    const before = this.#recordOf(holder);
    const edited = edit(before);
    if (sameJson(edited, before)) return { holder, record: before };
    const clock = this.#clock();
    const record = withNextTick(edited, clock, this.#kind.lead);
    const spec = this.#kind.specFor?.(record.ringAt, clock);
    const isSet = Object.entries(spec ?? {}).every(([field, value]) => valueAt(holder.spec, field) === value);
    if (isSet && sameJson(record, before)) return { holder, record };
    const annotations = {
      [ALARM_ANNOTATION]: JSON.stringify(record),
      [LAST_SWEEP_ANNOTATION]:
        record.lastSweep === undefined ? undefined : timestamp(record.lastSweep * 1000),
    };
    return { holder, record, patch: { metadata: { annotations }, spec } };
  }

  async #get(): Promise<Stored | undefined> {
    try {
      this.#last = await this.#cluster.get(this.#kind.api, this.#key);
      return this.#last;
    } catch (error) {
      // The kind is not served at all.
      if (error instanceof ApiError && error.code === 404) return undefined;
      throw error;
    }
  }

  #recordOf(holder: Stored): AlarmRecord {
    return parseRecord(holder.metadata.annotations?.[ALARM_ANNOTATION]) ?? emptyRecord(this.#clock());
  }
}

/** The record with `ringAt` set to the earliest time at which something is due and a tick can still fire. */
export function withNextTick(
  record: AlarmRecord,
  { now, period }: Clock,
  lead: number,
): AlarmRecord & { ringAt: number } {
  // A later sweep would have to be damage, or left from a longer period.
  const nextSweep = Math.min(record.nextSweep, Math.floor(now) + period);
  const earliest = Math.min(sweepDue({ ...record, nextSweep }), ...record.due.map(({ at }) => at));
  const reachable = Math.max(earliest, Math.ceil(now + lead));
  const { ringAt = 0 } = record;
  // Moving a tick that is about to fire, again and again, would keep it from ever firing.
  const stands = ringAt > now && ringAt >= earliest && ringAt <= reachable;
  return { ...record, nextSweep, ringAt: stands ? ringAt : reachable };
}
