import { FUNCTION_LABEL, inputEntries, isOfKind } from "../../../shared/api/index.ts";
import { describeRef, identityOf, refOf, type Stored } from "../../../shared/kube/index.ts";
import type { ObjectReport, Report } from "../../../shared/reconcile/index.ts";
import { type EventRequest, pingEvent } from "../../send/index.ts";
import { brokenConditionRules } from "../condition-rules.ts";
import { Clock, RESYNC } from "./clock.ts";
import { Divergence } from "./divergence.ts";
import { FaultInjector } from "./fault-injector.ts";
import { type Fault, hasFault, type Step } from "./faults.ts";
import type { Fixture } from "./fixture.ts";
import type { Cache } from "./informer.ts";
import { KnativeSource } from "./knative-source.ts";
import { inAnyRun, newRunName } from "./namespaces.ts";
import { ALARM, Process } from "./process.ts";
import type { Reply } from "./proxy.ts";
import { afterRoundTrips } from "./round-trips.ts";
import { ScopedApi } from "./scoped-api.ts";
import { reports, type Source, type SourceKind } from "./source.ts";
import { isOwn, type State, stateOf } from "./state.ts";
import { User } from "./user.ts";
import type { WatcherInstallation } from "./watcher/installation.ts";
import { WatcherSource } from "./watcher/source.ts";

/** Gives what is still wrong with a state; nothing once the step is done. */
export type Goal = (state: State) => string[];

/** Rounds of events in one step, after which a function is taken never to rest. */
const MOST_ROUNDS = 100;
/** Real milliseconds without a change, after which no controller is expected to make one. */
const QUIET = { unknownEnd: 300, wrongEnd: 1_500, busy: 30_000 };
/** A `CATNAP_TIMEOUT`. One API call gets a third of it, so a hung call ends after a second. */
const SHORT_TIMEOUT = "3s";

/** One namespace, in which a user makes steps and the function follows them. */
export class Run {
  /** Has the requests and the faults of the last step. */
  injector: FaultInjector;
  /** The state has rightly left the baseline, so no further step can be compared with it. */
  ended = false;
  readonly fixture: Fixture;
  readonly name = newRunName();
  readonly cache: Cache;
  readonly clock = new Clock();
  readonly kind: SourceKind;
  readonly source: Source;
  readonly user: User;
  /** The uids of copies of children. Each must stay, and get no owner. */
  readonly copies = new Set<string>();
  /** The uids of objects that look like the function's, and that the baseline does not have. */
  readonly uncompared = new Set<string>();
  readonly #api: ScopedApi;
  readonly #cleanUps: (() => Promise<unknown>)[] = [];
  #env: Record<string, string> = {};
  readonly #steps: Step[] = [];
  #faults: readonly Fault[] = [];
  #processes: Promise<Process[]> = Promise.resolve([]);

  private constructor(fixture: Fixture, watcher: WatcherInstallation | undefined) {
    this.fixture = fixture;
    this.kind = (!watcher && fixture.knative) || fixture.watcher;
    this.cache = fixture.informer.follow(this.name);
    this.#api = new ScopedApi(fixture, this.name, this.cache);
    this.source = watcher ? new WatcherSource(this, watcher) : new KnativeSource(this);
    this.user = new User(fixture, this.cache, this.name);
    this.injector = this.#injectorFor([]);
  }

