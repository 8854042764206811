import { canonicalJson, isRecord, valueAt } from "../kube/index.ts";
import { isSame } from "./differences.ts";

/**
 * Applies someone's edits to an original that they saw only in part. `seen` is what was left of `original` after
 * parsing or conversion, and `edited` is what they made of `seen`. Whatever they did not change stays as in `original`.
 */
export function threeWayMerge(original: unknown, seen: unknown, edited: unknown): unknown {
  if (isRecord(original) && isRecord(edited) && (isRecord(seen) || seen === undefined)) {
    const keys = new Set([...Object.keys(original), ...Object.keys(edited)]);
    return Object.fromEntries(
      [...keys]
        .map((key) => [key, threeWayMerge(valueAt(original, key), valueAt(seen, key), valueAt(edited, key))])
        .filter(([, value]) => value !== undefined),
    );
  }
  if (isSame(seen, edited)) return original;
  const areLists = Array.isArray(original) && Array.isArray(seen) && Array.isArray(edited);
  return areLists ? mergeLists(original, seen, edited) : edited;
}

function mergeLists(original: unknown[], seen: unknown[], edited: unknown[]): unknown[] {
  const seenIndexes = matchItems(original, seen);
  const originalBySeenIndex = new Map(seenIndexes.map((at, index) => [at, original[index]]));
  const merged = matchItems(edited, seen).map((at, index) =>
    at !== undefined && originalBySeenIndex.has(at)
      ? threeWayMerge(originalBySeenIndex.get(at), seen[at], edited[index])
      : edited[index],
  );
  // The editor cannot have meant to remove an item that they never saw.
  for (const [index, at] of seenIndexes.entries())
    if (at === undefined) merged.splice(index, 0, original[index]);
  return merged;
}

/** For each item, the index in `others` of the same item, which may have been changed or moved. */
function matchItems(items: unknown[], others: unknown[]): (number | undefined)[] {
  const matches: (number | undefined)[] = items.map(() => undefined);
  const taken = new Set<number>();
  // Matches each remaining item to the first free one that shares a key. With `unique`, no other may have that key.
  const matchBy = (keysOf: (item: unknown, index: number) => string[], { unique = false } = {}): void => {
    const byKey = new Map<string, number[]>();
    // Backward, so that `pop` gives the first.
    for (let at = others.length - 1; at >= 0; at--) {
      if (taken.has(at) && !unique) continue;
      for (const key of keysOf(others[at], at)) byKey.get(key)?.push(at) ?? byKey.set(key, [at]);
    }
    for (const [index, item] of items.entries()) {
      if (matches[index] !== undefined) continue;
      const candidates = keysOf(item, index)
        .map((key) => byKey.get(key) ?? [])
        .find((each) => each.length > 0 && (!unique || (each.length === 1 && !taken.has(each[0] ?? 0))));
      const at = candidates?.pop();
      matches[index] = at;
      if (at !== undefined) taken.add(at);
    }
  };
  const isNamed = (item: unknown): boolean => valueAt(item, "name") !== undefined;
  // Equal items match first, and then items of the same `name`.
  matchBy((item) => [canonicalJson(item)]);
  matchBy((item) => (isNamed(item) ? [canonicalJson(valueAt(item, "name"))] : []));
  // An item without a name matches by a field whose value no other item has, or else by its position.
  matchBy((item) => (isRecord(item) && !isNamed(item) ? Object.entries(item).map(canonicalJson) : []), {
    unique: true,
  });
  if (items.length === others.length) matchBy((item, index) => (isNamed(item) ? [] : [`${index}`]));
  return matches;
}
