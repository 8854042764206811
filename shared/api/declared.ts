import type { Api, Cluster, ObjectRef } from "../kube/index.ts";
import { ApiError } from "../kube/index.ts";
import type { Config } from "./config.ts";
import type { CatnapFunction, Where } from "./declaration.ts";
import { apisOf, isOfKind, type Kind } from "./kind.ts";
import { needsConversion } from "./versions.ts";

export type OwnedEntry = CatnapFunction["owns"][number];
export type InputEntry = CatnapFunction["inputs"][number];

type KindName = Pick<ObjectRef, "apiVersion" | "kind">;

export function ownedEntry(fn: CatnapFunction, name: KindName): OwnedEntry | undefined {
  return fn.owns.find(({ kind }) => isOfKind(kind, name));
}

export function inputEntries(fn: CatnapFunction, name: KindName): InputEntry[] {
  return fn.inputs.filter(({ kind }) => isOfKind(kind, name));
}

/** The version of a kind to use; undefined if it is not served. Discovery is asked only where the declaration leaves a doubt. */
export async function apiFor(
  fn: CatnapFunction,
  cluster: Pick<Cluster, "serves">,
  kind: Kind,
): Promise<Api | undefined> {
  const certain =
    kind.versions.length === 1 &&
    ![...fn.owns, ...fn.inputs].some((entry) => entry.optional && isOfKind(entry.kind, kind));
  return certain ? kind : servedApi(cluster, kind);
}

export async function servedApi(cluster: Pick<Cluster, "serves">, kind: Kind): Promise<Api | undefined> {
  for (const api of apisOf(kind)) if (await cluster.serves(api)) return api;
  return undefined;
}

/** Whether an object in this namespace is the function's to reconcile. */
export function inScope({ watchNamespaces }: Config, namespace: string | undefined): boolean {
  return !namespace || !watchNamespaces || watchNamespaces.includes(namespace);
}

/**
 * Whether a function migrates its kind's stored objects. That takes a list of them all, which one that is
 * kept to some namespaces may have only if it converts them, and so sees them all anyway.
 */
export function migratesStorage(
  { resource }: CatnapFunction,
  { watchNamespaces }: { watchNamespaces?: readonly string[] },
): boolean {
  if (!resource.crd || Object.keys(resource.otherVersions ?? {}).length === 0) return false;
  return !watchNamespaces || resource.scope === "Cluster" || needsConversion(resource);
}

/** The namespaces that together hold every object of a kind that the function can see; `undefined` stands for all. */
export function namespacesOf(
  config: Config,
  kind: Api,
  where: Where = "same-namespace",
): (string | undefined)[] {
  if (kind.scope === "Cluster" || where === "anywhere") return [undefined];
  return where === "own-namespace" ? [config.namespace] : (config.watchNamespaces ?? [undefined]);
}

/**
 * Lists in each namespace, side by side. One that was deleted took our Role with it, and must stop
 * no other, so those that are forbidden are left out, unless all are.
 */
export async function listInEach<T>(
  namespaces: readonly (string | undefined)[],
  list: (namespace: string | undefined) => Promise<T>,
): Promise<Map<string | undefined, T>> {
  const lists = new Map<string | undefined, T>();
  let forbidden = 0;
  await Promise.all(
    namespaces.map(async (namespace) => {
      try {
        lists.set(namespace, await list(namespace));
      } catch (error) {
        if (!(error instanceof ApiError && error.code === 403) || ++forbidden === namespaces.length)
          throw error;
      }
    }),
  );
  return lists;
}
