import type { ApiError } from "./errors.ts";
import type { Manifest, ObjectRef, Stored } from "./object.ts";
import type { FieldQuery, LabelQuery, LabelSelector } from "./selectors.ts";

/** What it takes to address a kind. `apiVersion` is the version to use. */
export interface Api {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly scope: "Namespaced" | "Cluster";
}

export type ObjectKey = Pick<ObjectRef, "name" | "namespace">;

export interface ListQuery {
  /** All namespaces if absent. */
  namespace?: string;
  labels?: LabelQuery;
  /** Must hold as well. No pass can ask for one, so a snapshot's lists ignore it. */
  selector?: LabelSelector;
  /** Lets the cluster leave out objects whose fields differ. It may give them all the same. */
  fields?: FieldQuery;
  /** Lets the caller see objects as they arrive, and end a long list by throwing. The cluster need not call it. */
  inspect?(object: Stored): void;
  /** Lets the cluster leave out everything but `metadata`. */
  metadataOnly?: boolean;
}

/**
 * Everything that a pass does to a cluster. The API server is one implementation; a sweep's
 * snapshot, `render` and `diff` are others, so all of them run the same reconciler.
 *
 * Each write to an existing object takes the version that the caller read, and fails with a
 * 409 `ApiError` if the object has changed since.
 */
export interface Cluster {
  /** Whether this version of the kind is served. Throws if that cannot be found out. */
  serves(api: Api): Promise<boolean>;
  /** Undefined only if the cluster says that the object does not exist. */
  get(api: Api, place: ObjectKey): Promise<Stored | undefined>;
  /** As `get`, for a kind whose versions the caller does not know. Absent where nothing is stored. */
  lookUp?(group: string, kind: string, place: ObjectKey): Promise<Stored | undefined>;
  /** Every match, or an error; never a part. */
  list(api: Api, query: ListQuery): Promise<Stored[]>;
  /** Forced server-side apply over `live`. Without `live`, it fails with 409 if the object exists. */
  apply(api: Api, desired: Manifest, live: Stored | undefined): Promise<Stored>;
  create(api: Api, object: Manifest): Promise<Stored>;
  /** A JSON merge patch. */
  patch(api: Api, live: Stored, patch: Record<string, unknown>): Promise<Stored>;
  /** A dry run of `patch`: the refusal that validation or admission would give, if any. */
  checkPatch(api: Api, live: Stored, patch: Record<string, unknown>): Promise<ApiError | undefined>;
  replaceStatus(api: Api, live: Stored, status: Record<string, unknown>): Promise<Stored>;
  /** An object that is already gone counts as deleted. */
  delete(api: Api, live: Stored): Promise<void>;
  /** Makes a change in a system outside the cluster. A cluster that only previews throws instead. */
  effect<T>(description: string, change: () => Promise<T>): Promise<T>;
  /** The audiences that the API server accepts in tokens; empty if unknown. */
  audiences(): Promise<string[]>;
}
