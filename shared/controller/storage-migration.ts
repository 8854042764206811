import * as z from "zod";
import {
  CONVERSION_ERROR_ANNOTATION,
  CustomResourceDefinition,
  crdNameOf,
  inScope,
  migratesStorage,
  PART_OF,
} from "../api/index.ts";
import {
  isConflict,
  keyOf,
  type LiveCluster,
  matchesSelector,
  messageOf,
  onDemand,
  parseKey,
  type Stored,
  valueAt,
  visit,
  withTimeout,
} from "../kube/index.ts";
import type { ControllerOptions } from "./controller.ts";
import type { Logger } from "./request.ts";

/**
 * Seconds after a change of the CRD in which an object can still be stored in the old version: each API
 * server hears of the change late, and a write that began before then may take a minute.
 */
const SETTLING = 65;
/** Seconds. A failure is retried after as long as the change is old, up to this; after that, at each sweep. */
const LONGEST_BACKOFF = 900;
const WORKERS = 8;

const crdSchema = onDemand(() =>
  z.object({
    spec: z.object({ versions: z.array(z.object({ name: z.string(), storage: z.boolean() })) }),
    status: z.looseObject({ storedVersions: z.array(z.string()) }),
  }),
);

/**
 * Once a kind's stored version has changed, has every object stored again, and then takes the old versions
 * out of the CRD's `status.storedVersions`. That list is the only record, so an interruption loses only time.
 */
export class StorageMigration {
  readonly #options: ControllerOptions;
  /** The last key that was done when time ran out. It holds only while the CRD is unchanged. */
  #place: { crdVersion: string; after: string } | undefined;

  constructor(options: ControllerOptions) {
    this.#options = options;
  }

  /** Does what it can by `stopAt`, and gives the seconds after which to call it again, if a sweep is too late. */
  async advance(log: Logger, stopAt: number): Promise<number | undefined> {
    const { fn, config, now } = this.#options;
    if (!migratesStorage(fn, config)) return undefined;
    let age = Number.POSITIVE_INFINITY;
    try {
      return await withTimeout(Math.max(stopAt - now(), 0) + config.timeout / 3, async (signal) => {
        const cluster = this.#options.cluster.until(signal);
        const crd = await cluster.get(CustomResourceDefinition, { name: crdNameOf(fn.resource) });
        if (!crd || !this.#isDue(crd)) return undefined;
        age = (now() - versionsChangedAt(crd)) / 1000;
        return age < SETTLING ? SETTLING - age : this.#migrate(cluster, crd, log, stopAt);
      });
    } catch (error) {
      log.warn({ error: messageOf(error) }, "could not migrate the stored objects");
      return age <= LONGEST_BACKOFF ? age : undefined;
    }
  }

  /** Under someone else's CRD, the stored version may lack fields that an object still has. */
  #isDue(crd: Stored): boolean {
    if (!matchesSelector({ matchLabels: PART_OF }, crd.metadata.labels)) return false;
    const { spec, status } = crdSchema().parse(crd);
    const storage = spec.versions.find((version) => version.storage)?.name;
    return storage === this.#options.fn.resource.versions[0] && status.storedVersions.length > 1;
  }

  async #migrate(
    cluster: LiveCluster,
    crd: Stored,
    log: Logger,
    stopAt: number,
  ): Promise<number | undefined> {
    const { fn, config, now, signal } = this.#options;
    const { resource } = fn;
    let obstacle: { object: string; reason: string } | undefined;
    const all = await cluster.collect(resource, { metadataOnly: true }, ({ metadata }) => {
      const object = keyOf(metadata);
      if (!inScope(config, metadata.namespace))
        obstacle ??= { object, reason: "it is not in a watched namespace" };
      // Only its old version can still read it.
      if (metadata.annotations?.[CONVERSION_ERROR_ANNOTATION])
        obstacle ??= { object, reason: "it cannot be converted" };
      return object;
    });
    if (obstacle) return void log.warn(obstacle, "an object keeps the stored objects from being migrated");

    const crdVersion = crd.metadata.resourceVersion;
    const after = this.#place?.crdVersion === crdVersion ? this.#place.after : "";
    const keys = all.filter((key) => key > after).sort();
    const rewrite = (key: string): Promise<void> => cluster.rewrite(resource, parseKey(key));
    const done = await visit(keys, WORKERS, rewrite, () => now() < stopAt && !signal.aborted);
    if (done < keys.length) {
      this.#place = { crdVersion, after: keys[done - 1] ?? after };
      return 0;
    }

    const storedVersions = resource.versions.slice(0, 1);
    try {
      await cluster.replaceStatus(CustomResourceDefinition, crd, {
        ...crdSchema().parse(crd).status,
        storedVersions,
      });
    } catch (error) {
      // The stored version may have changed meanwhile.
      if (isConflict(error)) return 0;
      throw error;
    }
    log.info({ objects: all.length, storedVersions }, "migrated the stored objects");
    return undefined;
  }
}

/** No earlier than the last change of `spec.versions`, in milliseconds since 1970. */
function versionsChangedAt({ metadata }: Stored): number {
  const times = (metadata.managedFields ?? [])
    .filter(({ fieldsV1 }) => valueAt(fieldsV1, "f:spec", "f:versions"))
    .map(({ time }) => Date.parse(time ?? "") || 0);
  return Math.max(0, ...times);
}
