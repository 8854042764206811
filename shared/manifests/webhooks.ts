/** What tells the API server to call a function's hooks. */
import { type CatnapFunction, crdNameOf, needsConversion, type Webhook, webhooksOf } from "../api/index.ts";
import type { Manifest } from "../kube/index.ts";
import { configurationNameOf, FRONT_NAME, WATCHER_NAME, type Webhooks } from "../watcher/index.ts";
import { crdsForAll } from "./crd/definition.ts";
import { type Host, labelsOf } from "./host.ts";
import type { Plan } from "./options.ts";

export const FRONT_SERVICE_PORT = 443;

/** The most that the API server allows. A call may have to wait for a pod. */
const TIMEOUT_SECONDS = 30;
const NAME_LABEL = "kubernetes.io/metadata.name";

/** What the front serves for a function; undefined if nothing. */
export function frontedWebhooksOf(fn: CatnapFunction): Webhooks | undefined {
  const hooks = webhooksOf(fn);
  if (hooks.length === 0) return undefined;
  return { hooks, crd: hooks.includes("convert") ? crdNameOf(fn.resource) : undefined };
}

/** Whether any of these functions is called through the front. */
export function needsFront(functions: readonly CatnapFunction[]): boolean {
  return functions.some(frontedWebhooksOf);
}

/** The functions' CRDs, with any conversion through the front in this namespace. */
export function crdsToInstall(functions: readonly CatnapFunction[], namespace: string): Manifest[] {
  return crdsForAll(functions).map((crd) => {
    const fn = functions.find(
      ({ resource }) => needsConversion(resource) && crdNameOf(resource) === crd.metadata.name,
    );
    if (!fn) return crd;
    const webhook = {
      conversionReviewVersions: ["v1"],
      clientConfig: clientConfigOf(fn, "convert", namespace),
    };
    return { ...crd, spec: Object.assign({}, crd.spec, { conversion: { strategy: "Webhook", webhook } }) };
  });
}

/** The webhook configurations of a host's functions. */
export function configurationsFor(host: Host, plan: Plan): Manifest[] {
  return host.functions.flatMap((fn) =>
    webhooksOf(fn)
      .filter((hook) => hook !== "convert")
      .map((hook) => ({
        apiVersion: "admissionregistration.k8s.io/v1",
        kind: `${hook === "mutate" ? "Mutating" : "Validating"}WebhookConfiguration`,
        metadata: { name: configurationNameOf(fn.name, plan.namespace), labels: labelsOf(host, plan) },
        webhooks: [webhookOf(fn, hook, plan)],
      })),
  );
}

/** No `caBundle`: the front owns that field, so applying this again leaves it alone. */
function clientConfigOf({ name }: CatnapFunction, hook: Webhook, namespace: string): object {
  return { service: { namespace, name: FRONT_NAME, port: FRONT_SERVICE_PORT, path: `/${name}/${hook}` } };
}

function webhookOf(fn: CatnapFunction, hook: Webhook, plan: Plan): object {
  const { group, versions, plural, scope, crd } = fn.resource;
  const watched = scope === "Namespaced" ? plan.watchNamespaces : undefined;
  // The pods that answer may need a write of any kind to start, unless its CRD is the function's own.
  // So for other kinds, the namespaces of those pods are exempt.
  const matchExpressions = [
    ...(watched ? [{ key: NAME_LABEL, operator: "In", values: watched }] : []),
    ...(crd ? [] : [{ key: NAME_LABEL, operator: "NotIn", values: platformNamespaces(plan) }]),
  ];
  return {
    name: `${hook}.${fn.name}.catnap.dev`,
    admissionReviewVersions: ["v1"],
    clientConfig: clientConfigOf(fn, hook, plan.namespace),
    failurePolicy: "Fail",
    matchPolicy: "Equivalent",
    sideEffects: "None",
    timeoutSeconds: TIMEOUT_SECONDS,
    rules: [
      {
        operations: ["CREATE", "UPDATE"],
        apiGroups: [group],
        apiVersions: crd ? versions.slice(0, 1) : versions,
        resources: [plural],
        scope,
      },
    ],
    namespaceSelector: matchExpressions.length > 0 ? { matchExpressions } : undefined,
    objectSelector: fn.selector,
    matchConditions: [
      { name: "more-than-bookkeeping", expression: `oldObject == null || !(\n${isBookkeeping()}\n)` },
      ...(!crd && scope === "Cluster"
        ? [{ name: "not-the-platform", expression: `!(${isPlatform(plan)})` }]
        : []),
    ],
  };
}

/** Where the pods run that a call passes through. */
function platformNamespaces({ namespace, scaler, kedaNamespace }: Plan): string[] {
  const ofScaler = {
    knative: ["knative-serving", "kourier-system", "istio-system"],
    keda: [kedaNamespace],
    watcher: [],
    none: [],
  };
  return [...new Set([namespace, "kube-system", "kube-node-lease", ...ofScaler[scaler]])].sort();
}

/** CEL: the writer is one that the front cannot start without. A cluster-scoped object has no namespace to exempt. */
function isPlatform({ namespace }: Plan): string {
  const users = [
    "node:.*",
    "apiserver",
    "kube-controller-manager",
    "serviceaccount:kube-system:.*",
    `serviceaccount:${namespace}:${WATCHER_NAME}`,
  ];
  return `request.userInfo.username.matches('^system:(${users.join("|")})$')`;
}

/** CEL: an update that the function would let through anyway, so that it need not be up for it. */
function isBookkeeping(): string {
  const same = (of: (object: string) => string, exempt: string): string[] => {
    const [now, before] = [of("object"), of("oldObject")];
    return [
      `${now}.all(k, ${exempt} || (k in ${before} && ${now}[k] == ${before}[k]))`,
      `${before}.all(k, ${exempt} || k in ${now})`,
    ];
  };
  const ownKey = "k.startsWith('catnap.dev/') || k == 'kubectl.kubernetes.io/last-applied-configuration'";
  return [
    ...same((object) => object, "k in ['metadata', 'status']"),
    ...same((object) => `${object}.metadata.?labels.orValue({})`, ownKey),
    ...same((object) => `${object}.metadata.?annotations.orValue({})`, ownKey),
    "object.metadata.?ownerReferences.orValue([]).all(owner, oldObject.metadata.?ownerReferences.orValue([]).exists(old, old.uid == owner.uid))",
  ].join(" &&\n");
}
