import type { Baseline } from "./baseline.ts";
import type { RecordedCall } from "./fault-injector.ts";
import {
  type ANSWERS,
  type DELIVERIES,
  type Fault,
  isIntervention,
  type Point,
  type RESTORES,
  type Step,
  type WatcherFault,
} from "./faults.ts";
import type { Fixture } from "./fixture.ts";
import { Rng } from "./rng.ts";

/** Faults that are injected into one step together. */
type Group = Fault[];

/** One error can hide what another did, so they share a group only in a step with more requests than this. */
const MOST_ERROR_GROUPS = 10;
const MOST_DROP_GROUPS = 5;
const MOST_RECREATIONS = 6;

/** The runs that try every fault of these kinds. The first few have some of each kind. */
export function planRuns(
  fixture: Fixture,
  steps: readonly Step[],
  baselines: readonly Baseline[],
  only: readonly Fault["kind"][],
): Step[][] {
  const isWanted = ({ kind }: Fault): boolean => only.includes(kind);
  const failures = planFailures(fixture, steps, baselines, (...given) =>
    groupsFor(...given).map((groups) => groups.filter((group) => group.some(isWanted))),
  );
  const ofWatcher = only.includes("watcher") ? planFailures(fixture, steps, baselines, watcherGroupsFor) : [];
  // A run with an intervention may also lose events, but it is chosen by its intervention alone.
  const interventions = planInterventions(fixture, steps, baselines).filter((run) =>
    run.some(({ faults }) => faults.filter(isIntervention).some(isWanted)),
  );
  // Every fourth run with failures is one of the watcher's.
  const thirds = [0, 1, 2].map((third) => failures.filter((_, index) => index % 3 === third));
  const runs = inTurn([interventions, inTurn([...thirds, ofWatcher])]);
  // Only the function can clean up an outside system, so such a run always ends with the deletion.
  return fixture.outside ? runs : runs.map((run) => run.slice(0, lengthNeeded(run)));
}

/** One run of each kind at the first step that allows it, and then longer ones with more of them. */
function planInterventions(
  { fn, seed, knative }: Fixture,
  steps: readonly Step[],
  baselines: readonly Baseline[],
): Step[][] {
  const indexesOf = (allows: (baseline: Baseline) => boolean): number[] =>
    baselines.flatMap((baseline, index) => (baseline.hasObjects && allows(baseline) ? [index] : []));
  // An object that is not ready may rightly leave its children as they are.
  const ready = indexesOf(({ unready }) => unready.length === 0);
  const withChildren = indexesOf(({ hasChildren }) => hasChildren);
  const editable = ready.filter((index) => baselines[index]?.hasEditable);
  const watchable = fn.resource.scope === "Namespaced" ? indexesOf(() => true) : [];

  const at = (indexes: number[], faultsAt: (index: number) => Fault[]): Step[] =>
    steps.map((step, index) => ({ ...step, faults: indexes.includes(index) ? faultsAt(index) : [] }));
  const edits =
    (round: number) =>
    (index: number): Fault[] =>
      (["change", "remove", "add", "swap"] as const).map((how) => ({
        kind: "edit",
        how,
        pick: seed * 1000 + round * 100 + index,
      }));
  const restore = (how: keyof typeof RESTORES) => (): Fault[] => [{ kind: "restore", how }];
  // With its events lost, the next step needs a sweep that gets past the missing namespace.
  const lost: Fault = knative ? { kind: "delivery", how: "lost" } : { kind: "watcher", how: "killed" };
  const namespaceAt = ([first = Number.NaN]: number[]): Step[] =>
    at([first, first + 1], (index) => [index === first ? { kind: "namespace" } : lost]);

  return [
    namespaceAt(watchable),
    at(editable.slice(0, 1), edits(0)),
    at(withChildren, () => [{ kind: "copy" }]),
    at(ready.slice(0, 1), restore("children first")),
    at(ready, restore("owners first")),
    at(ready, restore("shuffled")),
    at(ready.slice(1), restore("children first")),
    at(editable, edits(1)),
    at(editable, edits(2)),
    namespaceAt(watchable.slice(1).slice(-1)),
  ].filter((run) => run.some(({ faults }) => faults.length > 0));
}

