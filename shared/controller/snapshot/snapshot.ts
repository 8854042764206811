import type { CatnapFunction, Config } from "../../api/index.ts";
import {
  apiFor,
  FUNCTION_LABEL,
  inputEntries,
  isOfKind,
  listInEach,
  type OwnedEntry,
  ownedEntry,
} from "../../api/index.ts";
import type { Api, Cluster, LiveCluster, ObjectKey } from "../../kube/index.ts";
import { groupOf, type ObjectRef, refOf, type Stored, visit } from "../../kube/index.ts";
import { type Context, Interrupt, madeFor } from "../../reconcile/index.ts";
import { ReadCache } from "./read-cache.ts";
import { type Source, Store } from "./store.ts";

/** The most that a snapshot keeps, compressed. What does not fit is read again when it is needed. */
const BUDGET = 64 * 2 ** 20;
/** Of children, beside the list of the objects themselves. */
const LISTS_AT_ONCE = 2;

/**
 * A read-only cache of the cluster, filled by lists as it is asked. It grows stale, so it can only
 * prove that a pass has nothing to do: its first write ends that pass, and a real one reads again.
 */
export class Snapshot {
  /** The labelled children that have been listed, by the key of the object that they were made for. */
  readonly childrenByOwner = new Map<string, ObjectRef[]>();
  readonly #fn: CatnapFunction;
  readonly #config: Config;
  readonly #live: LiveCluster;
  /** Where to list children. */
  #namespaces: () => Promise<(string | undefined)[]> = async () => [];
  readonly #source: Source;
  /** With a selector, these are only a part of the kind, so they cannot show that an object is absent. */
  #selected: Store[] = [];
  readonly #children = new Map<OwnedEntry, Promise<Store[]>>();
  readonly #caches = new Map<string, ReadCache>();
  readonly #served = new Map<string, boolean>();

  constructor({ fn, config, cluster }: Context<LiveCluster>) {
    this.#fn = fn;
    this.#config = config;
    this.#live = cluster;
    this.#source = { cluster, bytesLeft: BUDGET };
  }

  /** Lists the objects that the function selects, and gives them by namespace. Call it first. `undefined` stands for all. */
  async load(
    api: Api,
    namespaces: (string | undefined)[],
    inspect?: (object: Stored) => void,
  ): Promise<Map<string | undefined, Store>> {
    const { selector } = this.#fn;
    const loading = listInEach(namespaces, (namespace) =>
      selector
        ? Store.load(this.#source, api, { namespace, selector, inspect }, { searchable: false })
        : this.#cacheOf(api).preload({ namespace, inspect }),
    );
    // A sole namespace is never left out, so its children need not wait.
    this.#namespaces = async () => (namespaces.length > 1 ? [...(await loading).keys()] : namespaces);
    const stores = await loading;
    this.#selected = [...stores.values()];
    return stores;
  }

  /** Lists every kind of child, and so completes `childrenByOwner`. `load` may still be under way. */
  async loadChildren(): Promise<void> {
    await visit(this.#fn.owns, LISTS_AT_ONCE, async (entry) => void (await this.#childrenOf(entry)));
  }

  /** A cluster for one pass. `onWrite` is told of a write even if the function swallows the interrupt. */
  readOnly(onWrite: () => void): Cluster {
    const write = async (): Promise<never> => {
      onWrite();
      throw new Interrupt("a snapshot cannot be written");
    };
    return {
      serves: (api) => this.#serves(api),
      audiences: () => this.#live.audiences(),
      lookUp: (...query) => this.#live.lookUp(...query),
      get: (api, place) => this.#get(api, place),
      list: (api, query) => this.#cacheOf(api).list(query),
      apply: write,
      create: write,
      patch: write,
      checkPatch: write,
      replaceStatus: write,
      delete: write,
      effect: write,
    };
  }

  /** Discovery's own answers expire, so a slow sweep would ask again and again. */
  async #serves(api: Api): Promise<boolean> {
    const name = `${api.apiVersion}/${api.kind}`;
    const served = this.#served.get(name) ?? (await this.#live.serves(api));
    this.#served.set(name, served);
    return served;
  }

  async #get(api: Api, place: ObjectKey): Promise<Stored | undefined> {
    const entry = ownedEntry(this.#fn, api);
    const selected = isOfKind(this.#fn.resource, api) ? this.#selected : [];
    const stores = [...selected, ...(entry ? await this.#childrenOf(entry) : [])];
    return (stores.find((store) => store.has(place)) ?? this.#cacheOf(api)).get(place);
  }

  #childrenOf(entry: OwnedEntry): Promise<Store[]> {
    const stores = this.#children.get(entry) ?? this.#listChildren(entry);
    this.#children.set(entry, stores);
    return stores;
  }

  async #listChildren({ kind, where }: OwnedEntry): Promise<Store[]> {
    const api = await apiFor(this.#fn, { serves: (each) => this.#serves(each) }, kind);
    if (!api) return [];
    const inspect = (child: Stored): void => {
      const owner = madeFor(this.#fn, child);
      if (owner === undefined) return;
      const siblings = this.childrenByOwner.get(owner) ?? [];
      siblings.push(refOf(child));
      this.childrenByOwner.set(owner, siblings);
    };
    const labels = { [FUNCTION_LABEL]: this.#fn.name };
    const namespaces =
      kind.scope === "Cluster" || where === "anywhere" ? [undefined] : await this.#namespaces();
    return Promise.all(
      namespaces.map((namespace) =>
        Store.load(this.#source, api, { namespace, labels, inspect }, { searchable: false }),
      ),
    );
  }

  #cacheOf(api: Api): ReadCache {
    const name = `${groupOf(api.apiVersion)}/${api.kind}`;
    const cache = this.#caches.get(name) ?? new ReadCache(this.#source, api, this.#listRights(api));
    this.#caches.set(name, cache);
    return cache;
  }

  #listRights(api: Api): { namespace: boolean; cluster: boolean } {
    const inputs = inputEntries(this.#fn, api);
    const owned = ownedEntry(this.#fn, api);
    // The function's own kind and autoscalers are not among its entries.
    const places =
      owned || inputs.length > 0
        ? [...inputs.filter(({ names }) => !names), ...(owned ? [owned] : [])].map(({ where }) => where)
        : ["same-namespace"];
    const everywhere =
      places.includes("anywhere") || (places.includes("same-namespace") && !this.#config.watchNamespaces);
    return { namespace: places.length > 0, cluster: everywhere };
  }
}
