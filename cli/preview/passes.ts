import type { CatnapFunction, Pass } from "../../shared/api/index.ts";
import { type Environment, readConfig, readSettings } from "../../shared/api/index.ts";
import type { Cluster } from "../../shared/kube/index.ts";
import { describeRef, refOf, valueAt } from "../../shared/kube/index.ts";
import type { Context, ObjectReport } from "../../shared/reconcile/index.ts";
import { REDACTED, reconcile as runPass, silentLog } from "../../shared/reconcile/index.ts";
import { UserError } from "../terminal/index.ts";
import type { Primary } from "./inputs.ts";
import { OutsideEffect } from "./memory-cluster.ts";
import type { ObjectStore } from "./object-store.ts";
import { HIDDEN, type Secrets } from "./secrets.ts";

/** How the last pass over a primary ended: with a report, or at a change outside the cluster. */
export type LastPass = { primary: Primary } & (
  | { report: ObjectReport; thrownAt?: string }
  | { effect: string }
);

export interface Preview {
  store: ObjectStore;
  secrets: Secrets;
  env: Environment;
  /** The time of every pass, in milliseconds since 1970. */
  now: number;
  clusterFor(fn: CatnapFunction): Cluster;
}

/** A chain of objects that depend on each other may need one round for each. This many more are allowed. */
const SPARE_ROUNDS = 10;

/** Reconciles every primary again and again, as events would, until a whole round changes nothing. */
export async function reconcileUntilStable(
  primaries: readonly Primary[],
  preview: Preview,
): Promise<LastPass[]> {
  const rounds = primaries.length + SPARE_ROUNDS;
  for (let round = 1; ; round++) {
    const lastPasses: LastPass[] = [];
    let stillWriting: Primary | undefined;
    for (const primary of primaries) {
      const { version } = preview.store;
      lastPasses.push(await reconcileOnce(primary, preview));
      if (preview.store.version !== version) stillWriting = primary;
    }
    if (!stillWriting) return lastPasses;
    if (round === rounds) {
      throw new UserError(
        `${stillWriting.placeOf() || describeRef(refOf(stillWriting.object))}: function "${stillWriting.fn.name}" still writes after ${rounds} passes, so it would never sleep; keep times and random values out of its children and status`,
      );
    }
  }
}

/** What a pass or a hook runs with. The preview's output hides whatever a pass conceals. */
export function contextOf(
  fn: CatnapFunction,
  { env, now, secrets, clusterFor }: Preview,
): Omit<Context, "signal"> {
  const settings = readSettings(fn, env);
  for (const secret of settings.secrets) secrets.add(secret);
  const recording = (pass: Pass): Pass => ({
    ...pass,
    conceal(secret) {
      secrets.add(secret);
      pass.conceal(secret);
    },
  });
  const { finalize, onFailure } = fn;
  return {
    fn: {
      ...fn,
      reconcile: (object, pass) => fn.reconcile(object, recording(pass)),
      finalize: finalize && ((object, pass) => finalize.call(fn, object, recording(pass))),
      onFailure:
        onFailure && ((failure, object, pass) => onFailure.call(fn, failure, object, recording(pass))),
    },
    settings,
    config: readConfig(env),
    cluster: clusterFor(fn),
    log: silentLog,
    now: () => now,
  };
}

async function reconcileOnce(primary: Primary, preview: Preview): Promise<LastPass> {
  const context = contextOf(primary.fn, preview);
  let thrownAt: string | undefined;
  const log = {
    ...silentLog,
    // The runtime logs the stack of an unexpected error. The author needs its first frame outside libraries.
    error(fields: object): void {
      thrownAt =
        /^ +(at (?!.*(?:node:|node_modules)).*:\d+\)?)$/m.exec(String(valueAt(fields, "stack")))?.[1] ??
        thrownAt;
    },
  };
  const { name, namespace } = primary.object.metadata;
  try {
    const signal = AbortSignal.timeout(context.config.timeout);
    const { report } = await runPass({ ...context, log, signal }, { name, namespace });
    return { primary, report, thrownAt };
  } catch (error) {
    if (error instanceof OutsideEffect)
      return { primary, effect: error.message.replaceAll(REDACTED, HIDDEN) };
    throw error;
  }
}