  /** Gives `work` a new run, and cleans up afterwards. It has the cluster's source, unless a step has a fault of the watcher. */
  static async with<T>(fixture: Fixture, steps: readonly Step[], work: (run: Run) => Promise<T>): Promise<T> {
    const needsWatcher =
      !fixture.knative || steps.some(({ faults }) => faults.some(({ kind }) => kind === "watcher"));
    const run = new Run(fixture, needsWatcher ? await fixture.installWatcher() : undefined);
    try {
      await run.#install();
      return await work(run);
    } finally {
      await run.source.stop?.();
      await run.sleep();
      await Promise.all([run.user.cleanUp(), ...run.#cleanUps.map((cleanUp) => cleanUp())]);
      fixture.informer.forget(run.name);
    }
  }

  state(): Promise<State> {
    return stateOf(this.fixture, this.name, this.cache, () => this.objects());
  }

  /** The function's own objects, their children, and the shared objects that it has made. */
  objects(): Stored[] {
    const { fn } = this.fixture;
    const isShared = (object: Stored): boolean =>
      fn.inputs.some(({ kind, shared }) => shared && isOfKind(kind, object)) && !this.user.has(object);
    return this.cache
      .all()
      .filter(({ metadata }) => !this.uncompared.has(metadata.uid))
      .filter((object) => isOwn(fn, object) || isShared(object) || this.#isChild(object));
  }

  children(): Stored[] {
    return this.objects().filter((object) => this.#isChild(object));
  }

  afterwards(cleanUp: () => Promise<unknown>): void {
    this.#cleanUps.push(cleanUp);
  }

  /** From now on the function runs under another account, with these settings too. */
  async reinstall(tokens: Fixture["tokens"], env: Record<string, string>): Promise<void> {
    await this.sleep();
    this.#api.rotateToken(tokens);
    this.#env = env;
  }

  /** Makes changes while the function is stopped. The watcher's events come afterwards, and Knative's are lost. */
  async unnoticed(change: () => Promise<unknown>): Promise<void> {
    await this.sleep();
    const { onChange } = this.cache;
    this.cache.onChange = undefined;
    await change();
    await this.cache.catchUp();
    this.cache.onChange = onChange;
  }

  /** Delivers the events that are waiting, and those that they cause. No time passes. */
  async deliverAll(): Promise<void> {
    await this.cache.catchUp();
    for (let rounds = 0; rounds < MOST_ROUNDS && (await this.source.hasEvents()); rounds++) {
      await this.#deliver();
      await this.cache.catchUp();
    }
  }

  /**
   * Makes a step, and follows it until the goal is reached or, without one, until nothing more
   * happens. False if the process died and is to stay down for the next step.
   */
  async make(step: Step, goal?: Goal): Promise<boolean> {
    this.#steps.push(step);
    await this.#begin([]);
    if (await this.source.prepare?.(step.faults)) await this.deliverAll();
    await this.#begin(step.faults);
    this.clock.restart();
    const before = this.cache.all();
    const touched = await this.user.make(step);
    await this.cache.catchUp();
    const reported = [...before, ...this.cache.all()].filter((object) => reports(this.kind, object));
    const unwatched = touched.some(
      (object) =>
        inputEntries(this.fixture.fn, object).length > 0 &&
        !reported.some((each) => identityOf(refOf(each)) === identityOf(refOf(object))),
    );
    // A sweep deletes orphans, so copies must outlast one in each step.
    if ((unwatched && this.#steps.length > 1) || this.copies.size > 0) this.source.needsSweep = true;
    return this.settle(goal);
  }

  /** Requires that a new process, a moment later, sweeps without a write. Gives what it says of each object. */
  async rest(): Promise<ObjectReport[]> {
    const { fn } = this.fixture;
    const { writes: earlier } = this.injector;
    await this.#begin([]);
    this.clock.restart(1_000);
    const process = await this.#startProcess();
    const reply = await process.send(pingEvent(), "?report").finally(() => process.stop());
    const writes = this.injector.writes.filter(({ call }) => !call.endsWith(ALARM));
    const fail = (problem: string, details: string[]): void => {
      if (details.length > 0) throw new Divergence(problem, details, this.#steps, earlier);
    };
    fail("it is not at rest, for a sweep still writes", [...new Set(writes.map(({ call }) => call))]);
    fail("a sweep fails", reply?.code === 200 ? [] : [`${reply?.body ?? "no answer"}`.trim()]);
    const { objects }: Report = JSON.parse(`${reply?.body}`);
    const troubles = objects.flatMap((report) => {
      const live = this.cache.all(fn.resource).find((each) => identityOf(refOf(each)) === identityOf(report));
      const hasStatus = live && !["gone", "ignored", "paused"].includes(report.state);
      return [
        ...(report.state === "failed" ? [`${report.reason}: ${report.message}`] : []),
        ...(hasStatus ? brokenConditionRules(fn, live) : []),
      ].map((trouble) => `${describeRef(report)}: ${trouble}`);
    });
    fail("its status is not in order", troubles);
    return objects;
  }

  async #install(): Promise<void> {
    const { cluster } = this.fixture;
    await cluster.namespace(this.name);
    for (const object of this.source.objects) this.cache.expect(await cluster.create(object));
    await this.cache.catchUp();
    this.cache.onChange = (before, after) => this.source.notice(before, after);
  }

  /** Follows the function as `make` does, without a new step. */
  async settle(goal?: Goal): Promise<boolean> {
    const { cache, source, clock } = this;
    for (let rounds = 0; ; ) {
      await cache.catchUp();
      if (this.#staysDown) return false;
      if (await this.user.reapply()) continue;
      const seen = cache.changes;
      if (await source.hasEvents()) {
        if (++rounds > MOST_ROUNDS)
          throw this.divergence("it never comes to rest", [`${rounds} rounds of events`]);
        await this.#deliver();
        continue;
      }
      if (source.needsSweep) {
        if (cache.busy && (await cache.changesWithin(100))) continue;
        source.needsSweep = false;
        clock.restart(RESYNC.milliseconds);
        source.tick();
        continue;
      }

      const wrong = goal && [...this.#harmedCopies(), ...goal(await this.state())];
      if (cache.changes !== seen) continue;
      const reached = wrong?.length === 0 && !cache.busy;
      const untilTick = clock.until(source.nextTick);
      if (!reached && (await this.#waitForChange(untilTick, goal !== undefined))) continue;
      if (untilTick === undefined) {
        if (wrong?.length) throw this.divergence("it ends in the wrong state", wrong);
        return true;
      }
      clock.advance(untilTick);
      source.tick();
    }
  }

  /** Gives other controllers time before the next tick or the end of the step. True if one changed something. */
  #waitForChange(untilTick: number | undefined, hasGoal: boolean): Promise<boolean> {
    const { busy } = this.cache;
    if (untilTick !== undefined) return this.cache.changesWithin(untilTick / 200 + (busy ? 200 : 0));
    const quiet = QUIET[busy ? "busy" : hasGoal ? "wrongEnd" : "unknownEnd"];
    return this.cache.changesWithin(quiet, () => afterRoundTrips(this.fixture.cluster));
  }

  #isChild({ metadata }: Stored): boolean {
    return metadata.labels?.[FUNCTION_LABEL] === this.fixture.fn.name;
  }

  #harmedCopies(): string[] {
    return [...this.cache.gone.values(), ...this.cache.all()].flatMap((copy) => {
      const { uid, name, deletionTimestamp, ownerReferences } = copy.metadata;
      const harm = deletionTimestamp || this.cache.gone.has(uid) ? "deleted" : ownerReferences && "adopted";
      return this.copies.has(uid) && harm ? `${copy.kind} ${inAnyRun(name, this.name)} was ${harm}` : [];
    });
  }

  get #staysDown(): boolean {
    return this.injector.injected.some((fault) => fault.kind === "crash" && fault.staysDown);
  }

  async #deliver(): Promise<void> {
    await this.source.deliver((event) => this.#send(event));
    await Promise.all((await this.#processes).map((process) => process.drained()));
  }

  /** Gives the answer of a process that did not take the event, if there is one. */
  async #send(event: EventRequest): Promise<Reply | undefined> {
    if (this.#staysDown) return undefined;
    const replies = await Promise.all((await this.#wake()).map((process) => process.send(event)));
    const refusals = replies.filter((reply) => reply?.code !== 204);
    const final = refusals.find((reply) => reply && reply.code !== 503);
    if (final) throw this.divergence("it refuses an event for good", [`${final.body}`.trim()]);
    return [...refusals, ...replies][0];
  }

  /** Each step has new processes, so whatever a function keeps only in memory is lost. */
  async #begin(faults: readonly Fault[]): Promise<void> {
    await this.sleep();
    this.#faults = faults;
    this.injector = this.#injectorFor(faults);
    this.source.setFaults(faults);
  }

  #wake(): Promise<Process[]> {
    return this.#replaceProcesses(({ dead }) => dead, hasFault(this.#faults, "doubled") ? 2 : 1);
  }

  /** Ends the function's processes. */
  async sleep(): Promise<void> {
    await this.#replaceProcesses(() => true, 0);
  }

  /** Calls are queued, since an event and the scaler may both start or stop a process at once. */
  #replaceProcesses(ends: (process: Process) => boolean, count: number): Promise<Process[]> {
    this.#processes = this.#processes
      .catch(() => [])
      .then(async (all) => {
        const kept = all.filter((process) => !ends(process));
        await Promise.all(all.filter(ends).map((process) => process.stop()));
        while (kept.length < count) kept.push(await this.#startProcess());
        return kept;
      });
    return this.#processes;
  }

  #startProcess(): Promise<Process> {
    const env = {
      ...this.kind.env,
      ...this.#env,
      CATNAP_RESYNC: RESYNC.setting,
      ...(hasFault(this.#faults, "hang") && { CATNAP_TIMEOUT: SHORT_TIMEOUT }),
    };
    const { fixture, name, clock, injector } = this;
    return Process.start({ fixture, run: name, api: this.#api, now: clock.now, env, injector });
  }

  #injectorFor(faults: readonly Fault[]): FaultInjector {
    return new FaultInjector(faults, {
      rotateToken: () => this.#api.rotateToken(),
      recreate: async (forced) => {
        // Only a sweep finds what the removed finalizer would have deleted.
        if (await this.user.recreate(forced)) this.source.needsSweep = true;
      },
      strike: (fault) => this.source.strike?.(fault),
    });
  }

  divergence(problem: string, details: readonly string[]): Divergence {
    return new Divergence(problem, details, this.#steps, this.injector.writes);
  }
}
