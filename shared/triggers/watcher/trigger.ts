import { isOfKind, SettingsError } from "../../api/index.ts";
import type { Logger } from "../../controller/index.ts";
import { identityOf, keyOf, type LiveCluster, type ObjectRef } from "../../kube/index.ts";
import type { Context, Result } from "../../reconcile/index.ts";
import { LEASES, tickSourceOf } from "../../watcher/index.ts";
import {
  awaitsOwnWrite,
  type Event,
  isInput,
  isRequeueStored,
  Trigger,
  type TriggerOptions,
} from "../index.ts";
import { resyncOf } from "./resync.ts";

/** Seconds. The resync is long here, and a failure must not wait for it. */
const LONGEST_BACKOFF = 900;

/** Takes the watcher's events, which say what version they are about, and keeps the alarm on a Lease. */
export class WatcherTrigger extends Trigger {
  readonly tickSource: string;

  constructor(options: TriggerOptions) {
    const { fn, config } = options;
    if (config.resync < 5 || config.resync > 86_400)
      throw new SettingsError("CATNAP_RESYNC: expected 5s to 24h");
    super(
      { ...options, config: { ...config, resync: resyncOf(fn, config) }, longestBackoff: LONGEST_BACKOFF },
      { api: LEASES, lead: 1 },
    );
    this.tickSource = tickSourceOf(config.namespace, fn.name);
  }

  protected async onChange(
    context: Context<LiveCluster>,
    event: Event & { object: ObjectRef },
    log: Logger,
  ): Promise<Result[]> {
    const { object: change, resourceVersion, owner, type } = event;
    const isOwnKind = isOfKind(context.fn.resource, change);
    const key = isOwnKind ? keyOf(change) : (owner ?? "");
    await (isOwnKind
      ? this.expectations.afterPassOver(change, context.config.timeout)
      : this.expectations.afterPassFor(change, key));
    const last = this.expectations.lastResult(key);
    const left = type.endsWith(".delete") ? undefined : last?.versions?.get(identityOf(change));
    const isRepeat = last && left !== undefined && left === resourceVersion;
    if (isRepeat && isRequeueStored(last) && !(isOwnKind && awaitsOwnWrite(last)))
      return this.skip(context, event, log, last);
    // The last pass knew this child, so there is no need to read it to learn whose it is.
    if (left !== undefined && !isOwnKind && !isInput(context.fn, change))
      return this.run([{ key, trigger: "event", log }]);
    return this.run(await this.controller.requestsFor(context, change, log, owner));
  }
}
