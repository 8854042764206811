import { Lease, type PodSpec, parseDuration } from "../api/index.ts";
import { canonicalJson, type Manifest, sha256 } from "../kube/index.ts";
import { watchSpecsOf } from "../triggers/watcher/index.ts";
import {
  ELECTION_LEASE,
  SUBSCRIPTION_ANNOTATION,
  SUBSCRIPTION_SUFFIX,
  type Subscription,
  WATCHER_NAME,
} from "../watcher/index.ts";
import { type Host, metadataOf } from "./host.ts";
import type { Plan } from "./options.ts";
import { watcherRules } from "./policy-rules.ts";
import { accountFor, rolesFor } from "./rbac.ts";
import { audienceOf } from "./senders.ts";
import { frontedWebhooksOf } from "./webhooks.ts";
import { deploymentOf, PORT, podOf, serviceToCall, timeoutSeconds } from "./workload.ts";

/** The watcher's objects are labelled as those of a host with no functions. */
const WATCHER_HOST: Host = { name: WATCHER_NAME, sourceAccount: WATCHER_NAME, functions: [] };

/** Whether events come from the watcher's pod, and not from Knative or the function's own watches. */
export function watcherSendsEvents({ source, scaler }: Plan): boolean {
  return source === "watcher" && scaler !== "none";
}

/** The watcher itself, which every function in the namespace shares. Its rights to watch come with each function. */
export function watcherFor(plan: Plan): Manifest[] {
  return [...watcherBasicsFor(plan), deploymentOf(WATCHER_HOST, plan, 1, watcherPodOf(plan))];
}

/** What its pods need, whether they are the lone watcher or the front. */
export function watcherBasicsFor(plan: Plan): Manifest[] {
  return [
    accountFor(WATCHER_NAME, WATCHER_HOST, plan),
    ...rolesFor(watcherRules(plan), WATCHER_NAME, WATCHER_NAME, WATCHER_HOST, plan),
    leaseOf(WATCHER_HOST, plan, ELECTION_LEASE),
  ];
}

export function watcherPodOf(plan: Plan): PodSpec {
  const probe = (path: string) => ({ httpGet: { path, port: PORT } });
  return podOf(WATCHER_NAME, plan, {
    name: "watcher",
    args: ["watch"],
    ports: [{ name: "http", containerPort: PORT, protocol: "TCP" }],
    readinessProbe: probe("/readyz"),
    livenessProbe: { ...probe("/healthz"), timeoutSeconds: 5 },
    resources: { requests: { cpu: "10m", memory: "64Mi" }, limits: { memory: "256Mi" } },
  });
}

/**
 * For each of a host's functions, the Lease of its alarm unless Knative keeps that, and the Lease of its
 * subscription if the watcher sends it events or webhook calls.
 */
export function leasesFor(host: Host, plan: Plan, workload: readonly Manifest[]): Manifest[] {
  const sendsEvents = watcherSendsEvents(plan);
  return host.functions.flatMap((fn) => {
    // No annotation: the function owns the alarm, so applying this again leaves it alone.
    const alarm = plan.source === "watcher" ? [leaseOf(host, plan, fn.name)] : [];
    const webhooks = frontedWebhooksOf(fn);
    if (!sendsEvents && !webhooks) return alarm;
    const subscription: Subscription = {
      version: 1,
      ...serviceToCall(host, plan),
      audience: audienceOf(host, plan),
      scale: plan.idle ? { deployment: host.name, idle: parseDuration(plan.idle) ?? 0 } : undefined,
      timeout: timeoutSeconds(plan),
      // A Deployment at zero starts no pod for a new image, so the watcher must wake it.
      revision: sha256(canonicalJson(workload)).slice(0, 16),
      webhooks,
      watches: sendsEvents ? watchSpecsOf(fn, plan) : [],
    };
    // The chart gives the same text, and Helm can only write sorted keys.
    const annotations = { [SUBSCRIPTION_ANNOTATION]: canonicalJson(subscription) };
    return [...alarm, leaseOf(host, plan, fn.name + SUBSCRIPTION_SUFFIX, annotations)];
  });
}

export function leaseOf(
  host: Host,
  plan: Plan,
  name: string,
  annotations?: Record<string, string>,
): Manifest {
  const metadata = { ...metadataOf(host, plan, name), annotations };
  return { apiVersion: Lease.apiVersion, kind: Lease.kind, metadata };
}
