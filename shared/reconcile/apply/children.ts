import type { Child } from "../../api/index.ts";
import {
  DeclarationError,
  FUNCTION_LABEL,
  isOfKind,
  isWatched,
  type Kind,
  type OwnedEntry,
  ownedEntry,
} from "../../api/index.ts";
import {
  describeRef,
  identityOf,
  type KubeObject,
  keyOf,
  type Live,
  type Manifest,
  refOf,
  type Stored,
  sameJson,
  sideBySide,
  valueAt,
} from "../../kube/index.ts";
import type { Context } from "../context.ts";
import { PassError } from "../failure.ts";
import type { Primary } from "../primary.ts";
import type { Reader } from "../reader.ts";
import { desiredOf, placeOf, withoutPlaceIfUnchanged } from "./desired.ts";
import { ourApply } from "./field-sets.ts";
import { isSecret, isWorkload } from "./normalise.ts";
import { describeConflict, holderOf, isProvenChild } from "./ownership.ts";
import { deleteChild, finalizeChildren, isCollected, possibleChildren, pruneChildren } from "./prune.ts";
import { dropOwnerReference } from "./retained.ts";
import { type ChildPlan, writeChild } from "./write-child.ts";

/** The children of one object during one pass. */
export class Children {
  readonly #context: Context;
  readonly #primary: Primary;
  readonly #reader: Reader;
  readonly #applied = new Map<string, Manifest>();
  /** Wanted and not applied: children that the function keeps, and names that someone else holds. */
  readonly #spared = new Set<string>();
  #pruned = false;

  constructor(context: Context, primary: Primary, reader: Reader) {
    this.#context = context;
    this.#primary = primary;
    this.#reader = reader;
  }

