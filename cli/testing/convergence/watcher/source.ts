import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { isOfKind, Lease } from "../../../../shared/api/index.ts";
import { describeRef, type KubeObject, refOf, type Stored } from "../../../../shared/kube/index.ts";
import {
  ALARM_ANNOTATION,
  ELECTION_LEASE,
  SUBSCRIPTION_ANNOTATION,
  SUBSCRIPTION_SUFFIX,
} from "../../../../shared/watcher/index.ts";
import type { EventRequest } from "../../../send/index.ts";
import { type Fault, hasFault, type WatcherFault } from "../faults.ts";
import { inAnyRun } from "../namespaces.ts";
import type { ProxyAnswer, Request } from "../proxy.ts";
import { type Deliver, reports, type Source, type SourceRun } from "../source.ts";
import type { WatcherInstallation } from "./installation.ts";
import { Link } from "./link.ts";
import { WatcherProcess } from "./process.ts";

/** An event that has reached the function's Service. */
interface Arrival {
  event: EventRequest;
  answer?(answer: ProxyAnswer): void;
}

/** Milliseconds that the watcher may go without an event for the function while it has work left. */
const LONGEST_WAIT = 90_000;
/** The most events that a round delivers among those that arrive while it runs. */
const MOST_LATE_ARRIVALS = 20;
/** Seconds, where the function is to sleep and where it is not. */
const IDLE = { short: 0.05, long: 3600 };
/** The tries that find no pod, where one does not start. */
const MISSED_TRIES = 10;

/** The real watcher of one run, with that run's own Leases. Only the function's Service and the kubelet are played. */
export class WatcherSource implements Source {
  needsSweep = false;
  readonly #run: SourceRun;
  readonly #installation: WatcherInstallation;
  /** The last is the leader. An earlier one has been replaced, and does not know it yet. */
  #watchers: WatcherProcess[] = [];
  #identities = 0;
  readonly #kills: Promise<void>[] = [];
  #subscription = "";
  readonly #alarms = new Set<{ at: number; ring(): void }>();
  /** The changes of which the watcher must be told, and the last versions that it was told of. */
  #awaited: { object: Stored; plural: string; resourceVersion: number }[] = [];
  readonly #told = new Map<string, number>();
  #arrivals: Arrival[] = [];
  #onArrival: (() => void) | undefined;
  /** What the next events get in place of the function's answer. */
  #mishaps: ("drop" | "hang")[] = [];
  #replicas = 0;
  /** Holds back the write that puts the function to sleep. `release` is there once that write has come. */
  #heldSleep: { release?(): void } | undefined;

  constructor(run: SourceRun, installation: WatcherInstallation) {
    this.#run = run;
    this.#installation = installation;
  }

  get nextTick(): number | undefined {
    return this.#alarms.size > 0 ? Math.min(...[...this.#alarms].map(({ at }) => at)) : undefined;
  }

  get objects(): KubeObject[] {
    const { fixture, name: namespace, clock } = this.#run;
    const annotations = { [ALARM_ANNOTATION]: JSON.stringify(clock.afterSweep) };
    return [
      Lease.build({ metadata: { name: ELECTION_LEASE, namespace } }),
      Lease.build({ metadata: { name: fixture.fn.name, namespace, annotations } }),
    ];
  }

  async prepare(faults: readonly Fault[]): Promise<boolean> {
    const { fixture, cache, name: namespace } = this.#run;
    this.#releaseSleep();
    this.#mishaps = [];
    for (const old of this.#watchers.splice(0, this.#watchers.length - 1)) this.#kills.push(old.kill());

    const { scale, ...rest } = this.#installation.subscription;
    const sleeps = hasFault(faults, "asleep");
    const subscription = JSON.stringify({
      ...rest,
      scale: { ...scale, idle: sleeps ? IDLE.short : IDLE.long },
      // A new revision brings a sweep, and so a wake and a sleep.
      revision: sleeps ? `${cache.changes}` : undefined,
    });
    if (sleeps) this.#heldSleep = {};
    const isNew = subscription !== this.#subscription;
    if (isNew) {
      this.#subscription = subscription;
      const annotations = { [SUBSCRIPTION_ANNOTATION]: subscription };
      const metadata = { name: fixture.fn.name + SUBSCRIPTION_SUFFIX, namespace, annotations };
      cache.expect(await fixture.cluster.apply(Lease.build({ metadata })));
    }
    if (!hasFault(faults, "overlap")) return isNew;
    await this.#until(() => this.#hasAllWatches());
    this.#watchers.at(-1)?.link.hideLeases();
    await this.#start(++this.#identities);
    return true;
  }

  setFaults(faults: readonly Fault[]): void {
    for (const fault of faults) if (fault.kind === "watcher" && !fault.at) this.strike(fault);
  }

  strike({ how }: WatcherFault): void {
    const link = this.#watchers.at(-1)?.link;
    if (how === "killed") {
      this.#kills.push(...this.#watchers.splice(0).map((watcher) => watcher.kill()));
      this.#arrivals = [];
    }
    if (how === "expired") link?.compact();
    if (how === "expired" || how === "cut") link?.fail("cut");
    if (how === "forbidden") link?.fail("forbidden");
    if (how === "silent") link?.silence();
    if (how === "absent") this.#mishaps = Array(MISSED_TRIES).fill("drop");
    if (how === "frozen") this.#mishaps = ["hang"];
    if (how === "asleep") this.#releaseSleep();
    if (how === "scaled") this.#kills.push(this.#scale(0));
  }

  notice(before: Stored | undefined, after: Stored | undefined): void {
    const object = after ?? before;
    const { fn } = this.#run.fixture;
    const isTold = (state: Stored | undefined): boolean => reports(this.#run.kind, state);
    if (!object || !(isOfKind(Lease, object) || isTold(before) || isTold(after))) return;
    const kinds = [Lease, fn.resource, ...[...fn.owns, ...fn.inputs].map(({ kind }) => kind)];
    this.#awaited.push({
      object,
      plural: kinds.find((kind) => isOfKind(kind, object))?.plural ?? "",
      resourceVersion: Number(object.metadata.resourceVersion) + (after ? 0 : 1),
    });
  }

