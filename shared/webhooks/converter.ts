/** Calls the `up` and `down` functions that an author declares in `otherVersions`. */
import type * as z from "zod";
import { inVersion, type Kind } from "../api/index.ts";
import { isRecord, messageOf, valueAt } from "../kube/index.ts";
import { ignoredPaths } from "../reconcile/index.ts";
import { changeAt, isSame, memberAt } from "./differences.ts";
import { asJson } from "./exact-json.ts";

/** The parts of an object that differ between versions. */
export interface Content {
  spec?: unknown;
  status?: unknown;
}

/** One direction between the stored version and another. What the author's function drops is lost. */
export interface Converter {
  from: string;
  to: string;
  /** Never throws. A part that cannot be converted is left out, and `failure` says why. */
  convert(content: Content): { content: Content; failure?: string };
}

/** `up` converts from `version` to the stored one, and `down` the other way. */
export function converterOf(kind: Kind, version: string, direction: "up" | "down"): Converter {
  const [stored = ""] = kind.versions;
  const [from, to] = direction === "up" ? [version, stored] : [stored, version];
  const other = kind.otherVersions?.[version];
  const [source, target] = [inVersion(kind, from), inVersion(kind, to)];

  /**
   * Server-side apply converts parts of objects, which the author's function does not expect. A part is converted
   * twice, with different placeholders for what it lacks. What differs in the results came from those, and is dropped.
   */
  function convertSpec(spec: unknown): unknown {
    const convert = (input: unknown): unknown => callAndPrune(other?.[direction], input, target.spec);
    const completed = withPlaceholders(source.spec, spec, 0);
    if (!completed) return convert(spec);
    return commonPart(convert(completed), convert(withPlaceholders(source.spec, spec, 1)));
  }

  /** The conditions and `observedGeneration` are the same in every version. */
  function convertStatus(status: unknown): unknown {
    if (!other?.status || !isRecord(status)) return status;
    const { conditions, observedGeneration, ...own } = status;
    const converted =
      Object.keys(own).length > 0 ? callAndPrune(other.status[direction], own, target.status) : own;
    return asJson({ ...Object(converted), conditions, observedGeneration });
  }

  return {
    from,
    to,
    convert({ spec, status }) {
      let failure: string | undefined;
      const attempt = (name: string, value: unknown, convert: (value: unknown) => unknown): unknown => {
        try {
          return value === undefined ? undefined : convert(value);
        } catch (error) {
          failure ??= `otherVersions.${version}.${name} failed: ${messageOf(error)}`;
          return undefined;
        }
      };
      const content = {
        spec: attempt(direction, spec, convertSpec),
        status: attempt(`status.${direction}`, status, convertStatus),
      };
      return { content, failure };
    },
  };
}

/** Whether a spec has no invalid and no unknown field. Required fields may be missing. */
export function isValidPartial(schema: z.ZodType | undefined, spec: unknown): boolean {
  try {
    const issues = schema?.safeParse(spec).error?.issues ?? [];
    const isMissing = ({ path }: z.core.$ZodIssue): boolean => memberAt(spec, path) === undefined;
    return !schema || (issues.every(isMissing) && ignoredPaths(schema, spec).length === 0);
  } catch {
    // A refinement or a transform threw.
    return false;
  }
}

/** Prunes the fields that the schema lacks. The API server would do so later, when it is too late to keep them. */
function callAndPrune(
  convert: ((value: unknown) => unknown) | undefined,
  value: unknown,
  schema?: z.ZodType,
): unknown {
  const returned = convert ? convert(asJson(value)) : value;
  if (returned instanceof Promise) {
    // An unhandled rejection would end the process.
    returned.catch(() => {});
    throw new Error("it must not be async");
  }
  if (returned === undefined) throw new Error("it returned nothing");
  const result = asJson(returned);
  for (const path of schema ? ignoredPaths(schema, result) : []) changeAt(result, path, () => undefined);
  return result;
}

/** A copy with a placeholder for each required field that is missing; undefined if it needs none. */
function withPlaceholders(schema: z.ZodType | undefined, spec: unknown, variant: 0 | 1): unknown {
  const filled = asJson(spec);
  const isMissing = ({ path }: z.core.$ZodIssue): boolean => memberAt(filled, path) === undefined;
  // An empty object as a placeholder lacks required fields of its own, so this repeats until a round adds nothing.
  for (let round = 0; ; round++) {
    const missing = schema?.safeParse(filled).error?.issues.filter(isMissing) ?? [];
    for (const issue of missing) changeAt(filled, issue.path, () => placeholdersFor(issue)[variant]);
    if (missing.every(isMissing)) return round > 0 ? filled : undefined;
  }
}

/** Two values for a missing field, which differ where its type allows. Empty if the issue names no type. */
function placeholdersFor(issue: z.core.$ZodIssue): unknown[] {
  if (issue.code === "invalid_value") return [issue.values[0], issue.values.at(-1)];
  const byType: Record<string, unknown[]> = {
    string: ["0", "1"],
    number: [1, 2],
    boolean: [false, true],
    array: [[], []],
    object: [{}, {}],
    record: [{}, {}],
  };
  return (issue.code === "invalid_type" && byType[issue.expected]) || [];
}

/** The fields and items that are equal in both values. */
function commonPart(one: unknown, other: unknown): unknown {
  if (Array.isArray(one) && Array.isArray(other))
    return one.map((item, index) => commonPart(item, other[index])).filter((item) => item !== undefined);
  if (!isRecord(one) || !isRecord(other)) return isSame(one, other) ? one : undefined;
  return Object.fromEntries(
    Object.entries(one)
      .map(([key, value]) => [key, commonPart(value, valueAt(other, key))])
      .filter(([, value]) => value !== undefined),
  );
}
