import * as z from "zod";
import { apiAudiences } from "./audiences.ts";
import type { ApiRequest, KubeClient } from "./client.ts";
import type { Api, Cluster, ListQuery, ObjectKey } from "./cluster.ts";
import { Discovery } from "./discovery.ts";
import { ApiError, TooLargeError } from "./errors.ts";
import { isRecord, sizeOf } from "./json.ts";
import { keyOf, type Manifest, type Stored, storedSchema } from "./object.ts";
import { isAddressable, pathOf } from "./paths.ts";
import { optionalText } from "./schema-parts.ts";
import { encodeFields, encodeQuery } from "./selectors.ts";

export interface LiveClusterOptions {
  fieldManager: string;
  /** Shared by clusters that use the same client. */
  discovery?: Discovery;
  /** Ends every call when it fires. */
  signal?: AbortSignal;
  /** The server checks and answers each write, and stores nothing. */
  dryRun?: boolean;
}

/** The API server pages by count, and an object may have over a megabyte. So a page that outgrows its bytes is asked for again, smaller. */
const PAGE = { objects: 500, bytes: 8 * 2 ** 20 };
const LIST_ATTEMPTS = 3;
const METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** No stored object has this version. An apply that carries it can create, and can never overwrite. */
const VERSION_OF_NOTHING = "1";

const pageSchema = z.object({
  metadata: z.object({ continue: optionalText }),
  items: z.custom<unknown[]>(Array.isArray).nullable(),
});

const knownAudiences = new WeakMap<KubeClient, string[]>();

/** A {@link Cluster} that is a real API server. */
export class LiveCluster implements Cluster {
  readonly discovery: Discovery;
  readonly #client: KubeClient;
  readonly #options: LiveClusterOptions;

  constructor(client: KubeClient, options: LiveClusterOptions) {
    this.#client = client;
    this.#options = options;
    this.discovery = options.discovery ?? new Discovery(client);
  }

