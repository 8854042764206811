import { hash } from "node:crypto";
import type * as z from "zod";

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value at a path of keys, or undefined where the path leaves the data. */
export function valueAt(value: unknown, ...path: string[]): unknown {
  return path.reduce(
    (node, key) => (isRecord(node) && Object.hasOwn(node, key) ? node[key] : undefined),
    value,
  );
}

/** Undefined unless the text is JSON that fits the schema. The parser's own error would quote the text, which may be secret. */
export function parseJson<T>(text: string | undefined, schema: z.ZodType<T>): T | undefined {
  try {
    return schema.parse(JSON.parse(text ?? ""));
  } catch {
    return undefined;
  }
}

/** JSON with sorted keys, so that equal data gives equal text. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isRecord(value)) return JSON.stringify(value) ?? "null";
  let members = "";
  for (const key of keysOf(value).sort())
    members += `${members && ","}${JSON.stringify(key)}:${canonicalJson(value[key])}`;
  return `{${members}}`;
}

/** Whether both have the same {@link canonicalJson}, without making that of the whole. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, index) => sameJson(item, b[index]));
  if (!isRecord(a) || !isRecord(b)) return canonicalJson(a) === canonicalJson(b);
  const keys = keysOf(a);
  return (
    keys.length === keysOf(b).length &&
    keys.every((key) => valueAt(b, key) !== undefined && sameJson(a[key], b[key]))
  );
}

/** Those that JSON would have. */
function keysOf(record: Record<string, unknown>): string[] {
  return Object.keys(record).filter((key) => record[key] !== undefined);
}

/** About the length of a value's JSON, without making that. */
export function sizeOf(value: unknown): number {
  if (typeof value === "string") return value.length + 3;
  if (typeof value !== "object" || value === null) return 5;
  let size = 2;
  if (Array.isArray(value)) for (const item of value) size += sizeOf(item);
  else for (const [key, member] of Object.entries(value)) size += key.length + 3 + sizeOf(member);
  return size;
}

/** The SHA-256 of a text, in lower-case hex. */
export function sha256(text: string): string {
  return hash("sha256", text, "hex");
}

/** The path of the first integer that is too large for JavaScript to have read exactly. */
export function findRoundedInteger(value: unknown, path: string): string | undefined {
  if (typeof value === "number") {
    return Number.isInteger(value) && !Number.isSafeInteger(value) ? path : undefined;
  }
  if (typeof value !== "object" || value === null) return undefined;
  for (const [key, member] of Object.entries(value)) {
    if (typeof member !== "number" && typeof member !== "object") continue;
    const found = findRoundedInteger(member, Array.isArray(value) ? `${path}[${key}]` : `${path}.${key}`);
    if (found) return found;
  }
  return undefined;
}

/** The API server reads an apply as YAML, which refuses or folds these unless they are escaped. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** A request body that means the same as JSON and as YAML. Refuses a number that was rounded. */
export function encodeBody(body: unknown): string {
  const rounded = findRoundedInteger(body, "");
  if (rounded) throw new RangeError(`${rounded} is an integer above 2^53, which cannot be written exactly`);
  return JSON.stringify(body).replace(
    UNSAFE_IN_YAML,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** The result of a JSON merge patch (RFC 7386). Neither argument is changed. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const result = new Map(Object.entries(isRecord(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) result.delete(key);
    else if (value !== undefined) result.set(key, mergePatch(result.get(key), value));
  }
  return Object.fromEntries(result);
}

/** The JSON merge patch that turns one into the other. */
export function patchBetween(
  from: Record<string, unknown>,
  to: Record<string, unknown>,
): Record<string, unknown> {
  const [old, wanted] = [new Map(Object.entries(from)), new Map(Object.entries(to))];
  return Object.fromEntries(
    [...new Set([...old.keys(), ...wanted.keys()])]
      .map((key) => [key, old.get(key), wanted.get(key) ?? null] as const)
      .filter(([, was, is]) => !sameJson(was, is))
      .map(([key, was, is]) => [key, isRecord(was) && isRecord(is) ? patchBetween(was, is) : is]),
  );
}
