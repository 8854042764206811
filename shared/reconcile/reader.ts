import type { Notice } from "../api/index.ts";
import {
  apiFor,
  DeclarationError,
  FUNCTION_LABEL,
  type InputEntry,
  inputEntries,
  isOfKind,
  isWatched,
  isWatchedNamespace,
  type Kind,
  listInEach,
  namespacesOf,
  ownedEntry,
  Secret,
  servedApi,
  WATCH_LABEL,
  watchesSecrets,
} from "../api/index.ts";
import type { Api, FieldQuery, LabelQuery, ObjectKey } from "../kube/index.ts";
import {
  describeRef,
  identityOf,
  type KubeObject,
  keyOf,
  type Live,
  matchesFields,
  refOf,
  type Stored,
} from "../kube/index.ts";
import type { Context } from "./context.ts";
import type { InputLimit } from "./input-limit.ts";
import { typed } from "./parse.ts";
import type { Redactor } from "./redactor.ts";

/** What one pass has read. Each object is read once, so its decisions and its guarded writes rest on one version. */
export class Reader {
  /** The pass depends on something whose change would send no event. */
  unwatched = false;
  /** Tells users which inputs to label. */
  readonly notices: Notice[] = [];
  readonly #context: Context;
  readonly home: string | undefined;
  readonly redactor: Redactor;
  readonly #objects = new Map<string, Promise<Stored | undefined>>();
  /** Weak, since a function may read one input many times, and the limit counts it once. */
  readonly #originals = new WeakMap<Live, Stored>();
  readonly #limit: InputLimit | undefined;

  /** `home` is the reconciled object's namespace. */
  constructor(context: Context, home: string | undefined, redactor: Redactor, limit?: InputLimit) {
    this.#limit = limit;
    this.#context = context;
    this.home = home;
    this.redactor = redactor;
  }

