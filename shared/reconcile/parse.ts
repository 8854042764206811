import * as z from "zod";
import { type CatnapFunction, CONVERSION_ERROR_ANNOTATION, describeIssues, type Kind } from "../api/index.ts";
import type { KubeObject, Live, Stored } from "../kube/index.ts";
import { describeRef, findRoundedInteger, isRecord, refOf } from "../kube/index.ts";
import { ignoredFields } from "./ignored-fields.ts";

/** What does not fit a kind's schemas. */
export interface Problems {
  spec?: string;
  /** False if the spec is unusable, and not merely has fields that the schema lacks. */
  parses: boolean;
  /** The top-level fields of the status that cannot be parsed. */
  status: string[];
}

/** In a sweep, many objects read the same input. */
const parsedInputs = new WeakMap<Stored, { kind: Kind; object: Stored }>();

/**
 * An input or a child, parsed, as a copy that the function may change. Throws if it does not fit its
 * schemas, or if the `whole` spec is wanted and parsing would drop a field of it.
 */
export function typed<T extends KubeObject>(kind: Kind<T>, stored: Stored, { whole = false } = {}): Live<T> {
  // What `parsedInputs` holds outlives a minor collection, which is dear for the thousands of children in a sweep.
  const object = kind.spec || kind.status || kind.fields ? parseInput(kind, stored) : stored;
  const unsupported = whole && unsupportedIn(kind, stored);
  if (unsupported) throw invalid(stored, unsupported);
  // The kind's schemas, or for a built-in kind the API server, vouch for the type.
  return copyOf(object) as unknown as Live<T>;
}

function parseInput(kind: Kind, stored: Stored): Stored {
  const known = parsedInputs.get(stored);
  if (known?.kind === kind) return known.object;
  const spec = kind.spec?.safeParse(stored.spec);
  const status = stored.status === undefined || kind.crd ? undefined : kind.status?.safeParse(stored.status);
  if (spec?.error) throw invalid(stored, describeIssues(spec.error, "spec"));
  if (status?.error) throw invalid(stored, describeIssues(status.error, "status"));
  const fields = kind.fields?.safeParse(stored);
  if (fields?.error) throw invalid(stored, describeIssues(fields.error));
  const parsed = {
    ...stored,
    ...fields?.data,
    ...(spec && { spec: spec.data }),
    ...(status && { status: status.data }),
  };
  const object = kind.crd ? withOwnStatus(kind, parsed).object : parsed;
  parsedInputs.set(stored, { kind, object });
  return object;
}

function invalid(stored: Stored, problem: string): Error {
  return new Error(`${describeRef(refOf(stored))} is not valid: ${problem}`);
}

/** The reconciled object, without the parts that have problems. */
export function parsePrimary(
  { resource }: CatnapFunction,
  stored: Stored,
): { object: Stored; problems: Problems } {
  const fields = resource.fields?.safeParse(stored);
  const { object, unreadable } = withOwnStatus(
    resource,
    fields?.data ? { ...stored, ...fields.data } : stored,
  );
  const rounded = findRoundedInteger(stored.spec, "spec");
  const spec = resource.spec?.safeParse(stored.spec);
  const problem = rounded
    ? `${rounded}: integers above 2^53 cannot be read exactly`
    : spec?.error
      ? describeIssues(spec.error, "spec")
      : fields?.error
        ? describeIssues(fields.error)
        : undefined;
  const unconverted =
    stored.spec === undefined ? stored.metadata.annotations?.[CONVERSION_ERROR_ANNOTATION] : undefined;
  const unusable = unconverted ?? problem;
  return {
    object: rounded || spec ? { ...object, spec: rounded ? undefined : spec?.data } : object,
    problems: { spec: unusable ?? unsupportedIn(resource, stored), parses: !unusable, status: unreadable },
  };
}

/** A deep copy of plain data. It is several times faster than `structuredClone`, and a sweep makes thousands. */
export function copyOf<T>(value: T): T;
export function copyOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyOf);
  if (!isRecord(value) || Object.getPrototypeOf(value) !== Object.prototype) return value;
  const copy = { ...value };
  for (const key in copy) if (typeof copy[key] === "object") copy[key] = copyOf(copy[key]);
  return copy;
}

/**
 * A status that we write is parsed field by field: a pass that fails writes only its conditions, and
 * an older version may have written another shape. Fields that the schema lacks, such as `conditions`, stay.
 */
function withOwnStatus({ status: schema }: Kind, stored: Stored): { object: Stored; unreadable: string[] } {
  if (!schema || !isRecord(stored.status)) return { object: stored, unreadable: [] };
  const status = { ...stored.status };
  const unreadable: string[] = [];
  const whole = schema.safeParse(status);
  if (whole.success) Object.assign(status, whole.data);
  else if (!(schema instanceof z.ZodObject)) return { object: { ...stored, status: undefined }, unreadable };
  else {
    for (const [field, fieldSchema] of Object.entries<z.ZodType>(schema.shape)) {
      const { data, error } = fieldSchema.safeParse(status[field]);
      if (error && field in status) unreadable.push(field);
      status[field] = data;
    }
  }
  return { object: { ...stored, status }, unreadable };
}

/** The schema of a kind whose CRD we ship is all that we implement, but the cluster may have a later CRD. */
function unsupportedIn({ crd, spec }: Kind, stored: Stored): string | undefined {
  const fields = crd && spec ? ignoredFields(spec, stored.spec, "spec") : [];
  return fields.map((field) => `${field}: this function does not support that field`).join("; ") || undefined;
}
