/**
 * Converts an object between its kind's versions without losing data. An author's `up` and `down` may drop
 * fields, so each conversion is also run backward, and what does not return is kept in annotations. When the
 * object is converted back, perhaps after a client has edited it, those kept fields are restored.
 */
import { CONVERSION_ERROR_ANNOTATION, inVersion, isOfKind, type Kind } from "../api/index.ts";
import { valueAt, versionOf } from "../kube/index.ts";
import { copyOf } from "../reconcile/index.ts";
import { type Content, type Converter, converterOf, isValidPartial } from "./converter.ts";
import { changeAt, type Difference, differences, isSame } from "./differences.ts";
import { annotateIfRoom, type KeptFields, putKeptFields, takeKeptFields } from "./kept-fields.ts";
import { threeWayMerge } from "./three-way-merge.ts";

/** An object, or the part of one that server-side apply converts. */
interface Convertible extends Content {
  apiVersion: string;
  kind: string;
  metadata?: { annotations?: Record<string, string> | null };
}

const LONGEST_ERROR = 500;
/** Bounds the search for kept fields that conflict with an edit: its attempts, times the object's bytes. */
const MOST_WORK = 20_000_000;

/**
 * The object in another version, by way of the stored one. One object's error would fail a whole list, so if `up`
 * or `down` throws, the result has no spec: that is kept in annotations, beside one that holds the error. This
 * throws only for an unknown version, or where data would be lost.
 */
export function convert<T extends Convertible>(kind: Kind, object: T, apiVersion: string): T {
  const [stored] = kind.versions;
  const checkedVersionOf = (apiVersion: string): string => {
    const version = versionOf(apiVersion);
    const isKnown = version === stored || Object.hasOwn(kind.otherVersions ?? {}, version);
    if (isKnown && isOfKind(kind, { apiVersion, kind: object.kind })) return version;
    throw new Error(`${object.kind} in ${apiVersion} is not in the otherVersions of ${kind.kind}`);
  };
  const [from, to] = [checkedVersionOf(object.apiVersion), checkedVersionOf(apiVersion)];
  if (from === to) return object;
  const asStored = from === stored ? object : convertOneStep(kind, object, from, "up");
  const converted = to === stored ? asStored : convertOneStep(kind, asStored, to, "down");
  return { ...converted, apiVersion };
}

/** Converts `up` from a version to the stored one, or `down` from the stored one to that version. */
function convertOneStep<T extends Convertible>(
  kind: Kind,
  object: T,
  version: string,
  direction: "up" | "down",
): T {
  const forward = converterOf(kind, version, direction);
  const backward = converterOf(kind, version, direction === "up" ? "down" : "up");
  const { from, to } = forward;
  const input = { spec: object.spec, status: object.status };
  const annotations = { ...object.metadata?.annotations };
  const kept = takeKeptFields(annotations, to);
  // Fields that were kept for the object's present version are stale, and so is an earlier error.
  takeKeptFields(annotations, from);
  delete annotations[CONVERSION_ERROR_ANNOTATION];

  const { content: converted, failure } = forward.convert(input);
  const output = kept.fields.length > 0 ? withKeptFields(kind, kept, input, converted, backward) : converted;
  const lost = differences(backward.convert(output).content, input);
  const invalid = lost.length > 0 && !isValidPartial(inVersion(kind, from).spec, input.spec);
  const hadRoom =
    lost.length === 0 || putKeptFields(annotations, from, { fields: lost, invalid: invalid || undefined });

  // The result of `down` is only shown to a client. That of `up` may be stored, so it must lose nothing.
  if (direction === "up") {
    if (kept.tooLarge) throw tooLargeError(from, `write it as ${to}`);
    if (!hadRoom) throw tooLargeError(to, "remove it, or convert it in up");
    const dropsKeptSpec = converted.spec === undefined && kept.fields.some(isInSpec) && lost.some(isInSpec);
    if (failure && dropsKeptSpec) throw new Error(failure);
  }
  if (!hadRoom) putKeptFields(annotations, from, { fields: [], tooLarge: true });
  if (failure)
    annotateIfRoom(annotations, { [CONVERSION_ERROR_ANNOTATION]: failure.slice(0, LONGEST_ERROR) });
  const metadata = {
    ...object.metadata,
    annotations: Object.keys(annotations).length > 0 ? annotations : undefined,
  };
  return { ...object, ...output, metadata };
}

/**
 * Restores kept fields in `converted`, which is what `up` or `down` made of `input`. A client may have edited the
 * object since they were kept. Its edit wins over a kept field that it changed, and over one that conflicts with
 * it: one that would hide the edit when the client reads the object again, or would make the spec invalid.
 */
function withKeptFields(
  kind: Kind,
  { fields, invalid }: KeptFields,
  input: Content,
  converted: Content,
  backward: Converter,
): Content {
  const { spec: schema } = inVersion(kind, backward.from);
  const mustBeValid = !invalid && isValidPartial(schema, converted.spec);
  const readBack = (content: Content): Content => backward.convert(content).content;
  const withoutKept = readBack(converted);
  const hasNoConflict = (candidate: Content): boolean => {
    // Wherever kept fields change what the client reads, it must read what it sent.
    const showsEdits = differences(withoutKept, readBack(candidate)).every(({ path, to }) =>
      isSame(to, valueAt(input, ...path)),
    );
    return showsEdits && (!mustBeValid || isValidPartial(schema, candidate.spec));
  };

  let attemptsLeft = Math.ceil(MOST_WORK / JSON.stringify([input, fields]).length);
  // Tries the fields together, and after a conflict each half, until single fields conflict and are dropped.
  const restore = (content: Content, some: Difference[]): Content => {
    if (attemptsLeft-- <= 0) {
      // Only a result in the stored version must lose nothing.
      if (backward.from !== kind.versions[0]) return content;
      throw new Error(
        `this edit conflicts with too many fields that ${backward.to} lacks; make it in ${backward.from}`,
      );
    }
    const candidate = copyOf(content);
    for (const { path, from: afterRoundTrip, to: original } of some)
      changeAt(candidate, path, (edited) => copyOf(threeWayMerge(original, afterRoundTrip, edited)));
    if (hasNoConflict(candidate)) return candidate;
    const half = Math.floor(some.length / 2);
    return half === 0 ? content : restore(restore(content, some.slice(0, half)), some.slice(half));
  };
  return restore(converted, fields);
}

function isInSpec({ path }: Difference): boolean {
  return path[0] === "spec";
}

function tooLargeError(version: string, advice: string): Error {
  return new Error(`what ${version} has no place for is too large for an annotation; ${advice}`);
}
