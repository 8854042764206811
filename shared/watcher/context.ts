import type { Discovery, KubeClient } from "../kube/index.ts";

/** What all parts of the watcher share. */
export interface WatcherContext {
  client: KubeClient;
  discovery: Discovery;
  /** The installation's namespace, which holds the Leases, Services and Deployments. */
  namespace: string;
  log: Record<"debug" | "info" | "warn" | "error", (fields: object, message: string) => void>;
  /** Milliseconds after which a watch that has sent nothing is started again. Bookmarks come every minute. */
  silence: number;
  count?(metric: Counter, labels: Record<string, string>, amount?: number): void;
  /** What functions' alarms go by, for a check in which time jumps. `after` gives the way to cancel. */
  alarmClock?: { now(): number; after(milliseconds: number, ring: () => void): () => void };
  /** Gives such a check the way to bring the deadline of a request to a function forward to now. */
  onDeadline?(expire: () => void): void;
}

export type Counter =
  "wakes" | "watch_restarts" | "events" | "webhook_calls" | "webhook_seconds" | "bundle_writes";

/** The usual {@link WatcherContext.silence}. */
export const SILENCE = 90_000;
