import { type CatnapFunction, isSelected } from "../api/index.ts";
import { type Manifest, sameJson } from "../kube/index.ts";

/** The labels and annotations that Catnap and kubectl write for themselves. */
const BOOKKEEPING = /^(catnap\.dev\/|kubectl\.kubernetes\.io\/last-applied-configuration$)/;

/**
 * Whether a write is allowed without calling `mutate` or `validate`. An object that was stored before a rule
 * existed may break that rule, and must still get its status and finalizers, be paused, be migrated and be deleted.
 */
export function isExempt(fn: CatnapFunction, object: Manifest, old: Manifest | undefined): boolean {
  const selected = isSelected(fn, object);
  if (!old) return !selected;
  if (!selected && !isSelected(fn, old)) return true;
  const { finalizers = [], ownerReferences = [] } = object.metadata;
  const isDeleting = "deletionTimestamp" in old.metadata;
  if (isDeleting && finalizers.length === 0) return true;
  // `finalize` acts on the spec, so a change to it is checked even as the object is deleted or leaves the selector.
  if (!sameJson(contentOf(object), contentOf(old))) return false;
  const removesFinalizer = old.metadata.finalizers?.some((name) => !finalizers.includes(name));
  if (!selected || (isDeleting && removesFinalizer)) return true;
  const oldOwners = new Set(old.metadata.ownerReferences?.map(({ uid }) => uid));
  return (
    sameJson(userMetadataOf(object), userMetadataOf(old)) &&
    ownerReferences.every(({ uid }) => oldOwners.has(uid))
  );
}

function contentOf(object: Manifest): object {
  return { ...object, metadata: undefined, status: undefined };
}

function userMetadataOf({ metadata: { labels = {}, annotations = {} } }: Manifest): object[] {
  return [labels, annotations].map((map) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !BOOKKEEPING.test(key))),
  );
}
