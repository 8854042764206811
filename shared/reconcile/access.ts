import type { Access, Change, Kind } from "../api/index.ts";
import { DeclarationError, FUNCTION_LABEL, inputEntries, inScope } from "../api/index.ts";
import type { Api } from "../kube/index.ts";
import {
  canonicalJson,
  describeRef,
  identityOf,
  type KubeObject,
  type Live,
  mergePatch,
  refOf,
  type Stored,
  sameJson,
  sha256,
} from "../kube/index.ts";
import type { ChangeSet } from "./change-set.ts";
import type { Context } from "./context.ts";
import { PassError } from "./failure.ts";
import { contestedMessage, othersOn } from "./hot-loop-breaker.ts";
import type { Reader } from "./reader.ts";

/** The object on whose behalf shared objects are written, if there is one. */
export interface Writer {
  /** Changes with its spec. The same write for a new spec does not count as a repeat. */
  version?: string;
  beforeWrite(): Promise<void>;
}

/** The reads, and the writes of shared objects, that a function is given. */
export function accessFor(context: Context, reader: Reader, changes: ChangeSet, writer: Writer): Access {
  const { fn, cluster, config, settings, log, signal, breaker, now } = context;

  async function shared<T extends KubeObject>(object: T): Promise<{ kind: Kind<T>; api: Api }> {
    const entry = inputEntries(fn, object).find((input) => input.shared);
    if (!entry)
      throw new DeclarationError(
        `function "${fn.name}" writes a ${object.kind} directly; add that kind to "shares", or use apply for a child`,
      );
    const api = await reader.apiToWrite(entry.kind);
    // The entry was found by the object's own kind.
    return { kind: entry.kind as Kind<T>, api };
  }

  /** Makes one write, unless another controller keeps undoing this same one. */
  async function write(
    action: Change["action"],
    target: KubeObject,
    content: unknown,
    send: () => Promise<Stored>,
  ): Promise<Stored> {
    const identity = identityOf(refOf(target));
    const digest = sha256(canonicalJson([action, content, writer.version]));
    if (breaker?.isOpen(identity, digest, now())) {
      const deed = { created: "keeps deleting", updated: "keeps changing", deleted: "keeps making" }[action];
      throw new PassError(
        "Contested",
        contestedMessage(othersOn(target, fn.fieldManager), `${deed} ${describeRef(refOf(target))}`),
      );
    }
    await writer.beforeWrite();
    const result = await send();
    breaker?.record(identity, digest, now());
    reader.wrote(result, { deleted: action === "deleted" });
    changes.record(action, result);
    return result;
  }

  return {
    settings: settings.values,
    ownNamespace: config.namespace,
    log,
    signal,
    watches: (namespace) => inScope(config, namespace),
    serves: (kind) => reader.serves(kind),
    get: (kind, name, namespace) => reader.get(kind, name, namespace),
    exists: (kind, name, namespace) => reader.exists(kind, name, namespace),
    list: (kind, query) => reader.list(kind, query),

    async create(object) {
      const { kind, api } = await shared(object);
      const namespace = api.scope === "Cluster" ? undefined : (object.metadata.namespace ?? reader.home);
      const metadata = {
        ...object.metadata,
        namespace,
        labels: { ...object.metadata.labels, [FUNCTION_LABEL]: fn.name },
      };
      const given: KubeObject = object;
      const body = { ...given, apiVersion: api.apiVersion, metadata };
      return reader.typed(kind, await write("created", body, body, () => cluster.create(api, body)));
    },

    async update<T extends KubeObject>(live: Live<T>, patch: Record<string, unknown>) {
      const { kind, api } = await shared<T>(live);
      const stored = reader.storedOf(live);
      if (sameJson(mergePatch(stored, patch), stored)) return live;
      return reader.typed(kind, await write("updated", live, patch, () => cluster.patch(api, stored, patch)));
    },

    async remove(live) {
      const { api } = await shared(live);
      if (live.metadata.deletionTimestamp) return;
      const stored = reader.storedOf(live);
      await write("deleted", live, undefined, () => cluster.delete(api, stored).then(() => stored));
    },
  };
}