  async apply(children: readonly Child[]): Promise<(Live | undefined)[]> {
    this.#requireUnpruned("apply");
    const primary = this.#primary;
    const known = primary.inventory.children;
    const wanted = await Promise.all(children.map((child) => (child ? this.#want(child, known) : undefined)));
    const present = wanted.filter((plan) => plan !== undefined);
    // The finalizer and the inventory must precede the writes, but need not precede the reads.
    const reads = present.map(async (plan) => {
      plan.live = await this.#reader.read(plan.api, plan.desired.metadata);
    });
    const identities = present.map(({ desired }) => identityOf(refOf(desired)));
    const finalizer = present.some(({ entry, desired }) => isCollected(primary, entry, desired));
    await sideBySide([primary.prepare(identities, { finalizer }), ...reads]);

    for (const { entry, live } of present) if (live) this.#checkUsable(entry, live);
    // A child that an earlier operator made may have siblings that we no longer want.
    // One that we have applied is not such a child, even if admission has removed our label.
    const isInherited = (live: Stored): boolean =>
      !live.metadata.labels?.[FUNCTION_LABEL] && !ourApply(live, this.#context.fn.fieldManager);
    if (present.some(({ live }) => live && isInherited(live))) await primary.prepare([], { partial: true });
    // The reference may be missing because the object is being deleted with --cascade=orphan.
    if (present.some(({ desired, live }) => live && primary.isOwnerOf(desired) && !primary.isOwnerOf(live)))
      await primary.assertUnchanged();

    for (const { desired } of present) this.#context.observer?.applying(desired, this.#primary.object);
    const writes = this.#write(wanted);
    // The change set follows the order of the arguments, not that of the answers.
    for (const [index, result] of (await Promise.allSettled(writes)).entries()) {
      if (result.status === "rejected" || !result.value) continue;
      this.#reader.wrote(result.value);
      const existed = wanted[index]?.live?.metadata.uid === result.value.metadata.uid;
      primary.changes.record(existed ? "updated" : "created", result.value);
    }
    const written = await Promise.all(writes);
    return wanted.map((plan, index) => {
      const live = written[index] ?? plan?.live;
      if (live && !(written[index] && plan?.live)) this.#primary.changes.saw(live);
      return plan && live && this.#reader.typed(plan.entry.kind, live);
    });
  }

  async holder(child: KubeObject): Promise<string | undefined> {
    const entry = this.#entryOf(child);
    const api = await this.#reader.api(entry.kind);
    const live =
      api && (await this.#reader.read(api, placeOf(this.#context.fn, entry, this.#primary.object, child)));
    const holder = live && holderOf(this.#context.fn, entry, this.#primary.object, live);
    if (!live || !holder) return undefined;
    this.#reader.unwatched = true;
    this.#spared.add(identityOf(refOf(live)));
    await this.#primary.prepare([identityOf(refOf(live))]);
    return holder;
  }

  async list<T extends KubeObject>(kind: Kind<T>): Promise<Live<T>[]> {
    const [context, primary, reader] = [this.#context, this.#primary, this.#reader];
    const entry = this.#entryOf(kind, "lists");
    const api = await reader.api(entry.kind);
    if (!api) return [];
    const refs = (await possibleChildren(context, primary, reader)).filter((ref) => isOfKind(kind, ref));
    const found = new Set(await Promise.all(refs.map((ref) => reader.read(api, ref))));
    const ours = [...found]
      .filter((live) => live !== undefined)
      .filter(
        (live) => !live.metadata.deletionTimestamp && !holderOf(context.fn, entry, primary.object, live),
      );
    if (ours.some(({ metadata }) => !isWatched(context, [entry], metadata))) reader.unwatched = true;
    const order = ({ metadata }: Stored): string => `${metadata.creationTimestamp} ${keyOf(metadata)}`;
    return ours.sort((a, b) => (order(a) < order(b) ? -1 : 1)).map((live) => reader.typed(kind, live));
  }

  keep(children: readonly (Live | false | undefined)[]): void {
    this.#requireUnpruned("keep");
    for (const live of children) {
      if (live && !holderOf(this.#context.fn, this.#entryOf(live), this.#primary.object, live))
        this.#spared.add(identityOf(refOf(live)));
    }
  }

  async prune(): Promise<void> {
    if (this.#pruned) return;
    const wanted = new Set(this.#primary.selected ? [...this.#applied.keys(), ...this.#spared] : []);
    if (this.#primary.deleting) await finalizeChildren(this.#context, this.#primary, this.#reader);
    else await pruneChildren(this.#context, this.#primary, this.#reader, wanted);
    this.#pruned = true;
  }

  /** Workloads go last: their controllers start at once, and would look for a ServiceAccount that is still on its way. */
  #write(plans: readonly (ChildPlan | undefined)[]): Promise<Stored | undefined>[] {
    const write = async (plan?: ChildPlan): Promise<Stored | undefined> => plan && this.#writeOne(plan);
    const first = plans.map((plan) => (plan && isWorkload(plan.desired) ? undefined : write(plan)));
    const firstAreOver = Promise.allSettled(first);
    return plans.map((plan, index) => first[index] ?? firstAreOver.then(() => write(plan)));
  }

  async #writeOne(plan: ChildPlan): Promise<Stored | undefined> {
    const [context, primary] = [this.#context, this.#primary];
    const { entry, api, desired, known } = plan;
    if (!plan.live) return writeChild(context, primary.object, plan);
    const live =
      entry.retained && !primary.isOwnerOf(desired)
        ? await dropOwnerReference(context, primary, this.#reader, { api, live: plan.live })
        : plan.live;
    try {
      return await writeChild(context, primary.object, {
        ...plan,
        live,
        desired: withoutPlaceIfUnchanged(desired, live),
      });
    } catch (error) {
      const replaces = entry.replace && error instanceof PassError && error.replaceable && !ownsVolumes(live);
      if (!replaces || !isProvenChild(context.fn, entry, primary.object, live, known)) throw error;
      await deleteChild(context, primary, this.#reader, { api, live });
      return writeChild(context, primary.object, { ...plan, live: undefined });
    }
  }

  async #want(child: KubeObject, known: ReadonlySet<string>): Promise<ChildPlan> {
    const entry = this.#entryOf(child);
    const api = await this.#reader.apiToWrite(entry.kind);
    const desired = desiredOf(this.#context.fn, entry, api, this.#primary.object, child);
    this.#reader.redactor.learn(desired);
    // A Secret has no status to wait for.
    if (!isSecret(desired) && !isWatched(this.#context, [entry], desired.metadata))
      this.#reader.unwatched = true;
    const identity = identityOf(refOf(desired));
    const earlier = this.#applied.get(identity);
    if (earlier && !sameJson(earlier, desired)) {
      throw new DeclarationError(
        `function "${this.#context.fn.name}" applies two versions of ${describeRef(refOf(desired))}, so it would never rest; apply it once`,
      );
    }
    this.#applied.set(identity, desired);
    return { entry, api, desired, live: undefined, known: known.has(identity) };
  }

  #checkUsable(entry: OwnedEntry, live: Stored): void {
    const name = describeRef(refOf(live));
    const conflict = describeConflict(this.#context.fn, entry, this.#primary.object, live);
    if (conflict) throw new PassError("Conflict", `${name} ${conflict}`);
    if (live.metadata.deletionTimestamp)
      throw new PassError("Terminating", `${name} is being deleted, and will be made anew once it is gone`);
  }

  #requireUnpruned(method: string): void {
    if (this.#pruned)
      throw new DeclarationError(
        `function "${this.#context.fn.name}" calls ${method} after prune; prune last, or it deletes what comes later`,
      );
  }

  #entryOf(child: Pick<KubeObject, "apiVersion" | "kind">, verb = "applies"): OwnedEntry {
    const { fn } = this.#context;
    if (typeof child.apiVersion !== "string" || typeof child.kind !== "string") {
      throw new DeclarationError(
        `function "${fn.name}" applies something without apiVersion and kind; pass each child as an argument of its own`,
      );
    }
    const entry = ownedEntry(fn, child);
    if (!entry)
      throw new DeclarationError(
        `function "${fn.name}" ${verb} a ${child.kind}; add that kind to "owns" in its declaration`,
      );
    return entry;
  }
}

/** Whether this is a StatefulSet whose deletion deletes its claims. */
function ownsVolumes({ spec }: Stored): boolean {
  return valueAt(spec, "persistentVolumeClaimRetentionPolicy", "whenDeleted") === "Delete";
}
