import { isRecord, sameJson, valueAt } from "../kube/index.ts";

/** A place where two values differ. `from` or `to` is absent where that value has nothing there. */
export interface Difference {
  path: string[];
  from?: unknown;
  to?: unknown;
}

/** Whether two values are equal as JSON. Unlike `sameJson`, it tells null from undefined. */
export function isSame(one: unknown, other: unknown): boolean {
  return (one === undefined) === (other === undefined) && sameJson(one, other);
}

/** The differences between two values, sorted. A list differs as a whole. */
export function differences(from: unknown, to: unknown, path: string[] = []): Difference[] {
  if (!isRecord(from) || !isRecord(to)) return isSame(from, to) ? [] : [{ path, from, to }];
  return [...new Set([...Object.keys(from), ...Object.keys(to)])]
    .sort()
    .flatMap((key) => differences(valueAt(from, key), valueAt(to, key), [...path, key]));
}

/** The JSON Patch (RFC 6902) that turns one object into another. */
export function jsonPatch(before: object, after: object): object[] {
  return differences(before, after).map(({ path, to }) => ({
    op: to === undefined ? "remove" : "add",
    path: path.map((key) => `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`).join(""),
    value: to,
  }));
}

/** The value at a path, if there is one. Unlike `valueAt`, it also follows indexes into lists. */
export function memberAt(root: unknown, path: readonly PropertyKey[]): unknown {
  return path.reduce(
    (node, key) =>
      typeof node === "object" && node !== null && Object.hasOwn(node, key)
        ? Reflect.get(node, key)
        : undefined,
    root,
  );
}

/** Changes the value at a path in place, if its parent exists. If `change` returns undefined, the value is removed. */
export function changeAt(
  root: unknown,
  path: readonly PropertyKey[],
  change: (old: unknown) => unknown,
): void {
  const parent = memberAt(root, path.slice(0, -1));
  const key = path.at(-1);
  if (key === undefined || !(typeof key === "number" ? Array.isArray(parent) : isRecord(parent))) return;
  const value = change(memberAt(parent, [key]));
  // An assignment would treat a key named __proto__ specially.
  if (value === undefined) Reflect.deleteProperty(Object(parent), key);
  else Object.defineProperty(parent, key, { value, enumerable: true, writable: true, configurable: true });
}
