import { existsSync, readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { isOfKind } from "../../shared/api/index.ts";
import {
  canonicalJson,
  identityOf,
  type Manifest,
  messageOf,
  refOf,
  sha256,
} from "../../shared/kube/index.ts";
import type { Admin } from "../control-plane/index.ts";
import { applyWithNamespaces } from "../control-plane/index.ts";
import type { LoadedFunction } from "../project/index.ts";
import { FileError, type FileObject, readManifests, withoutSecretText } from "../yaml/index.ts";
import type { DevFolder } from "./folder.ts";

/** The files in the functions' example folders. Subfolders are for examples that `dev` should not apply. */
export function exampleFiles(loaded: readonly LoadedFunction[]): string[] {
  // Switching branches can remove a folder.
  const folders = loaded.flatMap(({ examples }) => (examples && existsSync(examples) ? examples : []));
  return [...new Set(folders)].flatMap((folder) =>
    readdirSync(folder)
      .filter((name) => /^[^.].*\.(ya?ml|json)$/i.test(name) && !/^kustomization\./.test(name))
      .sort()
      .map((name) => join(folder, name)),
  );
}

/** The examples, with inputs ahead of the objects that use them. */
export async function readExamples(loaded: readonly LoadedFunction[]): Promise<FileObject[]> {
  const files = exampleFiles(loaded).map((file) =>
    relative("", file).startsWith("..") ? file : relative("", file),
  );
  const found = files.length > 0 ? await readManifests(files) : [];
  const rank = ({ object }: FileObject): number =>
    object.kind === "Namespace" ? 0 : loaded.some(({ fn }) => isOfKind(fn.resource, object)) ? 2 : 1;
  return found.sort((a, b) => rank(a) - rank(b));
}

/**
 * The examples that are new or have changed. Applying the others again would undo the user's edits in the
 * cluster.
 */
export function notYetApplied(examples: readonly FileObject[], { state }: DevFolder): FileObject[] {
  return examples.filter(({ object }) => state.examples[identityOf(refOf(object))] !== hashOf(object));
}

/** Applies examples in order. With a folder, it records them there for {@link notYetApplied}. */
export async function applyExamples(
  admin: Admin,
  examples: readonly FileObject[],
  folder: DevFolder | undefined,
): Promise<void> {
  try {
    for (const example of examples) {
      const { object, placeOf } = example;
      await applyWithNamespaces(admin, [object]).catch((cause) => {
        const error = withoutSecretText(cause, example);
        throw error instanceof FileError ? error : new FileError(placeOf(), messageOf(error));
      });
      if (folder) folder.state.examples[identityOf(refOf(object))] = hashOf(object);
    }
  } finally {
    folder?.save();
  }
}

function hashOf(object: Manifest): string {
  return sha256(canonicalJson(object)).slice(0, 16);
}
