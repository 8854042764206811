import { isOfKind, Namespace } from "../../../shared/api/index.ts";
import {
  describeRef,
  identityOf,
  type KubeObject,
  type Live,
  patchBetween,
  pathOf,
  refOf,
  sameJson,
  storedSchema,
  valueAt,
} from "../../../shared/kube/index.ts";
import { ignoreMissing } from "../../control-plane/index.ts";
import type { Step } from "./faults.ts";
import type { Fixture } from "./fixture.ts";
import type { Cache } from "./informer.ts";
import { runOf } from "./namespaces.ts";

/** Plays the user in one run: applies and deletes the scenario's objects. */
export class User {
  readonly #fixture: Fixture;
  readonly #namespace: string;
  readonly #cache: Cache;
  readonly #applied = new Map<string, { object: KubeObject; uid: string }>();
  /** The last of the function's objects to be edited. */
  #edited: string | undefined;

  /** `namespace` is the run's own, or starts with its name. */
  constructor(fixture: Fixture, cache: Cache, namespace: string) {
    this.#fixture = fixture;
    this.#namespace = namespace;
    this.#cache = cache;
  }

  has(object: KubeObject): boolean {
    return this.#applied.has(identityOf(refOf(object)));
  }

  /** Applies what is new or different, deletes what is left out, and gives all of those. */
  async make({ spec, deletes }: Step): Promise<KubeObject[]> {
    const { fn, scenario } = this.#fixture;
    const wanted = new Map<string, KubeObject>();
    for (const given of scenario.objects(spec, this.#namespace)) {
      if (!given || (deletes && isOfKind(fn.resource, given))) continue;
      const object = await this.#place(given);
      wanted.set(identityOf(refOf(object)), object);
    }
    const touched: KubeObject[] = [];
    for (const [identity, object] of wanted) {
      const before = this.#applied.get(identity)?.object;
      if (sameJson(object, before)) continue;
      await this.#apply(object, before);
      touched.push(object);
      if (isOfKind(fn.resource, object)) this.#edited = identity;
    }
    for (const [identity, { object }] of this.#applied) {
      if (wanted.has(identity)) continue;
      if (isOfKind(Namespace, object)) {
        if (isOfKind(fn.resource, object)) await this.#unlabel(object);
        continue;
      }
      this.#applied.delete(identity);
      await this.#delete(object);
      touched.push(object);
    }
    return touched;
  }

  /**
   * Deletes one of the function's objects and applies it again. If a finalizer holds it, `reapply` finishes
   * that later, unless the deletion is `forced`. True if that removed a finalizer.
   */
  async recreate(forced: boolean): Promise<boolean> {
    const own = [...this.#applied.values()].find(({ object }) => isOfKind(this.#fixture.fn.resource, object));
    const object = (this.#applied.get(this.#edited ?? "") ?? own)?.object;
    if (!object) return false;
    if (isOfKind(Namespace, object)) {
      await this.#apply(object, await this.#unlabel(object));
      return false;
    }
    const held = await this.#delete(object, { forced });
    await this.#apply(object);
    return forced && held;
  }

  /** Creates again what was being deleted when it was applied, and is gone now. True if there was any. */
  async reapply(): Promise<boolean> {
    const missing = [...this.#applied.values()].filter(
      ({ object, uid }) => isOfKind(this.#fixture.fn.resource, object) && this.#cache.gone.has(uid),
    );
    for (const { object } of missing) await this.#apply(object);
    return missing.length > 0;
  }

  /** Notes that someone else has created one of the user's objects again. */
  replaced(live: Live): void {
    const known = this.#applied.get(identityOf(refOf(live)));
    if (known) known.uid = live.metadata.uid;
  }

  /** Deletes all that the run has left, so that later lists stay short. */
  async cleanUp(): Promise<void> {
    const left = this.#cache
      .all()
      .filter((object) => !isOfKind(Namespace, object) && !object.metadata.ownerReferences?.length);
    const { finalizer } = this.#fixture.fn;
    await Promise.all(
      left.map((object) => this.#delete(object, { forced: object.metadata.finalizers?.includes(finalizer) })),
    );
  }

  async #place(given: KubeObject): Promise<KubeObject> {
    const { scope } = await this.#fixture.cluster.apiOf(given);
    const namespace = scope === "Namespaced" ? (given.metadata.namespace ?? this.#namespace) : undefined;
    const object = { ...given, metadata: { ...given.metadata, namespace } };
    if (runOf(object.metadata) === runOf({ name: this.#namespace })) return object;
    throw new Error(
      `runs would share ${describeRef(refOf(object))}; put the run's namespace in its name, or apply it once before the check`,
    );
  }

  /** An edit is a merge patch, since a server-side apply cannot empty a custom resource's map. */
  async #apply(object: KubeObject, before?: KubeObject): Promise<void> {
    const { cluster } = this.#fixture;
    const edit = async (): Promise<unknown> =>
      cluster.request({
        method: "PATCH",
        path: pathOf(await cluster.apiOf(object), object.metadata),
        query: { fieldValidation: "Strict" },
        headers: { "content-type": "application/merge-patch+json" },
        body: patchBetween({ ...before }, { ...object }),
      });
    const live = storedSchema.parse(
      (before && (await edit().catch(ignoreMissing))) ?? (await cluster.apply(object)),
    );
    this.#applied.set(identityOf(refOf(object)), { object, uid: live.metadata.uid });
    this.#cache.expect(live);
  }

  /** Deleting a namespace takes ten seconds, so one that the function selects loses its labels instead. */
  async #unlabel(namespace: KubeObject): Promise<KubeObject> {
    const bare = { ...namespace, metadata: { ...namespace.metadata, labels: {} } };
    await this.#apply(bare, namespace);
    return bare;
  }

  /** True if a finalizer held it. Only the answer can tell, since a pass may have added one a moment ago. */
  async #delete(object: KubeObject, { forced = false } = {}): Promise<boolean> {
    const { cluster } = this.#fixture;
    const path = pathOf(await cluster.apiOf(object), object.metadata);
    const query = { propagationPolicy: "Background" };
    const answer = await cluster.request({ method: "DELETE", path, query }).catch(ignoreMissing);
    this.#cache.expect(answer, { deletion: true });
    if (forced)
      this.#cache.expect(
        await cluster.patch(object, { metadata: { finalizers: null } }).catch(ignoreMissing),
      );
    return valueAt(answer, "metadata", "finalizers") !== undefined;
  }
}
