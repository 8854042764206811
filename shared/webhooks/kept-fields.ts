/** The annotations in which a converted object keeps the fields that only another of its versions has. */
import { deflateRawSync, inflateRawSync } from "node:zlib";
import * as z from "zod";
import { canonicalJson, isRecord, onDemand, sha256 } from "../kube/index.ts";
import type { Difference } from "./differences.ts";
import { parseExactly, restoreIntegers } from "./exact-json.ts";

/** What an object would lose when it is converted back to the version that it came from. */
export interface KeptFields {
  /** In each, `from` is what converting back gives at that path, and `to` is what the object had there. */
  fields: Difference[];
  /** The spec was invalid in that version already, so the fields are restored even if they make it so again. */
  invalid?: boolean;
  /** The annotations had no room, so `fields` is empty. */
  tooLarge?: boolean;
}

type Annotations = Record<string, string>;

/** The API server's limit for all annotations of one object. It fails a conversion that exceeds this. */
const MOST_BYTES = 256 * 1024;
/** More fields than this share one annotation. */
const MOST_SEPARATE = 64;
const COMPRESS_ABOVE = 4 * 1024;
/** Twice what a request to the API server may hold, since a list is kept both as `from` and as `to`. */
const MOST_INFLATED = 6 * 1024 * 1024;

const keptSchema = onDemand(() =>
  z.object({
    version: z.literal(1),
    fields: z.array(
      z.object({
        path: z.array(z.string()).refine(([part]) => part === "spec" || part === "status"),
        from: z.unknown().optional(),
        to: z.unknown().optional(),
      }),
    ),
    invalid: z.boolean().optional(),
    tooLarge: z.boolean().optional(),
  }),
);

/** Removes the annotations that keep a version's fields, and returns what they held. */
export function takeKeptFields(annotations: Annotations, version: string): KeptFields {
  let room = MOST_INFLATED;
  const inflate = (text: string): string => {
    const bytes = inflateRawSync(Buffer.from(text, "base64"), { maxOutputLength: room });
    room -= bytes.length;
    return bytes.toString();
  };
  const parts = Object.keys(annotations)
    .filter((key) => `${key}.`.startsWith(`${annotationKeyOf(version)}.`))
    .sort()
    .flatMap((key) => {
      const part = decode(annotations[key] ?? "", inflate);
      delete annotations[key];
      return part ?? [];
    });
  return {
    fields: parts.flatMap(({ fields }) => fields),
    invalid: parts.some(({ invalid }) => invalid),
    tooLarge: parts.some(({ tooLarge }) => tooLarge),
  };
}

/**
 * Adds the annotations that keep a version's fields. False if there was no room. While the fields are few, each
 * gets its own annotation, so that server-side apply can drop one: its annotation must go too, or it would return.
 */
export function putKeptFields(annotations: Annotations, version: string, kept: KeptFields): boolean {
  const key = annotationKeyOf(version);
  const leaves = kept.fields.flatMap(leavesOf);
  if (!kept.tooLarge && leaves.length <= MOST_SEPARATE) {
    const separate = leaves.map(({ path, field }) => [
      `${key}.${sha256(JSON.stringify(path)).slice(0, 12)}`,
      encode({ ...kept, fields: [field] }),
    ]);
    if (annotateIfRoom(annotations, Object.fromEntries(separate))) return true;
  }
  return annotateIfRoom(annotations, { [key]: encode(kept) });
}

/** Adds all of the annotations, or none if they would exceed the limit. True if it added them. */
export function annotateIfRoom(annotations: Annotations, more: Annotations): boolean {
  const texts = Object.entries({ ...annotations, ...more }).flat();
  const hasRoom = texts.reduce((bytes, text) => bytes + Buffer.byteLength(text), 0) <= MOST_BYTES;
  if (hasRoom) Object.assign(annotations, more);
  return hasRoom;
}

function annotationKeyOf(version: string): string {
  return `catnap.dev/kept.${version}`;
}

/** Splits an object that was lost whole into one field for each innermost member. `path` leads to that member. */
function leavesOf(field: Difference): { path: string[]; field: Difference }[] {
  const members = field.from === undefined && isRecord(field.to) ? Object.entries(field.to) : [];
  if (members.length === 0) return [{ path: field.path, field }];
  return members.flatMap(([key, member]) =>
    leavesOf({ path: [...field.path, key], to: member }).map((leaf) => ({
      path: leaf.path,
      field: { ...field, to: { [key]: leaf.field.to } },
    })),
  );
}

/** JSON, or when that is long, its deflated bytes in base64. Equal data gives equal text. */
function encode(kept: KeptFields): string {
  const json = restoreIntegers(canonicalJson({ version: 1, ...kept }));
  return json.length > COMPRESS_ABOVE ? deflateRawSync(json).toString("base64") : json;
}

/** Anyone who may edit the object can write anything here, so a text that cannot be read counts as none. */
function decode(text: string, inflate: (text: string) => string): KeptFields | undefined {
  try {
    return keptSchema().parse(parseExactly(text.startsWith("{") ? text : inflate(text)));
  } catch {
    return undefined;
  }
}
