import { Lease } from "../api/index.ts";
import type { Manifest } from "../kube/index.ts";
import { bundleHoldersOf, FRONT_LEASE, FRONT_NAME, WATCHER_NAME } from "../watcher/index.ts";
import { type Host, metadataOf } from "./host.ts";
import type { Plan } from "./options.ts";
import { type PolicyRule, tokenRule } from "./policy-rules.ts";
import { rolesFor } from "./rbac.ts";
import { leaseOf, watcherBasicsFor, watcherPodOf, watcherSendsEvents } from "./watcher.ts";
import { FRONT_SERVICE_PORT, frontedWebhooksOf, needsFront } from "./webhooks.ts";
import { deploymentOf, selectorOf, serviceFor } from "./workload.ts";

const TLS_PORT = 8443;
/** No host's name has a dot. `catnap-front` is the role that `compact` wiring's host gives to the front. */
const FRONT_ROLE = "catnap.front";

/** The front's objects are labelled as those of a host with no functions. */
const FRONT_HOST: Host = { name: FRONT_NAME, sourceAccount: WATCHER_NAME, functions: [] };

/**
 * Two watchers that also serve webhooks, for every function in the namespace. They have names of their
 * own, so that a project without webhooks, which applies a lone watcher there, does not overwrite them.
 */
export function frontFor(plan: Plan): Manifest[] {
  const metadata = metadataOf(FRONT_HOST, plan);
  const matchLabels = selectorOf(FRONT_HOST);
  const pod = watcherPodOf(plan);
  const port = { name: "https", protocol: "TCP", port: FRONT_SERVICE_PORT, targetPort: TLS_PORT };
  return [
    ...watcherBasicsFor(plan),
    ...rolesFor(frontRules(plan), FRONT_ROLE, WATCHER_NAME, FRONT_HOST, plan),
    // It comes empty, because a right to create Secrets cannot be narrowed to one name.
    { apiVersion: "v1", kind: "Secret", metadata },
    leaseOf(FRONT_HOST, plan, FRONT_LEASE),
    deploymentOf(FRONT_HOST, plan, 2, {
      ...pod,
      // It takes calls for 5 s more, and may hold the last of them for 28 s.
      terminationGracePeriodSeconds: 40,
      topologySpreadConstraints: ["kubernetes.io/hostname", "topology.kubernetes.io/zone"].map(
        (topologyKey) => ({
          topologyKey,
          maxSkew: 1,
          whenUnsatisfiable: "ScheduleAnyway",
          labelSelector: { matchLabels },
          matchLabelKeys: ["pod-template-hash"],
        }),
      ),
      containers: pod.containers.map((container) => ({
        ...container,
        env: [{ name: "CATNAP_WEBHOOK_PORT", value: String(TLS_PORT) }],
        ports: [...(container.ports ?? []), { name: "https", containerPort: TLS_PORT, protocol: "TCP" }],
        readinessProbe: { ...container.readinessProbe, periodSeconds: 2, timeoutSeconds: 2 },
      })),
    }),
    serviceFor(FRONT_HOST, plan, FRONT_NAME, port),
    {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata,
      spec: { selector: { matchLabels }, maxUnavailable: 1, unhealthyPodEvictionPolicy: "AlwaysAllow" },
    },
  ];
}

/** What the front needs whichever functions it serves. With a name, `list` and `watch` show that object alone. */
export function frontRules({ namespace }: Plan): PolicyRule[] {
  return [
    {
      namespace,
      group: "",
      resource: "secrets",
      names: [FRONT_NAME],
      verbs: ["get", "list", "watch", "patch"],
      reason: "It holds the certificate that the replicas share.",
    },
    {
      namespace,
      group: Lease.group,
      resource: Lease.plural,
      names: [FRONT_LEASE],
      verbs: ["patch"],
      reason: "Each replica tells the leader of calls, so that their function stays awake.",
    },
  ];
}

/** What the front needs for one host's webhooks. */
export function webhookRules(host: Host, plan: Plan): PolicyRule[] {
  const holders = host.functions.flatMap((fn) => {
    const webhooks = frontedWebhooksOf(fn);
    return webhooks ? bundleHoldersOf(fn.name, plan.namespace, webhooks) : [];
  });
  // Where the watcher sends this host's events, it may request tokens already.
  const needsToken = plan.verifySenders && !watcherSendsEvents(plan) && needsFront(host.functions);
  return [
    ...holders.map(({ group, plural, name }) => ({
      group,
      resource: plural,
      names: [name],
      verbs: ["get", "list", "watch", "patch"],
      reason: "The front keeps its CA bundle current.",
    })),
    ...(needsToken ? [tokenRule(plan)] : []),
  ];
}

/** Those rules as roles of the host's, bound to the front's account. */
export function webhookRolesFor(host: Host, plan: Plan): Manifest[] {
  return rolesFor(webhookRules(host, plan), `${host.name}-front`, WATCHER_NAME, host, plan);
}
