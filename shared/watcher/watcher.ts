import * as z from "zod";
import { isDnsLabel, messageOf } from "../kube/index.ts";
import type { WatcherContext } from "./context.ts";
import { Election } from "./election.ts";
import type { Send } from "./event-queue.ts";
import type { Metadata } from "./follow.ts";
import { followLeases } from "./leases.ts";
import { Scaler } from "./scaler.ts";
import { sendToService } from "./service.ts";
import { Subscribers } from "./subscribers.ts";
import {
  ALARM_ANNOTATION,
  CALLED_ANNOTATION,
  ELECTION_LEASE,
  FRONT_LEASE,
  hasOnlyWebhooks,
  SUBSCRIPTION_ANNOTATION,
  SUBSCRIPTION_SUFFIX,
  type Subscription,
  subscriptionSchema,
} from "./subscription.ts";

type Leases = ReadonlyMap<string, Metadata>;

export interface WatcherOptions {
  /** It never stands for election, and so sends no event. */
  standBy?: boolean;
  /** Told of the subscriptions that have webhooks whenever any changes, whether or not this watcher leads. */
  onWebhooks?(subscriptions: ReadonlyMap<string, Subscription>): void;
}

/** Follows the subscriptions in its namespace and, while it is the elected one, serves them. */
export class Watcher {
  readonly subscribers: Subscribers;
  readonly election: Election;
  /** It has read its namespace's Leases. */
  ready = false;
  readonly #context: WatcherContext;
  readonly #via: URL | undefined;
  readonly #options: WatcherOptions;
  readonly #stop = new AbortController();
  /** Each function's subscription as it was last read; only its text if that is not valid. */
  readonly #known = new Map<string, { text: string; subscription?: Subscription }>();
  /** Those that it sends events for. */
  readonly #served = new Map<string, Subscription>();
  /** By Deployment, which several functions share in `compact` wiring. */
  readonly #scalers = new Map<string, Scaler>();

  /** `identity` differs from every other watcher's. `via` takes the connections that are meant for Services. */
  constructor(context: WatcherContext, identity: string, via?: URL, options: WatcherOptions = {}) {
    this.#via = via;
    this.#context = context;
    this.#options = options;
    this.subscribers = new Subscribers(context);
    this.election = new Election(context, identity);
    followLeases(context, undefined, (leases) => this.#update(leases), this.#stop.signal);
  }

  /** How many subscriptions cannot be read. */
  get invalid(): number {
    return [...this.#known.values()].filter(({ subscription }) => !subscription).length;
  }

  /** What is still queued is dropped: the next watcher starts with a sweep. */
  async stop(): Promise<void> {
    this.#stop.abort();
    this.#serve(new Map(), new Map());
    await this.election.resign();
  }

  #update(leases: Leases): void {
    if (this.#stop.signal.aborted) return;
    const { log } = this.#context;
    if (this.#read(leases)) this.#options.onWebhooks?.(this.#where(({ webhooks }) => webhooks !== undefined));
    const withEvents = this.#where((subscription) => !hasOnlyWebhooks(subscription));
    const wasLeader = this.election.isLeader;
    const lease = leases.get(ELECTION_LEASE);
    if (!lease && (wasLeader || !this.ready))
      log.error(
        { lease: ELECTION_LEASE },
        "the Lease for the election is missing; apply the manifests again",
      );
    this.ready = true;
    // Replicas that only serve webhooks need no leader, and an election would keep them writing to the Lease.
    const onlyWebhooks = withEvents.size === 0 && this.#where(hasOnlyWebhooks).size > 0;
    this.election.observe(onlyWebhooks || this.#options.standBy ? undefined : lease);
    const { isLeader } = this.election;
    if (isLeader !== wasLeader) log.info({}, isLeader ? "leading" : "standing by");
    this.#serve(isLeader ? withEvents : new Map(), leases);
  }

  /** True if any subscription has changed. */
  #read(leases: Leases): boolean {
    let changed = false;
    for (const name of this.#known.keys())
      if (!leases.has(name + SUBSCRIPTION_SUFFIX)) changed = this.#known.delete(name);
    for (const [leaseName, { annotations }] of leases) {
      if (!leaseName.endsWith(SUBSCRIPTION_SUFFIX)) continue;
      const name = leaseName.slice(0, -SUBSCRIPTION_SUFFIX.length);
      const text = annotations[SUBSCRIPTION_ANNOTATION] ?? "";
      if (this.#known.get(name)?.text === text) continue;
      this.#known.set(name, { text, subscription: this.#parse(name, text) });
      changed = true;
    }
    return changed;
  }

  #parse(name: string, text: string): Subscription | undefined {
    try {
      if (!isDnsLabel(name)) throw new Error("no function can have this name");
      return subscriptionSchema().parse(JSON.parse(text));
    } catch (error) {
      const cause = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
      this.#context.log.error({ function: name, error: cause }, "skipped a subscription that cannot be read");
      return undefined;
    }
  }

  #where(test: (subscription: Subscription) => boolean): Map<string, Subscription> {
    return new Map(
      [...this.#known].flatMap(([name, { subscription }]) =>
        subscription && test(subscription) ? [[name, subscription]] : [],
      ),
    );
  }

  #serve(subscriptions: ReadonlyMap<string, Subscription>, leases: Leases): void {
    for (const name of this.#served.keys()) {
      if (subscriptions.has(name)) continue;
      this.#served.delete(name);
      this.subscribers.remove(name);
    }
    for (const [name, subscription] of subscriptions) {
      if (this.#served.get(name) !== subscription) {
        this.#served.set(name, subscription);
        this.subscribers.add(name, subscription.watches, this.#senderFor(name, subscription));
        this.#context.log.info({ function: name, watches: subscription.watches.length }, "subscribed");
      }
      const alarm = leases.get(name);
      if (alarm) this.subscribers.setAlarm(name, alarm.annotations[ALARM_ANNOTATION]);
    }
    for (const [deployment, scaler] of this.#scalers) {
      const scale = [...subscriptions.values()].find(({ scale }) => scale?.deployment === deployment)?.scale;
      const note = leases.get(FRONT_LEASE)?.annotations[CALLED_ANNOTATION + deployment];
      if (scale) scaler.observeCall(note, scale);
      else {
        scaler.stop();
        this.#scalers.delete(deployment);
      }
    }
  }

  #senderFor(name: string, subscription: Subscription): Send {
    const send = sendToService(this.#context, name, subscription, this.#via);
    if (!subscription.scale) return send;
    const { deployment, idle } = subscription.scale;
    const scaler = this.#scalers.get(deployment) ?? new Scaler(this.#context, deployment);
    this.#scalers.set(deployment, scaler);
    return (event, signal) => scaler.whileAwake(idle, () => send(event, signal));
  }
}
