import { CONVERSION_ERROR_ANNOTATION, type Kind, webhooksOf } from "../../shared/api/index.ts";
import {
  describeRef,
  identityOf,
  type Manifest,
  messageOf,
  refOf,
  versionOf,
} from "../../shared/kube/index.ts";
import { admit, convert } from "../../shared/webhooks/index.ts";
import { oneLine } from "../terminal/index.ts";
import { FileError } from "../yaml/index.ts";
import type { KnownObject, Primary } from "./inputs.ts";
import { contextOf, type Preview } from "./passes.ts";

/** What hooks are told, since no API server has said who is writing. */
const USER = { username: "catnap:preview", groups: [] };

/** Takes objects from files through conversion, `mutate` and `validate`, as an API server would on a write. */
export class Webhooks {
  /** The hooks' warnings, each with its object's place. */
  readonly warnings = new Set<string>();
  readonly #preview: Preview;
  readonly #hooked = new Map<string, Primary["fn"][]>();

  constructor(primaries: readonly Primary[], preview: Preview) {
    this.#preview = preview;
    for (const { fn, object } of primaries.filter(({ fn }) => webhooksOf(fn).length > 0)) {
      const identity = identityOf(refOf(object));
      this.#hooked.set(identity, [...(this.#hooked.get(identity) ?? []), fn]);
    }
  }

  /** The object to store. `getOld` gives the one that it replaces. Throws a `FileError` if it is refused. */
  async admit(known: KnownObject, getOld?: () => Promise<Manifest | undefined>): Promise<Manifest> {
    const { kind, object: given, placeOf } = known;
    const functions = this.#hooked.get(identityOf(refOf(given))) ?? [];
    const converts = needsConverting(kind, given.apiVersion);
    if (functions.length === 0 && !converts) return given;
    const name = describeRef(refOf(given));
    const { secrets } = this.#preview;
    const refusal = (why: string): FileError =>
      new FileError(placeOf(), oneLine(secrets.hideIn(`${name} is refused: ${why}`)));

    const old = await getOld?.();
    let object: Manifest;
    try {
      // The old object's annotations hold the fields that the file's version lacks.
      object = withMetadataOf(old && converts ? convert(kind, old, given.apiVersion) : old, given);
      if (converts) object = convert(kind, object, kind.apiVersion);
    } catch (error) {
      throw refusal(messageOf(error));
    }
    const failure = converts && object.metadata.annotations?.[CONVERSION_ERROR_ANNOTATION];
    if (failure) throw refusal(failure);

    for (const hook of ["mutate", "validate"] as const) {
      for (const fn of functions) {
        const verdict = await admit(contextOf(fn, this.#preview), hook, {
          object,
          old,
          user: USER,
          dryRun: true,
        });
        for (const warning of verdict.warnings)
          this.warnings.add(oneLine(secrets.hideIn(`${placeOf()}: ${name}: ${warning}`)));
        if (verdict.reasons.length > 0) throw refusal(verdict.reasons.join("; "));
        ({ object } = verdict);
      }
    }
    return object;
  }
}

/** Whether an object of this version must go through `up` before a function can read it. */
export function needsConverting({ versions, otherVersions = {} }: Kind, apiVersion: string): boolean {
  const version = versionOf(apiVersion);
  return !versions.includes(version) && Object.hasOwn(otherVersions, version);
}

/** Applying a file leaves the metadata that the file does not mention. */
function withMetadataOf(old: Manifest | undefined, object: Manifest): Manifest {
  if (!old) return object;
  const [labels, annotations] = (["labels", "annotations"] as const).map((map) => ({
    ...old.metadata[map],
    ...object.metadata[map],
  }));
  return { ...object, metadata: { ...old.metadata, labels, annotations } };
}
