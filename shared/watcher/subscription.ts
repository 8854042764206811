/** All that the watcher and a function agree on, besides the events. Each part is a Lease in their namespace. */
import * as z from "zod";
import { type Api, isDnsLabel, isDnsSubdomain, onDemand } from "../kube/index.ts";

/** Many functions own ConfigMaps and few own Leases. So these wake no function, and none may write another's. */
export const LEASES: Api = {
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  plural: "leases",
  scope: "Namespaced",
};

/** The name of the watcher's Deployment and ServiceAccount. */
export const WATCHER_NAME = "catnap-watcher";
/** The Lease by which watchers elect one. No function's name has a dot. */
export const ELECTION_LEASE = "catnap.watcher";
/** On it: the watcher that leads, and one that would. */
export const ELECTION_ANNOTATIONS = ["catnap.dev/holder", "catnap.dev/candidate"] as const;
/** A function's subscription is in the Lease of its name with this ending. The one without it holds its alarm. */
export const SUBSCRIPTION_SUFFIX = ".subscription";
export const SUBSCRIPTION_ANNOTATION = "catnap.dev/subscription";
/** On a function's own Lease. The watcher reads only its `ringAt`. */
export const ALARM_ANNOTATION = "catnap.dev/alarm";

/** The name of the Deployment of watchers that serve webhooks, and of its Service and Secret. */
export const FRONT_NAME = "catnap-front";
/** The Lease on which they note calls: the time of one, in this annotation followed by a Deployment's name. */
export const FRONT_LEASE = "catnap.front";
export const CALLED_ANNOTATION = "catnap.dev/called.";

/** The name of a function's webhook configurations. The namespace is in it so that two installations can share a cluster. */
export function configurationNameOf(fn: string, namespace: string): string {
  return `${fn}.${namespace}.catnap.dev`;
}

export const subscriptionSchema = onDemand(() => {
  const label = z.string().refine(isDnsLabel, "expected a DNS label");
  const seconds = z.number().positive().max(86_400);
  return z.object({
    version: z.literal(1),
    /** Events go to `/FUNCTION` at this Service, in the watcher's own namespace. */
    service: label,
    port: z.int().min(1).max(65_535).default(80),
    /** Events carry a token of the watcher's for this audience. */
    audience: z.string().optional(),
    /** The watcher scales this Deployment to 1 for events, and to 0 after `idle` seconds without any. */
    scale: z.object({ deployment: label, idle: seconds }).optional(),
    /** How long an answer may take. */
    timeout: seconds.default(100),
    /** Differs when the function's image or settings do. Any change to a subscription brings a sweep. */
    revision: z.string().optional(),
    /** Calls to these go to `/FUNCTION/HOOK` at the same Service. `crd` names the CRD that is converted. */
    webhooks: z
      .object({
        hooks: z.array(z.enum(["mutate", "validate", "convert"])),
        crd: z.string().refine(isDnsSubdomain, "expected the name of a CRD").optional(),
      })
      .optional(),
    watches: z
      .array(
        z.object({
          group: z.string().refine((group) => group === "" || isDnsSubdomain(group), "expected an API group"),
          /** In order of preference. */
          versions: z.array(label).min(1),
          kind: z.string(),
          /** All namespaces if absent. */
          namespace: label.optional(),
          labelSelector: z.string().optional(),
        }),
      )
      .max(5000),
  });
});

/** What to watch for one function, and how to reach it. */
export type Subscription = z.output<ReturnType<typeof subscriptionSchema>>;
export type WatchSpec = Subscription["watches"][number];
export type Scale = NonNullable<Subscription["scale"]>;
export type Webhooks = NonNullable<Subscription["webhooks"]>;

/** Whether a function gets its events from elsewhere, and only its webhook calls from the watcher. */
export function hasOnlyWebhooks({ webhooks, watches }: Subscription): boolean {
  return webhooks !== undefined && watches.length === 0;
}

/** The `ce-source` of the ticks for a function's alarm. */
export function tickSourceOf(namespace: string, name: string): string {
  return `/apis/${LEASES.apiVersion}/namespaces/${namespace}/leases/${name}`;
}