  async api(kind: Kind): Promise<Api | undefined> {
    const api = await apiFor(this.#context.fn, this.#context.cluster, kind);
    if (!api) this.#context.reads?.absent(kind);
    return api;
  }

  async serves(kind: Kind): Promise<boolean> {
    const api = await servedApi(this.#context.cluster, kind);
    if (!api) this.#context.reads?.absent(kind);
    return api !== undefined;
  }

  /** A read of a kind that is not served finds nothing, but a write cannot go on. */
  async apiToWrite(kind: Kind): Promise<Api> {
    const api = await this.api(kind);
    if (!api) throw new Error(`this cluster does not serve ${kind.kind} (${kind.apiVersion})`);
    return api;
  }

  read(api: Api, place: ObjectKey): Promise<Stored | undefined> {
    const identity = identityOf({
      apiVersion: api.apiVersion,
      kind: api.kind,
      name: place.name,
      namespace: place.namespace,
    });
    const known = this.#objects.get(identity);
    if (known) return known;
    const { cluster, reads } = this.#context;
    const get = (): Promise<Stored | undefined> => cluster.get(api, place);
    const reading = (reads?.get(api, place, get) ?? get()).then((object) => object && this.#learn(object));
    this.#objects.set(identity, reading);
    return reading;
  }

  /** Notes a write, so that later reads see it. */
  wrote(object: Stored, { deleted = false } = {}): void {
    this.#objects.set(identityOf(refOf(object)), Promise.resolve(deleted ? undefined : this.#learn(object)));
  }

  /** The function's copy of an object. */
  typed<T extends KubeObject>(kind: Kind<T>, stored: Stored, options?: { whole: boolean }): Live<T> {
    const copy = typed(kind, stored, options);
    this.#originals.set(copy, stored);
    return copy;
  }

  /** The object as it was read, whatever the function has done to its copy. */
  storedOf(copy: Live): Stored {
    return this.#originals.get(copy) ?? { ...copy };
  }

  async get<T extends KubeObject>(
    kind: Kind<T>,
    name: string,
    namespace = this.home,
  ): Promise<Live<T> | undefined> {
    const stored = await this.#find(kind, { name, namespace }, { contentMatters: true });
    return stored && this.typed(kind, stored, { whole: true });
  }

  async exists(kind: Kind, name: string, namespace = this.home): Promise<boolean> {
    return (await this.#find(kind, { name, namespace }, { contentMatters: false })) !== undefined;
  }

  async list<T extends KubeObject>(
    kind: Kind<T>,
    query: { namespace?: string; labels?: LabelQuery; fields?: FieldQuery } = {},
  ): Promise<Live<T>[]> {
    const { fn, config, cluster, reads } = this.#context;
    const { labels, fields = {} } = query;
    const asked = query.namespace ?? this.home;
    const namespace = kind.scope === "Cluster" || asked === "*" ? undefined : asked;
    const inputs = this.#declaredAs(kind, { namespace });
    const api = await this.api(kind);
    if (!api) return [];
    const anywhere = [...inputs, ownedEntry(fn, kind)].some((entry) => entry?.where === "anywhere");
    const namespaces = namespace
      ? [namespace]
      : namespacesOf(config, kind, anywhere ? "anywhere" : undefined);
    this.#track(inputs, namespace, undefined);
    const inspect = (object: Stored): void => {
      if (matchesFields(fields, object)) this.#limit?.count(object);
    };
    const lists = await listInEach(namespaces, (each) => {
      const narrowed = { namespace: each, labels, fields, inspect };
      const list = async (): Promise<Stored[]> => {
        const found = await cluster.list(api, narrowed);
        found.forEach(inspect);
        return found.filter((object) => matchesFields(fields, object));
      };
      return reads?.list(api, narrowed, list) ?? list();
    });
    return [...lists.values()]
      .flat()
      .sort((a, b) => (keyOf(a.metadata) < keyOf(b.metadata) ? -1 : 1))
      .map((object) => this.typed(kind, this.#learn(object)));
  }

  async #find(
    kind: Kind,
    { name, namespace }: ObjectKey,
    { contentMatters }: { contentMatters: boolean },
  ): Promise<Stored | undefined> {
    const place = kind.scope === "Cluster" ? { name } : { name, namespace };
    if (kind.scope === "Namespaced" && !namespace)
      throw new DeclarationError(`give the namespace of ${kind.kind} ${name} when you read it`);
    const inputs = this.#declaredAs(kind, place);
    const api = await this.api(kind);
    if (!api) return undefined;
    const read = async (): Promise<Stored | undefined> => {
      const stored = await this.read(api, place);
      if (contentMatters || !stored) this.#track(inputs, place.namespace, stored);
      return stored;
    };
    return this.#limit && inputs.length > 0 ? this.#limit.read(read) : read();
  }

  #learn(object: Stored): Stored {
    this.redactor.learn(object);
    return object;
  }

  /** The inputs that cover a read. One that nothing covers would work here and be forbidden in a cluster, so it throws. */
  #declaredAs(kind: Kind, { name, namespace }: Partial<ObjectKey>): InputEntry[] {
    const { fn, config } = this.#context;
    const reaches = ({ where }: Pick<InputEntry, "where">): boolean =>
      kind.scope === "Cluster" ||
      where === "anywhere" ||
      (where === "own-namespace" ? namespace === config.namespace : !this.home || namespace === this.home);
    const owned = ownedEntry(fn, kind);
    const declared = inputEntries(fn, kind);
    const inputs = declared.filter(
      (input) => reaches(input) && (!input.names || input.names.includes(name ?? "")),
    );
    if (inputs.length > 0 || (owned && reaches(owned)) || isOfKind(fn.resource, kind)) return inputs;
    throw new DeclarationError(
      owned || declared.length > 0
        ? `function "${fn.name}" reads ${kind.kind} ${name ?? "objects"} in ${namespace ?? "all namespaces"}; widen the "where" or "names" of that kind in its declaration`
        : `function "${fn.name}" reads a ${kind.kind}; add that kind to "reads" in its declaration`,
    );
  }

  /** Notes a read of an input whose change would send no event, and says how to have it watched. */
  #track(inputs: InputEntry[], namespace: string | undefined, object: Stored | undefined): void {
    const { fn, config } = this.#context;
    const [first] = inputs;
    const labels = object?.metadata.labels;
    const asChild = fn.owns.filter(({ kind }) => first && isOfKind(kind, first.kind));
    if (!first || isWatched(this.#context, [...inputs, ...asChild], { namespace, labels })) return;

    this.unwatched = true;
    const ours = labels?.[FUNCTION_LABEL] === fn.name;
    if (!object || ours || inputs.every(({ watch }) => watch !== "labelled")) return;
    if (!isWatchedNamespace(config, namespace)) return;
    const labelled = config.inputs === "all" || labels?.[WATCH_LABEL] === "true";
    const steps = [
      ...(isOfKind(Secret, first.kind) && !watchesSecrets(this.#context)
        ? ["install with --watch-secrets"]
        : []),
      ...(labelled ? [] : [`label it ${WATCH_LABEL}=true`]),
    ];
    if (steps.length === 0) return;
    const message = `A change to ${describeRef(refOf(object))} is seen only at the next sweep. To act on it at once, ${steps.join(" and ")}.`;
    this.notices.push({ reason: "InputNotWatched", message, once: true });
  }
}