/** Each step ends in a known state, so one run can have faults in all of its steps. */
function planFailures(
  fixture: Fixture,
  steps: readonly Step[],
  baselines: readonly Baseline[],
  groupsOf: typeof groupsFor,
): Step[][] {
  const rng = new Rng(fixture.seed);
  const queues = baselines.map((baseline, index) => {
    const kinds = new Rng(fixture.seed).shuffle(groupsOf(fixture, baseline, index === steps.length - 1, rng));
    const first = Math.floor((kinds.length * index) / steps.length);
    return inTurn([...kinds.slice(first), ...kinds.slice(0, first)].map((groups) => rng.shuffle(groups)));
  });
  const runs: Step[][] = [];
  while (queues.some((queue) => queue.length > 0)) {
    let down = false;
    const run = steps.map((step, index) => {
      // After a step that was cut short, the requests are not the ones that were planned for.
      const faults = (!down && queues[index]?.shift()) || [];
      down = faults.some((fault) => fault.kind === "crash" && fault.staysDown);
      return { ...step, faults };
    });
    runs.push(run);
  }
  return runs;
}

function lengthNeeded(run: readonly Step[]): number {
  // Copies must outlast the deletion too.
  if (run.some(({ faults }) => faults.some(({ kind }) => kind === "copy"))) return run.length;
  const last = run.findLastIndex(({ faults }) => faults.length > 0);
  return last + (run[last]?.faults.some((fault) => fault.kind === "crash" && fault.staysDown) ? 2 : 1);
}

/** For each kind of fault, the groups to try in one step. */
function groupsFor(fixture: Fixture, { calls, hasObjects }: Baseline, isLast: boolean, rng: Rng): Group[][] {
  const writes = calls.filter(({ type }) => type === "write");
  const reads = calls.filter(({ type }) => type !== "write");
  const firstReads = reads.filter(({ nth }) => nth === 1);
  const partition = (points: RecordedCall[], most: number): RecordedCall[][] => {
    const count = Math.min(points.length, most);
    const shuffled = rng.shuffle(points);
    return Array.from({ length: count }, (_, group) =>
      shuffled.filter((_, index) => index % count === group),
    );
  };
  const ofApiServer = (all: RecordedCall[]): RecordedCall[] => all.filter(({ outside }) => !outside);
  const ownList = ownListOf(fixture);

  const crashes = (staysDown: boolean): Fault[] =>
    writes.flatMap((write) =>
      (["before", "after"] as const).map(
        (when): Fault => ({ kind: "crash", when, at: pointOf(write), staysDown }),
      ),
    );
  const answer = (how: keyof typeof ANSWERS, points: Point[]): Fault[] =>
    points.map((point) => ({ kind: "answer", how, at: pointOf(point) }));
  const delivery = (how: keyof typeof DELIVERIES): Fault => ({ kind: "delivery", how });
  const recreations = (forced: boolean): Fault[] =>
    hasObjects ? writes.map((write) => ({ kind: "recreate", forced, at: pointOf(write) })) : [];
  const alone = (faults: Fault[]): Group[] => faults.map((fault) => [fault]);
  const readAndWrite = (
    how: keyof typeof ANSWERS,
    among: (all: RecordedCall[]) => RecordedCall[] = (all) => all,
  ): Group => answer(how, [...rng.oneOf(among(reads)), ...rng.oneOf(among(writes))]);

  const kinds: Group[][] = [
    alone(crashes(false)),
    // A crash after one write leaves the same state as a crash before the next, so half of them are enough.
    isLast ? [] : alone(crashes(true).filter((_, index, all) => index % 2 === 0 || index === all.length - 1)),
    partition(writes, MOST_DROP_GROUPS).map((points) => answer("drop", points)),
    // Without its finalizer, nothing could undo what an object has in an outside system.
    alone(rng.shuffle(recreations(!fixture.outside)).slice(0, MOST_RECREATIONS)),
    alone(rng.oneOf(recreations(false))),
    [answer("409", [...new Set([...rng.oneOf(ofApiServer(writes)), ...rng.oneOf(ofApiServer(writes))])])],
    [readAndWrite("429")],
    partition([...writes, ...firstReads], MOST_ERROR_GROUPS).map((points) =>
      points.flatMap((point) => answer(rng.below(2) ? "500" : "503", [point])),
    ),
    [answer("hang", rng.oneOf(calls))],
    [readAndWrite("rotate", ofApiServer)],
    [
      [delivery("lost"), ...answer("expire", [ownList])],
      ...alone(answer("expire", rng.oneOf(calls.filter(({ type }) => type === "list")))),
    ],
    [
      [delivery("lost")],
      [delivery("lost"), ...rng.oneOf(crashes(false))],
      [delivery("lost"), ...answer("500", [ownList])],
    ],
    [[delivery("dropped")]],
    [[delivery("repeated")]],
    [[delivery("reordered")]],
    [
      [delivery("doubled")],
      [delivery("doubled"), ...rng.oneOf(crashes(false))],
      [delivery("doubled"), delivery("reordered")],
    ],
  ];
  // The watcher has faults of its own in place of those in delivery.
  const fits = (group: Group): boolean =>
    group.length > 0 && (fixture.knative !== undefined || group.every(({ kind }) => kind !== "delivery"));
  return kinds.map((groups) => groups.filter(fits));
}

