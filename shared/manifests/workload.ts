import { type Container, PART_OF, type PodSpec, type Probe, type ServicePort } from "../api/index.ts";
import type { Labels, Manifest } from "../kube/index.ts";
import { HOST_LABEL, type Host, labelsOf, metadataOf } from "./host.ts";
import { OptionError, type Plan } from "./options.ts";
import { podSettingsOf, requestSeconds } from "./settings.ts";
import { needsFront } from "./webhooks.ts";

const SERVING = "serving.knative.dev/v1";
export const PORT = 8080;
const INTERCEPTOR_PORT = 8080;
const LONGEST_KNATIVE_TIMEOUT = 600;

/** Of a function's container. A CPU limit would slow every cold start. */
export const RESOURCES = { requests: { cpu: "100m", memory: "128Mi" }, limits: { memory: "512Mi" } };

/** The Services of KEDA's HTTP add-on, as its chart names them. */
export const KEDA_INTERCEPTOR = "keda-add-ons-http-interceptor-proxy";
export const KEDA_SCALER = "keda-add-ons-http-external-scaler";

/** Meets the restricted Pod Security Standard with a container's fields alone: a pod's need a Knative flag. */
export const RESTRICTED = {
  runAsNonRoot: true,
  readOnlyRootFilesystem: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
};

/** What runs a host, and what leads to its pods. */
export function workloadFor(host: Host, plan: Plan): Manifest[] {
  if (plan.scaler === "knative") return [knativeService(host, plan)];
  const pod = {
    terminationGracePeriodSeconds: timeoutSeconds(plan),
    ...functionPodOf(host, plan, { periodSeconds: 1 }),
  };
  const service = serviceFor(host, plan, podsServiceOf(host), {
    name: "http",
    protocol: "TCP",
    port: PORT,
    targetPort: PORT,
  });
  if (plan.scaler === "none")
    return [deploymentOf(host, plan, 1, pod), ...(needsFront(host.functions) ? [service] : [])];
  // No replicas: the scaler owns that field.
  return [
    deploymentOf(host, plan, undefined, pod),
    service,
    ...(plan.scaler === "keda" ? behindKeda(host, plan) : []),
  ];
}

/** The Service that the watcher calls for a host. Under KEDA it leads to the interceptor, which wakes the pod. */
export function serviceToCall(host: Host, { scaler }: Plan): { service: string; port: number } {
  if (scaler === "knative") return { service: host.name, port: 80 };
  if (scaler === "keda") return { service: kedaServiceOf(host), port: INTERCEPTOR_PORT };
  return { service: podsServiceOf(host), port: PORT };
}

/** The Service that selects a host's pods. Knative Serving makes one with the host's own name, so ours has another. */
function podsServiceOf(host: Host): string {
  return `${host.name}-pods`;
}

export function serviceFor(host: Host, plan: Plan, name: string, port: ServicePort): Manifest {
  const spec = { selector: selectorOf(host), ports: [port] };
  return { apiVersion: "v1", kind: "Service", metadata: metadataOf(host, plan, name), spec };
}

export function deploymentOf(host: Host, plan: Plan, replicas: number | undefined, pod: PodSpec): Manifest {
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: metadataOf(host, plan),
    spec: {
      replicas,
      selector: { matchLabels: selectorOf(host) },
      template: { metadata: { labels: labelsOf(host, plan) }, spec: pod },
    },
  };
}

export function selectorOf({ name }: Host): Labels {
  return { ...PART_OF, [HOST_LABEL]: name };
}

/** Where a source sends events for a path of this host. */
export function addressOf(host: Host, plan: Plan, path: string): { ref?: object; uri: string } {
  if (plan.scaler === "keda") return { uri: `http://${kedaHostname(host, plan)}:${INTERCEPTOR_PORT}${path}` };
  return {
    ref: { apiVersion: SERVING, kind: "Service", name: host.name, namespace: plan.namespace },
    uri: path,
  };
}

/** Longer than the runtime's own deadline, so that the function answers and not a proxy. */
export function timeoutSeconds(plan: Plan): number {
  return Math.max(requestSeconds(plan), 30) + 30;
}