  /** The same cluster, with calls that end when the signal fires. */
  until(signal: AbortSignal): LiveCluster {
    return new LiveCluster(this.#client, { ...this.#options, discovery: this.discovery, signal });
  }

  async serves(api: Api): Promise<boolean> {
    return (await this.discovery.find(api.apiVersion, api.kind)) !== undefined;
  }

  async get(api: Api, key: ObjectKey): Promise<Stored | undefined> {
    if (!isAddressable(key)) return undefined;
    try {
      return parse(
        api,
        await this.#request({ path: pathOf(api, key), action: `read ${api.kind} ${keyOf(key)}` }),
      );
    } catch (error) {
      if (error instanceof ApiError && error.objectMissing) return undefined;
      throw error;
    }
  }

  async lookUp(group: string, kind: string, place: ObjectKey): Promise<Stored | undefined> {
    for (const apiVersion of await this.discovery.versionsOf(group)) {
      const api = await this.discovery.find(apiVersion, kind);
      if (api) return this.get(api, place);
    }
    return undefined;
  }

  async list(api: Api, query: ListQuery): Promise<Stored[]> {
    return this.collect(api, query, (object) => object);
  }

  /** Lists in pages and keeps only what `keep` makes of each object, so that a long list fits in memory. */
  async collect<T>(api: Api, query: ListQuery, keep: (object: Stored) => T): Promise<T[]> {
    const labelSelector = encodeQuery(query.labels ?? {}, query.selector);
    if (labelSelector === undefined || !isAddressable(query)) return [];
    let fieldSelector = encodeFields(query.fields ?? {});
    let kept: T[] = [];
    let next: string | undefined;
    let limit = PAGE.objects;
    // In the loop itself, a page would stay in memory until the next had arrived.
    const readPage = async (): Promise<void> => {
      const { items, metadata } = pageSchema.parse(
        await this.#request({
          path: pathOf(api, query),
          query: { labelSelector, fieldSelector, limit: `${limit}`, continue: next },
          headers: query.metadataOnly ? { accept: METADATA_LIST } : {},
          action: `list ${api.plural}${query.namespace ? ` in ${query.namespace}` : ""}`,
          mostBytes: limit > 1 ? PAGE.bytes : undefined,
        }),
      );
      for (const item of items ?? []) {
        const object = parse(api, item);
        query.inspect?.(object);
        kept.push(keep(object));
      }
      next = metadata.continue;
      if (next && limit < PAGE.objects)
        limit = Math.min(Math.ceil((limit * PAGE.bytes) / 2 / sizeOf(items)), limit * 8, PAGE.objects);
    };
    for (let attempt = 1; ; ) {
      try {
        await readPage();
        if (!next) return kept;
      } catch (error) {
        const code = error instanceof ApiError && error.code;
        if (error instanceof TooLargeError) limit = Math.ceil(limit / 8);
        // The cluster's CRD does not make these fields selectable.
        else if (code === 400 && fieldSelector) fieldSelector = "";
        // The version that the pages came from has been compacted away.
        else if (code === 410 && attempt++ < LIST_ATTEMPTS) [kept, next] = [[], undefined];
        else throw error;
      }
    }
  }

  apply(api: Api, desired: Manifest, live: Stored | undefined): Promise<Stored> {
    // With only a resourceVersion, an apply would bring a deleted object back; the uid forbids that.
    const guard = {
      uid: live?.metadata.uid,
      resourceVersion: live?.metadata.resourceVersion ?? VERSION_OF_NOTHING,
    };
    return this.#write(api, {
      method: "PATCH",
      path: pathOf(api, desired.metadata),
      query: { force: "true" },
      headers: { "content-type": "application/apply-patch+yaml" },
      body: { ...desired, metadata: { ...desired.metadata, ...guard } },
      action: `apply ${api.kind} ${keyOf(desired.metadata)}`,
    });
  }

  create(api: Api, object: Manifest): Promise<Stored> {
    return this.#write(api, {
      method: "POST",
      path: pathOf(api, { namespace: object.metadata.namespace }),
      body: object,
      action: `create ${api.kind} ${keyOf(object.metadata)}`,
    });
  }

  patch(api: Api, live: Stored, patch: Record<string, unknown>): Promise<Stored> {
    const metadata = {
      ...(isRecord(patch.metadata) && patch.metadata),
      resourceVersion: live.metadata.resourceVersion,
    };
    return this.#write(api, {
      method: "PATCH",
      path: pathOf(api, live.metadata),
      headers: { "content-type": "application/merge-patch+json" },
      body: { ...patch, metadata },
      action: `update ${api.kind} ${keyOf(live.metadata)}`,
    });
  }

  async checkPatch(api: Api, live: Stored, patch: Record<string, unknown>): Promise<ApiError | undefined> {
    try {
      await new LiveCluster(this.#client, {
        ...this.#options,
        discovery: this.discovery,
        dryRun: true,
      }).patch(api, live, patch);
      return undefined;
    } catch (error) {
      if (error instanceof ApiError && [400, 403, 422].includes(error.code)) return error;
      throw error;
    }
  }

  replaceStatus(api: Api, live: Stored, status: Record<string, unknown>): Promise<Stored> {
    return this.#write(api, {
      method: "PATCH",
      path: `${pathOf(api, live.metadata)}/status`,
      // A field that the CRD silently dropped would be written again by every pass.
      query: { fieldValidation: "Strict" },
      headers: { "content-type": "application/json-patch+json" },
      body: [
        { op: "replace", path: "/metadata/resourceVersion", value: live.metadata.resourceVersion },
        { op: "add", path: "/status", value: status },
      ],
      action: `write the status of ${api.kind} ${keyOf(live.metadata)}`,
    });
  }

  /**
   * Has an object stored again, in its CRD's storage version. An empty patch of the status can change
   * nothing, and admission webhooks seldom see it. An object that is gone needs nothing.
   */
  async rewrite(api: Api, key: ObjectKey): Promise<void> {
    try {
      await this.#write(api, {
        method: "PATCH",
        path: `${pathOf(api, key)}/status`,
        headers: { "content-type": "application/merge-patch+json" },
        body: {},
        action: `store ${api.kind} ${keyOf(key)} again`,
      });
    } catch (error) {
      if (!(error instanceof ApiError && error.objectMissing)) throw error;
    }
  }

  async delete(api: Api, live: Stored): Promise<void> {
    const { uid, resourceVersion } = live.metadata;
    try {
      await this.#request({
        method: "DELETE",
        path: pathOf(api, live.metadata),
        body: {
          preconditions: { uid, resourceVersion },
          propagationPolicy: "Background",
          dryRun: this.#options.dryRun ? ["All"] : undefined,
        },
        action: `delete ${api.kind} ${keyOf(live.metadata)}`,
      });
    } catch (error) {
      if (!(error instanceof ApiError && error.objectMissing)) throw error;
    }
  }

  effect<T>(description: string, change: () => Promise<T>): Promise<T> {
    if (this.#options.dryRun) return Promise.reject(new Error(`a dry run cannot ${description}`));
    return change();
  }

  async audiences(): Promise<string[]> {
    const audiences = knownAudiences.get(this.#client) ?? (await apiAudiences(this.#client));
    knownAudiences.set(this.#client, audiences);
    return audiences;
  }

  async #write(api: Api, request: ApiRequest): Promise<Stored> {
    const { fieldManager, dryRun } = this.#options;
    // By default the server parses a body twice, for warnings that we never read. It accepts the same either way.
    const query = {
      fieldValidation: "Ignore",
      ...request.query,
      fieldManager,
      dryRun: dryRun ? "All" : undefined,
    };
    return parse(api, await this.#request({ ...request, query }));
  }

  async #request(request: ApiRequest): Promise<unknown> {
    try {
      return await this.#client.request({ ...request, signal: this.#options.signal });
    } catch (error) {
      if (error instanceof ApiError && error.code === 404 && !error.objectMissing) this.discovery.forget();
      throw error;
    }
  }
}

function parse({ apiVersion, kind }: Api, answer: unknown): Stored {
  // The items of a list come without their kind.
  const object = storedSchema.parse({ ...(isRecord(answer) && answer), apiVersion, kind });
  // kubectl copies a Secret's values into this annotation.
  if (kind === "Secret") delete object.metadata.annotations?.[LAST_APPLIED];
  return object;
}