/** The same for the faults of the watcher and of the pod that it sends to. */
function watcherGroupsFor(fixture: Fixture, { calls }: Baseline, _isLast: boolean, rng: Rng): Group[][] {
  const writes = calls.filter(({ type }) => type === "write").map(pointOf);
  const ownList = ownListOf(fixture);
  const fault = (how: WatcherFault["how"], at?: Point): Fault => ({ kind: "watcher", how, at });
  const atOneWrite = (groupAt: (at: Point) => Group): Group[] => rng.oneOf(writes).map(groupAt);
  const beforeAndWithin = (how: WatcherFault["how"]): Group[] => [
    [fault(how)],
    ...atOneWrite((at) => [fault(how, at)]),
  ];
  const crash = (when: "before" | "after", at: Point): Fault => ({
    kind: "crash",
    when,
    at,
    staysDown: false,
  });
  return [
    [[fault("killed")], ...writes.map((at) => [fault("killed", at)])],
    [
      // The sweep that must make up for a kill goes wrong too.
      [fault("killed"), fault("killed", ownList)],
      [fault("killed"), { kind: "answer", how: "500", at: ownList }],
      [fault("killed"), crash("after", ownList)],
      // The watcher and the function die together, as when their node is lost.
      ...atOneWrite((at) => [fault("killed", at), crash("after", at)]),
    ],
    // An expired watch together with a dropped write is what a restart of the API server causes.
    [[fault("expired")], ...atOneWrite((at) => [fault("expired", at), { kind: "answer", how: "drop", at }])],
    beforeAndWithin("cut"),
    beforeAndWithin("silent"),
    beforeAndWithin("forbidden"),
    beforeAndWithin("frozen"),
    [[fault("overlap")]],
    // A pod that is absent and then crashes three times is a crash loop.
    [
      [fault("absent")],
      ...atOneWrite((at) => [
        fault("absent", at),
        ...[0, 1, 2].map((more) => crash("before", { ...at, nth: at.nth + more })),
      ]),
    ],
    // No sweep follows these faults, so only a tick of the alarm can bring the retry.
    writes.slice(0, 1).map((at): Group => [fault("absent"), { kind: "answer", how: "500", at }]),
    atOneWrite((at) => [fault("asleep", at)]),
    atOneWrite((at) => [fault("scaled", at)]),
  ];
}

function ownListOf({ fn }: Fixture): Point {
  return { call: `GET ${fn.resource.plural}`, nth: 1 };
}

function pointOf({ call, nth }: Point): Point {
  return { call, nth };
}

/** The first of each list, then the second of each, and so on. */
function inTurn<T>(lists: readonly T[][]): T[] {
  const longest = Math.max(...lists.map(({ length }) => length));
  return Array.from({ length: longest }, (_, index) =>
    lists.flatMap((list) => list.slice(index, index + 1)),
  ).flat();
}