  add(_about: string, event: EventRequest): void {
    this.#arrivals.push({ event });
  }

  tick(): void {
    for (const alarm of [...this.#alarms])
      if (alarm.at <= this.#run.clock.now() && this.#alarms.delete(alarm)) alarm.ring();
  }

  async hasEvents(): Promise<boolean> {
    const isIdle = (): boolean => this.#unfinished().length === 0;
    do {
      await this.#until(() => this.#arrivals.length > 0 || isIdle());
      // The watcher reads what it was sent last within two turns of the event loop.
      await setImmediate();
      await setImmediate();
    } while (this.#arrivals.length === 0 && !isIdle());
    return this.#arrivals.length > 0;
  }

  async deliver(send: Deliver): Promise<void> {
    const sending: Promise<unknown>[] = [];
    const most = this.#arrivals.length + MOST_LATE_ARRIVALS;
    this.#onArrival = () => {
      for (const { event, answer } of this.#arrivals.splice(0, most - sending.length)) {
        const reply = answer && this.#replicas === 0 ? Promise.resolve(undefined) : send(event);
        sending.push(reply);
        void reply.catch(() => undefined).then((given) => answer?.(given ?? "drop"));
      }
    };
    this.#onArrival();
    try {
      for (const each of sending) await each;
    } finally {
      this.#onArrival = undefined;
    }
  }

  async stop(): Promise<void> {
    this.strike({ kind: "watcher", how: "killed" });
    this.#releaseSleep();
    await Promise.all(this.#kills);
  }

  /** While the run waits for the watcher, an outage ends and a killed container is restarted. */
  async #until(isDone: () => boolean): Promise<void> {
    const deadline = performance.now() + LONGEST_WAIT;
    if (this.#watchers.length === 0) await this.#start(this.#identities);
    while (!isDone()) {
      if (performance.now() > deadline)
        throw this.#run.divergence("the watcher never catches up", this.#unfinished());
      this.#watchers.at(-1)?.link.mend();
      await sleep(5);
    }
  }

  #hasAllWatches(): boolean {
    // The watcher has one watch on Leases besides the function's.
    return (this.#watchers.at(-1)?.link.watches ?? 0) > this.#installation.served;
  }

  /** What the watcher has still to do. */
  #unfinished(): string[] {
    const told = (about: string): number => this.#told.get(about) ?? 0;
    this.#awaited = this.#awaited.filter(
      ({ object, plural, resourceVersion }) =>
        Math.max(told(object.metadata.uid), told(plural)) < resourceVersion,
    );
    return [
      ...(this.#watchers.at(-1)?.leads ? [] : ["it does not lead"]),
      ...(this.#hasAllWatches() ? [] : ["it does not watch every kind"]),
      ...(this.#watchers.some(({ queued }) => queued > 0) ? ["an event is not answered"] : []),
      ...(this.#heldSleep && !this.#heldSleep.release ? ["it does not put the function to sleep"] : []),
      ...this.#awaited.map(({ object }) =>
        inAnyRun(`it has missed ${describeRef(refOf(object))}`, this.#run.name),
      ),
    ];
  }

  async #start(identity: number): Promise<void> {
    const { fixture, name, clock } = this.#run;
    const link = new Link(fixture, name, {
      told: (about, version) => this.#told.set(about, Math.max(this.#told.get(about) ?? 0, version)),
      scaled: async (replicas) => {
        const held = replicas === 0 && this.#heldSleep;
        if (held) await new Promise<void>((release) => Object.assign(held, { release }));
        await this.#scale(replicas);
      },
    });
    const after = (delay: number, ring: () => void): (() => void) => {
      const alarm = { at: clock.now() + delay, ring };
      this.#alarms.add(alarm);
      return () => this.#alarms.delete(alarm);
    };
    const watcher = await WatcherProcess.start({
      identity: `watcher-${identity}`,
      token: this.#installation.token,
      link,
      alarmClock: { now: clock.now, after },
      receive: (request) => this.#receive(request),
    });
    this.#watchers.push(watcher);
  }

  async #receive({ headers, body }: Request): Promise<ProxyAnswer> {
    const mishap = this.#replicas === 0 ? "drop" : this.#mishaps.shift();
    if (mishap === "hang") for (const watcher of this.#watchers) watcher.expireEvents();
    if (mishap) return mishap;
    const texts = Object.entries(headers).map(([name, value]) => [name, `${value}`]);
    return new Promise((answer) => {
      this.#arrivals.push({ event: { headers: Object.fromEntries(texts), body: `${body}` }, answer });
      this.#onArrival?.();
    });
  }

  async #scale(replicas: number): Promise<void> {
    this.#replicas = replicas;
    if (replicas === 0) await this.#run.sleep();
  }

  #releaseSleep(): void {
    this.#heldSleep?.release?.();
    this.#heldSleep = undefined;
  }
}
