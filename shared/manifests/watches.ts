import {
  apisOf,
  type CatnapFunction,
  DeclarationError,
  Deployment,
  isOfKind,
  isOptional,
  type Kind,
  Secret,
  type Watch,
  watchPlanOf,
} from "../api/index.ts";
import type { Api, LabelSelector } from "../kube/index.ts";
import { knativeCanWatch, SOURCE_NAME_LABEL } from "../triggers/knative/index.ts";
import type { Host } from "./host.ts";
import type { Plan } from "./options.ts";

/** One entry of an ApiServerSource's `resources`. */
interface SourceResource {
  kind: Kind;
  apiVersion: string;
  selector?: LabelSelector;
}

/** Every version of every kind that the functions declare: what to ask a cluster about. */
export function apisUsedBy(functions: readonly CatnapFunction[]): Api[] {
  const apis = functions
    .flatMap((fn) => [fn.resource, ...[...fn.owns, ...fn.inputs].map(({ kind }) => kind)])
    .flatMap(apisOf);
  return [...new Map(apis.map((api) => [`${api.apiVersion} ${api.kind}`, api])).values()];
}

/**
 * Where a host's source watches; everywhere if undefined. Its own namespace holds its adapter and some
 * inputs. But Knative watches every kind in every namespace, and will not start if one is forbidden, so
 * a source that watches Secrets leaves that namespace out, or it could read every function's tokens.
 */
export function sourceNamespaces(host: Host, plan: Plan): string[] | undefined {
  const watchesSecrets = watchableBy(host, plan).some(({ kind }) => isOfKind(Secret, kind));
  const own = watchesSecrets ? [] : [plan.namespace];
  return plan.watchNamespaces && [...new Set([...plan.watchNamespaces, ...own])].sort();
}

export function watchesOwnNamespace(host: Host, plan: Plan): boolean {
  return sourceNamespaces(host, plan)?.includes(plan.namespace) ?? true;
}

/** What a host's source watches. No entry repeats what a wider one already reports. */
export function watchesOf(host: Host, plan: Plan): SourceResource[] {
  const watches = watchableBy(host, plan);
  // A restart of the source loses events, so it reports its own adapter, and the function sweeps.
  if (watchesOwnNamespace(host, plan))
    watches.push({ kind: Deployment, selector: { matchLabels: { [SOURCE_NAME_LABEL]: host.name } } });
  const listed = watches.filter((watch) => !isAbsent(watch, plan));
  return listed.flatMap(({ kind }, index) => {
    const ofKind = (other: Watch): boolean => isOfKind(kind, other.kind);
    if (listed.findIndex(ofKind) < index) return [];
    const { apiVersion } = apisOf(kind).find(plan.serves) ?? kind;
    return selectorsOf(listed.filter(ofKind)).map((selector) => ({ kind, apiVersion, selector }));
  });
}

/** The optional kinds that a host's source would watch if their APIs were known to be served, as `Kind.group`. */
export function unwatchedKindsOf(host: Host, plan: Plan): string[] {
  const leftOut = watchableBy(host, plan).filter((watch) => isAbsent(watch, plan));
  return [...new Set(leftOut.map(({ kind }) => `${kind.kind}.${kind.group}`))].sort();
}

function isAbsent(watch: Watch, { serves }: Plan): boolean {
  return isOptional(watch, serves) && !apisOf(watch.kind).some(serves);
}

/** The functions' watch plans, without the kinds that Knative cannot watch: a source that lists one never starts. */
function watchableBy({ functions }: Host, plan: Plan): Watch[] {
  for (const fn of functions) checkWatchable(fn);
  return functions
    .flatMap((fn) => watchPlanOf({ fn, config: plan }))
    .filter(({ kind }) => knativeCanWatch(kind));
}

/** Refuses a function whose own kind, or an input that it asks to watch, is one that Knative cannot watch. */
function checkWatchable({ name, resource, reads = [], shares = [] }: CatnapFunction): void {
  if (!knativeCanWatch(resource)) {
    throw new DeclarationError(
      `function "${name}": Knative cannot watch ${resource.kind}, because it guesses another plural than "${resource.plural}"; use --source watcher or --scaler watcher`,
    );
  }
  for (const input of [...reads, ...shares]) {
    if ("build" in input || (input.watch ?? "never") === "never" || knativeCanWatch(input.kind)) continue;
    throw new DeclarationError(
      `function "${name}": Knative cannot watch ${input.kind.kind}; use --source watcher or --scaler watcher, or give it watch: "never" and leave it to sweeps`,
    );
  }
}

/** Fewer selectors for the same objects: those for one value of the same label become one, and an empty one covers all. */
function selectorsOf(watches: Watch[]): (LabelSelector | undefined)[] {
  const byKey = new Map<string, Set<string>>();
  const complex: LabelSelector[] = [];
  for (const { selector = {} } of watches) {
    const [label, ...more] = Object.entries(selector.matchLabels ?? {});
    if (more.length > 0 || selector.matchExpressions?.length) complex.push(selector);
    else if (label) byKey.set(label[0], (byKey.get(label[0]) ?? new Set<string>()).add(label[1]));
    else return [undefined];
  }
  const simple = [...byKey].map(([key, [first = "", ...others]]) =>
    others.length === 0
      ? { matchLabels: { [key]: first } }
      : { matchExpressions: [{ key, operator: "In", values: [first, ...others].sort() }] },
  );
  return [...simple, ...complex];
}
