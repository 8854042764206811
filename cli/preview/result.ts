import {
  DROPPED_ANNOTATION,
  HASH_ANNOTATION,
  isSelected,
  OWNER_UID_ANNOTATION,
  PLACE_ANNOTATION,
} from "../../shared/api/index.ts";
import {
  describeRef,
  identityOf,
  type Manifest,
  type ObjectRef,
  refOf,
  sameJson,
} from "../../shared/kube/index.ts";
import { describeRetired, NOT_SELECTED, readInventory } from "../../shared/reconcile/index.ts";
import { oneLine, reportError, UserError, warn } from "../terminal/index.ts";
import { contentOf } from "./content.ts";
import type { Primary } from "./inputs.ts";
import { type Preview, reconcileUntilStable } from "./passes.ts";

/** One object that the functions would write, with secrets hidden. */
export interface Difference {
  ref: ObjectRef;
  before: Manifest | undefined;
  after: Manifest | undefined;
}

/** What a preview found. It holds no secret value. */
export interface Result {
  differences: Difference[];
  /** Changes outside the cluster, such as `Application shop/wiki would create the application "wiki"`. */
  effects: string[];
  /** The objects that would not be ready. `fatal` ones are invalid or have failed. */
  problems: { text: string; fatal: boolean }[];
}

const BOOKKEEPING_ANNOTATIONS = [
  HASH_ANNOTATION,
  DROPPED_ANNOTATION,
  OWNER_UID_ANNOTATION,
  PLACE_ANNOTATION,
  "deployment.kubernetes.io/revision",
];

/** Runs the passes, and sums up what they did to other objects than the primaries. */
export async function resultOf(
  primaries: readonly Primary[],
  preview: Preview,
  warnings: Iterable<string> = [],
): Promise<Result> {
  const { store, secrets } = preview;
  const lastPasses = await reconcileUntilStable(primaries, preview);
  for (const object of [...store.all(), ...store.revisions().map(({ before }) => before)])
    secrets.learn(object);

  const own = new Set(primaries.map(({ object }) => identityOf(refOf(object))));
  const problems = [...warnings].map((text) => ({ text, fatal: false }));
  const result: Result = { differences: [], effects: [], problems };
  for (const revision of store.revisions()) {
    const [before, after] = [revision.before, revision.after].map((object) => object && asWritten(object));
    if (own.has(identityOf(revision.ref)) || sameJson(before, after)) continue;
    result.differences.push({
      ref: revision.ref,
      before: before && secrets.hide(before),
      after: after && secrets.hide(after, before),
    });
  }
  // If a function selects some of the objects, the others may be its inputs, so they get no warning.
  const selecting = new Set(primaries.filter(({ fn, object }) => isSelected(fn, object)).map(({ fn }) => fn));
  for (const lastPass of lastPasses) {
    const name = describeRef(refOf(lastPass.primary.object));
    const { fn, object, placeOf } = lastPass.primary;
    const place = placeOf() && `${placeOf()}: `;
    const stored = store.get(refOf(object));
    const { retired = [] } = (stored && readInventory(fn, stored)) ?? {};
    if (retired.length > 0)
      result.problems.push({
        text: oneLine(`${place}${name}: ${describeRetired(fn.name, retired)}`),
        fatal: false,
      });
    if ("effect" in lastPass) {
      result.effects.push(oneLine(`${name} would ${secrets.hideIn(lastPass.effect)}`));
    } else if (!["ready", "gone"].includes(lastPass.report.state)) {
      const { state, reason, message } = lastPass.report;
      if (reason === NOT_SELECTED && selecting.has(lastPass.primary.fn)) continue;
      const detail = [secrets.hideIn(message), lastPass.thrownAt].filter(Boolean).join(", ");
      const why = [reason, detail].filter(Boolean).join(": ");
      const verb = state === "failed" ? "has" : "is";
      const text = oneLine(`${place}${name} ${verb} ${state}${why && ` (${why})`}`);
      result.problems.push({ text, fatal: state === "invalid" || state === "failed" });
    }
  }
  return result;
}

/** Says which objects would not be ready, and fails the command for those that are at fault. */
export function reportProblems({ problems }: Pick<Result, "problems">): void {
  for (const { text, fatal } of problems) {
    if (fatal) process.exitCode = reportError(new UserError(text));
    else warn(text);
  }
}

/** Without what the API server, other controllers and the runtime's own bookkeeping add. */
function asWritten(object: Manifest): Manifest {
  const { name, namespace, labels, ownerReferences, finalizers } = object.metadata;
  const kept = Object.entries(object.metadata.annotations ?? {}).filter(
    ([key]) => !BOOKKEEPING_ANNOTATIONS.includes(key),
  );
  const annotations = kept.length > 0 ? Object.fromEntries(kept) : undefined;
  const metadata = { name, namespace, labels, annotations, finalizers, ownerReferences };
  return { apiVersion: object.apiVersion, kind: object.kind, metadata, ...contentOf(object) };
}
