import { isOfKind } from "../../shared/api/index.ts";
import type { KubeObject } from "../../shared/kube/index.ts";
import { clientConfigsIn } from "../../shared/watcher/index.ts";
import { tell, UserError } from "../terminal/index.ts";
import type { Changes } from "./changes.ts";
import { awaitsConverter, putOver } from "./conversion.ts";
import { tryWebhook } from "./dry-run.ts";
import { Crd, isConfiguration, isSource } from "./kinds.ts";
import { moveAlarms } from "./move-alarms.ts";
import { reportsReadiness, waitUntil, whyNotReady } from "./readiness.ts";
import { nameOf, type Target } from "./target.ts";

type Pairs = Changes["apply"];

export interface ApplyOptions {
  wait: boolean;
  /** Seconds, for each thing that is waited for. */
  timeout: number;
  /** The command that says more when something is not ready. */
  doctor: string;
}

/**
 * Makes the changes in an order in which the API server calls no webhook that cannot answer yet, or any
 * more. It can be run again from any point.
 */
export async function applyChanges(target: Target, changes: Changes, options: ApplyOptions): Promise<void> {
  const { apply, remove, plan } = changes;
  const { wait, timeout, doctor } = options;
  const putAll = async (pairs: Pairs): Promise<void> => {
    for (const { object, live } of pairs) {
      await putOver(target, object, live);
      tell(`${live ? "applied" : "created"}   ${nameOf(object)}`);
    }
  };
  const until = async (objects: KubeObject[], goal: Parameters<typeof waitUntil>[2], otherwise: string) => {
    const late = await waitUntil(target, objects, goal);
    if (late.length > 0) throw new UserError([otherwise, ...late].join("\n  "));
  };
  const putCrdsFirst = async (pairs: Pairs): Promise<void> => {
    const crds = pairs.filter(({ object }) => isOfKind(Crd, object));
    await putAll(crds);
    // A source that starts before its kind is served exits, or never watches that kind.
    const goal = { word: "served", seconds: Math.max(timeout, 60), pending: whyNotReady };
    await until(objectsOf(crds), goal, "the API server does not serve these CRDs");
    await putAll(pairs.filter((pair) => !crds.includes(pair)));
  };
  const untilReady = (pairs: Pairs, otherwise: string): Promise<void> =>
    until(
      wait ? objectsOf(pairs).filter(reportsReadiness) : [],
      { word: "ready", seconds: timeout, pending: whyNotReady },
      `${otherwise}; "${doctor}" says more`,
    );

  // Objects that make the API server call a webhook are applied once the pods are ready. So are the sources,
  // whose watches may need a conversion.
  const callers = apply.filter(
    ({ object, live }) => isConfiguration(object) || awaitsConverter(object, live),
  );
  const last = apply.filter(
    (pair) => callers.includes(pair) || (callers.length > 0 && isSource(pair.object)),
  );
  const first = apply.filter((pair) => !last.includes(pair));

  await removeAll(target, remove.filter(isConfiguration));
  await putCrdsFirst(first);
  if (last.length > 0) {
    await untilReady(
      first,
      "the webhooks were left as they were, because these did not become ready in time",
    );
    await putCrdsFirst(last);
  }
  await moveAlarms(target, changes);
  await removeAll(
    target,
    remove.filter((object) => !isConfiguration(object)),
  );
  await untilReady(last.length > 0 ? last : first, "all was applied, but these did not become ready in time");

  const webhooks = objectsOf(apply).filter((object) => clientConfigsIn(object, plan.namespace).length > 0);
  await until(
    wait ? webhooks : [],
    {
      word: "answers",
      seconds: timeout,
      pending: async (live) => (live ? (await tryWebhook(target, live, plan)).failure : "it does not exist"),
    },
    `all was applied, but writes fail while these webhooks do not answer; "${doctor}" says more`,
  );
}

/** Deletes these objects in order, and says so. */
export async function removeAll(target: Target, objects: Changes["remove"]): Promise<void> {
  for (const object of objects) {
    await target.remove(object);
    tell(`deleted   ${nameOf(object)}`);
  }
}

function objectsOf(pairs: Pairs): KubeObject[] {
  return pairs.map(({ object }) => object);
}
