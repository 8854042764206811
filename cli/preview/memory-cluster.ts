import { CHILDREN_ANNOTATION } from "../../shared/api/index.ts";
import type { Api, Cluster, ListQuery, ObjectKey } from "../../shared/kube/index.ts";
import {
  ApiError,
  describeRef,
  groupOf,
  type Manifest,
  matchesQuery,
  matchesSelector,
  mergePatch,
  type ObjectRef,
  refOf,
  type Stored,
  storedSchema,
  valueAt,
} from "../../shared/kube/index.ts";
import { Interrupt } from "../../shared/reconcile/index.ts";
import type { ObjectStore } from "./object-store.ts";
import { withReadyStatus } from "./ready-status.ts";

/** Ends a pass where it would change something outside the cluster. The message completes "would …". */
export class OutsideEffect extends Interrupt {}

/** A cluster that is only an {@link ObjectStore}. It adds no defaults, and validates nothing. */
export class MemoryCluster implements Cluster {
  protected readonly store: ObjectStore;
  protected readonly fieldManager: string;
  readonly #absentGroups: readonly string[];

  constructor(store: ObjectStore, fieldManager: string, absentGroups: readonly string[] = []) {
    this.store = store;
    this.fieldManager = fieldManager;
    this.#absentGroups = absentGroups;
  }

  async serves({ apiVersion }: Api): Promise<boolean> {
    return !this.#absentGroups.includes(groupOf(apiVersion));
  }

  async get(api: Api, key: ObjectKey): Promise<Stored | undefined> {
    const object = this.store.get(refAt(api, key));
    return object && inVersion(api, object);
  }

  async list(api: Api, { namespace, labels = {}, selector = {} }: ListQuery): Promise<Stored[]> {
    return this.store
      .all()
      .filter(({ apiVersion, kind }) => kind === api.kind && groupOf(apiVersion) === groupOf(api.apiVersion))
      .filter(({ metadata }) => !namespace || api.scope === "Cluster" || metadata.namespace === namespace)
      .filter(
        ({ metadata }) => matchesQuery(labels, metadata.labels) && matchesSelector(selector, metadata.labels),
      )
      .map((object) => inVersion(api, object));
  }

  async apply(api: Api, desired: Manifest, live: Stored | undefined): Promise<Stored> {
    const before = live ? this.store.get(refOf(live)) : this.#requireAbsent(desired);
    const ours = {
      manager: this.fieldManager,
      operation: "Apply",
      apiVersion: api.apiVersion,
      // In managedFields, a field without members covers everything beneath it.
      fieldsV1: Object.fromEntries(Object.keys(desired).map((field) => [`f:${field}`, {}])),
    };
    const metadata = { ...desired.metadata, managedFields: [ours] };
    return this.store.write(withReadyStatus({ status: before?.status, ...desired, metadata }), before);
  }

  async create(_: Api, object: Manifest): Promise<Stored> {
    if (isEvent(object)) return storedSchema.parse(mergePatch(object, { metadata: { name: "", uid: "" } }));
    return this.store.write(withReadyStatus(object), this.#requireAbsent(object));
  }

  async patch(api: Api, live: Stored, patch: Record<string, unknown>): Promise<Stored> {
    const before = await this.get(api, live.metadata);
    const after = storedSchema.parse(mergePatch(before, patch));
    // Of two functions that reconcile one object, the second must see who wrote the inventory.
    if (valueAt(patch, "metadata", "annotations", CHILDREN_ANNOTATION)) {
      const fieldsV1 = { "f:metadata": { "f:annotations": { [`f:${CHILDREN_ANNOTATION}`]: {} } } };
      const entry = { manager: this.fieldManager, operation: "Update", fieldsV1 };
      after.metadata.managedFields = [...(after.metadata.managedFields ?? []), entry];
    }
    return this.store.write(after, before);
  }

  async checkPatch(_api: Api, _live: Stored, _patch: Record<string, unknown>): Promise<ApiError | undefined> {
    return undefined;
  }

  async replaceStatus(_: Api, live: Stored, status: Record<string, unknown>): Promise<Stored> {
    return this.store.put({ ...live, status });
  }

  async delete(api: Api, live: Stored): Promise<void> {
    const before = await this.get(api, live.metadata);
    if (before) this.store.delete(before);
  }

  effect<T>(description: string): Promise<T> {
    return Promise.reject(new OutsideEffect(description));
  }

  async audiences(): Promise<string[]> {
    return [];
  }

  #requireAbsent(object: Manifest): undefined {
    if (!this.store.get(refOf(object))) return undefined;
    const answer = JSON.stringify({ reason: "AlreadyExists", message: "it already exists" });
    throw new ApiError(`create ${describeRef(refOf(object))}`, 409, answer);
  }
}

export function refAt({ apiVersion, kind, scope }: Api, { name, namespace }: ObjectKey): ObjectRef {
  return { apiVersion, kind, name, namespace: scope === "Cluster" ? undefined : namespace };
}

/** Kubernetes Events are not children, so a preview neither stores nor shows them. */
export function isEvent({ apiVersion, kind }: Manifest): boolean {
  return apiVersion === "v1" && kind === "Event";
}

function inVersion({ apiVersion }: Api, object: Stored): Stored {
  return { ...structuredClone(object), apiVersion };
}
