import type { Counter as CounterName } from "./context.ts";
import type { Front } from "./front/front.ts";
import type { Watcher } from "./watcher.ts";

const COUNTERS: Record<CounterName, string> = {
  wakes: "Times that a Deployment was scaled up from rest.",
  watch_restarts: "Watches that broke, by why. One that expired costs a sweep.",
  events: "Events that functions answered, by HTTP status.",
  webhook_calls: "Webhook calls, by HTTP status. A hook's refusal is a 200.",
  webhook_seconds: "The time that they took, with that of waking the function.",
  bundle_writes: "Times that a CA bundle was written.",
};

type Labels = Record<string, string>;

/** The watcher's Prometheus metrics. prom-client is loaded at the first scrape, so that an unscraped watcher stays small. */
export class WatcherMetrics {
  readonly #counts = new Map<string, { metric: string; labels: Labels; value: number }>();

  count(metric: CounterName, labels: Labels, amount = 1): void {
    const key = JSON.stringify([metric, labels]);
    this.#counts.set(key, { metric, labels, value: (this.#counts.get(key)?.value ?? 0) + amount });
  }

  async render(
    { subscribers, election, invalid }: Watcher,
    front?: Front,
  ): Promise<{ contentType: string; text: string }> {
    const { Counter, Gauge, Registry } = await import("prom-client");
    const registry = new Registry();
    const options = (name: string, help: string, labelNames: string[]) => ({
      name: `catnap_watcher_${name}`,
      help,
      labelNames,
      registers: [registry],
    });
    for (const [name, help] of Object.entries(COUNTERS)) {
      const samples = [...this.#counts.values()].filter(({ metric }) => metric === name);
      const counter = new Counter(options(`${name}_total`, help, Object.keys(samples[0]?.labels ?? {})));
      for (const { labels, value } of samples) counter.inc(labels, value);
    }
    const depth = new Gauge(options("queue_depth", "Events that are not answered yet.", ["function"]));
    const wait = new Gauge(options("oldest_wait_seconds", "The age of the oldest of them.", ["function"]));
    for (const [name, queue] of subscribers.queues) {
      depth.set({ function: name }, queue.depth);
      wait.set({ function: name }, Math.max(Date.now() - queue.oldest, 0) / 1000);
    }
    const gauge = (name: string, help: string, value: number): void =>
      new Gauge(options(name, help, [])).set(value);
    gauge("leader", "1 if this is the elected watcher.", Number(election.isLeader));
    gauge("invalid_subscriptions", "Subscriptions that cannot be read.", invalid);
    if (front?.expiry) {
      gauge("webhook_calls_held", "Webhook calls that are not answered yet.", front.held);
      const help = "When the certificate that this replica serves ends.";
      gauge("certificate_expiry_timestamp_seconds", help, front.expiry / 1000);
    }
    return { contentType: registry.contentType, text: await registry.metrics() };
  }
}
