import type { CatnapFunction, Kind } from "../../shared/api/index.ts";

/** Whether a word names a kind as it would for kubectl: by its kind, its plural or a short name, in any case. */
export function namesKind(word: string, { kind, plural, crd }: Kind): boolean {
  return [kind.toLowerCase(), plural, ...(crd?.shortNames ?? [])].includes(word.toLowerCase());
}

/** Every kind that the functions reconcile, own or read; the reconciled ones first. */
export function kindsOf(functions: readonly CatnapFunction[]): Kind[] {
  return [
    ...functions.map(({ resource }) => resource),
    ...functions.flatMap(({ owns, inputs }) => [...owns, ...inputs].map(({ kind }) => kind)),
  ];
}
