import type { CatnapFunction } from "../../shared/api/index.ts";
import { isObjectName } from "../../shared/kube/index.ts";
import { loadFunctions, modulesOf, namesKind } from "../project/index.ts";
import { UsageError } from "../terminal/index.ts";

/** A function, and the names of the objects to show. No name means all. */
export interface Target {
  fn: CatnapFunction;
  names: string[];
}

/**
 * Reads arguments as kubectl does: `TYPE`, `TYPE NAME…` or `TYPE/NAME`, where a TYPE is a function or
 * its kind. A word that could be either a function or a name is a function.
 */
export async function targetsOf(args: readonly string[]): Promise<Target[]> {
  if (args.length === 0) return (await loadFunctions([])).map(({ fn }) => ({ fn, names: [] }));
  const groups: { sources: string[]; names: string[] }[] = [];
  for (const [index, argument] of args.entries()) {
    const last = groups.at(-1);
    const sources = argument === args[index - 1] ? [] : await sourcesOf(argument, { byKind: !last });
    const [, type = "", name = ""] = /^(.+)\/([^/]+)$/.exec(argument) ?? [];
    if (sources.length > 0) groups.push({ sources, names: [] });
    else if (last && isObjectName(argument)) last.names.push(argument);
    else {
      const typed = type ? await sourcesOf(type, { byKind: true }) : [];
      // Loading what is neither throws an error that says what is wrong with it.
      groups.push(typed.length > 0 ? { sources: typed, names: [name] } : { sources: [argument], names: [] });
    }
  }
  return (await loadFunctions(groups.flatMap(({ sources }) => sources))).map(({ fn, source }) => {
    const own = groups.filter(({ sources }) => sources.includes(source));
    return {
      fn,
      names: own.some(({ names }) => names.length === 0) ? [] : own.flatMap(({ names }) => names),
    };
  });
}

/** The modules of the functions that a TYPE stands for; none if it is not a TYPE. */
async function sourcesOf(type: string, { byKind }: { byKind: boolean }): Promise<string[]> {
  try {
    return modulesOf(type);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
  }
  if (!byKind) return [];
  return (await loadFunctions([]))
    .filter(({ fn }) => namesKind(type, fn.resource))
    .map(({ source }) => source);
}