function knativeService(host: Host, plan: Plan): Manifest {
  if (timeoutSeconds(plan) > LONGEST_KNATIVE_TIMEOUT) {
    throw new OptionError("--set CATNAP_TIMEOUT: Knative ends a request after 10m, so use at most 190s");
  }
  const metadata = metadataOf(host, plan);
  return {
    apiVersion: SERVING,
    kind: "Service",
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, "networking.knative.dev/visibility": "cluster-local" },
    },
    spec: {
      template: {
        metadata: {
          labels: labelsOf(host, plan),
          annotations: { "autoscaling.knative.dev/min-scale": "0", "autoscaling.knative.dev/max-scale": "1" },
        },
        // With no period on the probe, Knative polls fast during a cold start.
        spec: { timeoutSeconds: timeoutSeconds(plan), ...functionPodOf(host, plan, {}) },
      },
    },
  };
}

function behindKeda(host: Host, plan: Plan): Manifest[] {
  const metadata = metadataOf(host, plan);
  const timeout = timeoutSeconds(plan);
  // The front calls the Service by its short name.
  const shortName = needsFront(host.functions) ? [`${kedaServiceOf(host)}.${plan.namespace}.svc`] : [];
  return [
    // The interceptor routes by Host, which a source takes from its sink's address.
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: metadataOf(host, plan, kedaServiceOf(host)),
      spec: {
        type: "ExternalName",
        externalName: `${KEDA_INTERCEPTOR}.${plan.kedaNamespace}.svc.${plan.clusterDomain}`,
      },
    },
    {
      apiVersion: "http.keda.sh/v1beta1",
      kind: "InterceptorRoute",
      metadata,
      spec: {
        target: { service: podsServiceOf(host), port: PORT },
        rules: [{ hosts: [kedaHostname(host, plan), ...shortName] }],
        // Concurrency is sampled, so it misses short requests. The rate counts each one.
        scalingMetric: {
          concurrency: { targetValue: 100 },
          requestRate: { targetValue: 100, window: "30s" },
        },
        // A source never gives up on a request, so something else must.
        timeouts: { request: `${timeout + 60}s`, responseHeader: `${timeout}s` },
      },
    },
    {
      apiVersion: "keda.sh/v1alpha1",
      kind: "ScaledObject",
      metadata,
      spec: {
        scaleTargetRef: { name: host.name },
        minReplicaCount: 0,
        maxReplicaCount: 1,
        cooldownPeriod: 30,
        triggers: [
          {
            type: "external-push",
            metadata: {
              scalerAddress: `${KEDA_SCALER}.${plan.kedaNamespace}:9090`,
              interceptorRoute: host.name,
            },
          },
        ],
      },
    },
  ];
}

function kedaHostname(host: Host, plan: Plan): string {
  return `${kedaServiceOf(host)}.${plan.namespace}.svc.${plan.clusterDomain}`;
}

/** The name of the ExternalName Service that leads to KEDA's interceptor. */
function kedaServiceOf(host: Host): string {
  return `${host.name}-events`;
}

function functionPodOf(host: Host, plan: Plan, probe: Probe): PodSpec {
  const { volumes, ...settings } = podSettingsOf(host, plan);
  const pod = podOf(host.name, plan, {
    name: "function",
    args: [
      "serve",
      ...(plan.scaler === "none" ? ["--watch"] : []),
      ...host.functions.map(({ name }) => name),
    ],
    ports: [{ name: plan.scaler === "knative" ? "http1" : "http", containerPort: PORT, protocol: "TCP" }],
    ...settings,
    readinessProbe: { httpGet: { path: "/readyz", port: PORT }, ...probe },
    resources: RESOURCES,
  });
  return { ...pod, volumes };
}

/** A pod with one container, which runs the installation's image. */
export function podOf(serviceAccountName: string, plan: Plan, { name, ...container }: Container): PodSpec {
  return {
    serviceAccountName,
    enableServiceLinks: false,
    imagePullSecrets: plan.imagePullSecret ? [{ name: plan.imagePullSecret }] : undefined,
    containers: [{ name, image: plan.image, ...container, securityContext: RESTRICTED }],
  };
}
