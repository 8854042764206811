import {
  type Condition,
  type ConditionState,
  findCondition,
  type Pass,
  type Summary,
  type Unchecked,
} from "catnap";
import type { Problem } from "./backends.ts";
import type { Exposure } from "./expose.ts";
import type { ParentRef, ParentStatus, TCPRoute } from "./gateway-api.ts";
import { CONTROLLER_NAME } from "./netbird.ts";
import type { Parent } from "./parents.ts";

export const EXPOSED = "gateway.netbird.io/Exposed";
/** The reason of {@link EXPOSED} after a pass that ended early. */
export const FAILED = "Error";

/** Our condition types, each of which matters only once those before it are true. */
const OUR_TYPES = ["Accepted", "ResolvedRefs", EXPOSED];

/** The API server refuses a status with more. */
const MOST_ENTRIES = 32;

/** Our conditions for one parent. */
export interface Entry {
  parentRef: ParentRef;
  conditions: ConditionState[];
}

export function entryFor(
  parent: Parent,
  badBackends: readonly Problem[],
  exposures: readonly Exposure[],
): Entry {
  const { ref, state, reason, message } = parent;
  const status = state === "accepted" || (state === "refused" ? false : "Unknown");
  const conditions: ConditionState[] = [
    { type: "Accepted", status, reason, message },
    conditionOf("ResolvedRefs", badBackends, { reason: "ResolvedRefs", message: "Every backend is valid" }),
  ];
  if (parent.state === "accepted") {
    const good = { reason: "Exposed", message: `Every ${parent.api.resource.kind} is Ready` };
    const own = exposures.filter(({ api }) => api === parent.api);
    conditions.push(conditionOf(EXPOSED, problemsOn(parent.network, own), good));
  }
  return { parentRef: ref, conditions };
}

function problemsOn(wanted: string, exposures: readonly Exposure[]): Problem[] {
  if (exposures.length === 0)
    return [{ reason: "NoBackends", message: "No valid backend has a weight above 0" }];
  const problems = exposures.flatMap(({ subject, network = wanted, problem }) =>
    network === wanted
      ? (problem ?? [])
      : {
          reason: "NetworkConflict",
          message: `${subject} is in use on network ${network}, and cannot also be on ${wanted}`,
        },
  );
  // Pending goes last, so that the reason shown is one that a person must act on.
  return problems.toSorted((a, b) => Number(a.reason === "Pending") - Number(b.reason === "Pending"));
}

function conditionOf(type: string, problems: readonly Problem[], good: Problem): ConditionState {
  const [first] = problems;
  if (!first) return { type, status: true, ...good };
  const message = [...new Set(problems.map((problem) => problem.message))].join("; ");
  return { type, status: false, reason: first.reason, message };
}

export function isOurs(entry: ParentStatus): boolean {
  return entry.controllerName === CONTROLLER_NAME;
}

/** `status.parents` with our entries replaced in place. Others' entries and condition types stay as they are. */
export function mergeEntries(
  previous: readonly ParentStatus[],
  entries: readonly Entry[],
  stamp: Pass["stamp"],
): ParentStatus[] {
  const unplaced = new Map(entries.map((entry) => [identityOf(entry.parentRef), entry]));
  const written = ({ parentRef, conditions }: Entry, old?: ParentStatus): ParentStatus => {
    const retained = old?.conditions?.filter(
      ({ type }) => !OUR_TYPES.includes(type) || findCondition(conditions, type),
    );
    return { parentRef, controllerName: CONTROLLER_NAME, conditions: stamp(retained, conditions) };
  };
  const kept = previous.flatMap((old) => {
    if (!isOurs(old)) return old;
    const identity = identityOf(old.parentRef);
    const entry = unplaced.get(identity);
    unplaced.delete(identity);
    return entry ? written(entry, old) : [];
  });
  return [...kept, ...[...unplaced.values()].map((entry) => written(entry))].slice(0, MOST_ENTRIES);
}

function identityOf({ group, kind, namespace, name, sectionName, port }: ParentRef): string {
  return JSON.stringify([group, kind, namespace, name, sectionName, port]);
}

/** Our conditions in a route's stored status, parent by parent. */
export function ourConditions({ status }: Unchecked<TCPRoute>): Condition[] {
  return (status?.parents ?? [])
    .filter(isOurs)
    .flatMap((entry) => OUR_TYPES.flatMap((type) => findCondition(entry.conditions, type) ?? []));
}

/** The first thing that is not yet true of a route, by its stored status. Undefined if it has no entry of ours. */
export function summarise(route: Unchecked<TCPRoute>): Summary | undefined {
  const conditions = ourConditions(route);
  if (conditions.length === 0) return undefined;
  if (conditions.some(({ observedGeneration }) => observedGeneration !== route.metadata.generation)) {
    return { ready: false, reason: "Pending", message: "The latest change has not been seen yet" };
  }
  const unmet = conditions.find((condition) => condition.status !== "True");
  return { ready: !unmet, reason: unmet?.reason ?? "Exposed", message: unmet?.message ?? "" };
}
