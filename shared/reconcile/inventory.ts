import * as z from "zod";
import { type CatnapFunction, CHILDREN_ANNOTATION, keyFor } from "../api/index.ts";
import {
  identityOf,
  isAddressable,
  type Live,
  type ObjectKey,
  type ObjectRef,
  parseJson,
  parseKey,
  valueAt,
} from "../kube/index.ts";

/**
 * The children that an object wants or may still have. A name goes in before the child is made and
 * out after it is deleted, so pruning needs no list, and a deleted child leads back to its object.
 * A name alone deletes nothing: the child is read first, and must name the object too.
 */
export interface Inventory {
  /** As {@link identityOf} writes them. */
  children: ReadonlySet<string>;
  /** There may be children that are not listed, such as those of an earlier operator. */
  partial: boolean;
  /** Children of kinds with `collectedWhen` are listed even when they are no longer wanted. */
  listsRetained: boolean;
  /** Those of `children` whose kind the function no longer declares. */
  retired: readonly string[];
}

const annotationSchema = z.object({
  version: z.literal(1),
  uid: z.string(),
  children: z.array(z.string()),
  partial: z.boolean().default(false),
  listsRetained: z.boolean().default(false),
  retired: z.array(z.string()).default([]),
});

/** A pass reads its object's inventory a dozen times, so the last one is kept parsed. */
let last: { text?: string; inventory?: Readonly<Inventory> & { uid: string } } = {};

/**
 * The annotation that holds a function's inventory. Several functions may reconcile one object, so the
 * plain one is only for the first that writes the object's status, or for one that has written it before.
 */
export function inventoryKey(fn: CatnapFunction, { metadata }: Live): string {
  const own = keyFor(fn, "children");
  if (metadata.annotations?.[own] !== undefined) return own;
  const writers = (metadata.managedFields ?? [])
    .filter(({ fieldsV1 }) => valueAt(fieldsV1, "f:metadata", "f:annotations", `f:${CHILDREN_ANNOTATION}`))
    .map(({ manager = "" }) => manager);
  if (writers.includes(fn.fieldManager)) return CHILDREN_ANNOTATION;
  const isTaken = writers.some((manager) => manager.startsWith("catnap-"));
  return isTaken || fn.resource.readOnlyStatus ? own : CHILDREN_ANNOTATION;
}

/** Undefined if the object has none, or one that is damaged, of an unknown version, or copied from another object. */
export function readInventory(fn: CatnapFunction, object: Live): Inventory | undefined {
  const { metadata } = object;
  const text = metadata.annotations?.[inventoryKey(fn, object)];
  if (text !== last.text) {
    const stored = text ? parseJson(text, annotationSchema) : undefined;
    last = { text, inventory: stored && { ...stored, children: new Set(stored.children) } };
  }
  return last.inventory?.uid === metadata.uid ? last.inventory : undefined;
}

export function encodeInventory({ metadata: { uid } }: Live, inventory: Inventory): string {
  const { children, partial, listsRetained, retired } = inventory;
  return JSON.stringify({
    version: 1,
    uid,
    children: [...children].sort(),
    partial: partial || undefined,
    listsRetained: listsRetained || undefined,
    retired: retired.length > 0 ? retired : undefined,
  });
}

/** The inverse of {@link identityOf}, which leaves out the version. */
export function parseIdentity(identity: string): { group: string; kind: string; key: ObjectKey } {
  const [, kind = "", group = "", key = ""] = /^([\w-]+)(?:\.([a-z0-9.-]+))? (.*)$/.exec(identity) ?? [];
  return { group, kind, key: parseKey(key) };
}

/** The children in an object's inventory that the function's declaration covers. */
export function childrenOf(fn: CatnapFunction, object: Live): ObjectRef[] {
  return [...(readInventory(fn, object)?.children ?? [])].flatMap((identity) => {
    const { group, kind, key } = parseIdentity(identity);
    const entry = fn.owns.find((owned) => owned.kind.kind === kind && owned.kind.group === group);
    if (!entry || !isAddressable(key)) return [];
    const ref = { apiVersion: entry.kind.apiVersion, kind, ...key };
    const possible =
      entry.kind.scope === "Cluster"
        ? !key.namespace
        : key.namespace && (entry.where === "anywhere" || key.namespace === object.metadata.namespace);
    return possible && identityOf(ref) === identity ? [ref] : [];
  });
}

/** The identities of the others. */
export function undeclaredChildrenOf(fn: CatnapFunction, object: Live): string[] {
  const declared = new Set(childrenOf(fn, object).map(identityOf));
  return [...(readInventory(fn, object)?.children ?? [])].filter((identity) => !declared.has(identity));
}
