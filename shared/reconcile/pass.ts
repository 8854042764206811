import type { Applied, Child, Notice, Pass } from "../api/index.ts";
import { DeclarationError } from "../api/index.ts";
import { accessFor } from "./access.ts";
import { Children } from "./apply/children.ts";
import type { Context } from "./context.ts";
import type { Primary } from "./primary.ts";
import type { Reader } from "./reader.ts";
import type { Result } from "./result.ts";
import { type StatusBuilder, sameStatus } from "./status.ts";

/** The methods that a function is handed, and the Events and counts that it has asked for through them. */
export function passFor(
  context: Context,
  primary: Primary,
  reader: Reader,
  builder: StatusBuilder,
): { pass: Pass; notices: Notice[]; counts: Result["counts"] } {
  const { fn, cluster, signal } = context;
  const { changes } = primary;
  const { uid, generation } = primary.live.metadata;
  const children = new Children(context, primary, reader);
  const notices: Notice[] = [];
  const counts: Result["counts"] = [];

  // After its deadline a function may still be running, and must not write over the object's next pass.
  const beforeWrite = async (): Promise<void> => {
    signal.throwIfAborted();
    await primary.prepare();
  };

  const pass: Pass = {
    ...accessFor(context, reader, changes, { beforeWrite, version: `${uid} ${generation}` }),

    async apply<const Wanted extends readonly Child[]>(...wanted: Wanted) {
      signal.throwIfAborted();
      // Each position holds the live form of the child that was given there.
      return (await children.apply(wanted)) as Applied<Wanted>;
    },
    async holder(child) {
      signal.throwIfAborted();
      return children.holder(child);
    },
    keep: (...kept) => children.keep(kept),
    children: (kind) => children.list(kind),
    async prune() {
      signal.throwIfAborted();
      await children.prune();
    },
    changes: () => changes.objects.map((change) => ({ ...change })),

    async effect(description, change) {
      await beforeWrite();
      const describe = (): string => reader.redactor.text(description);
      const run = async () => cluster.effect(describe(), change);
      const result = await (context.tracer?.effect(describe, run) ?? run());
      changes.effects.push(describe());
      return result;
    },
    async saveStatus(part) {
      const status = builder.amend(primary.status, part);
      if (sameStatus(status, primary.status)) return;
      await beforeWrite();
      await primary.writeStatus(status);
    },
    stamp: (previous, wanted) => builder.stamp(previous ?? [], wanted),

    wakeAfter(seconds) {
      changes.wakeAfter = Math.min(seconds, changes.wakeAfter ?? seconds);
    },
    notify: (notice) => void notices.push(notice),
    count(counter, labels = {}) {
      const declared = fn.counters?.[counter];
      const undeclared = declared
        ? Object.keys(labels).find((label) => !declared.labels?.includes(label))
        : counter;
      if (undeclared)
        throw new DeclarationError(
          `function "${fn.name}" counts with "${undeclared}"; add it to "counters" in its declaration`,
        );
      counts.push([counter, labels]);
    },
    conceal: (secret) => reader.redactor.add(secret),
    now: () => builder.now,
    apiAudiences: () => cluster.audiences(),
  };
  return { pass, notices, counts };
}
