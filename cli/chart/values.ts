/** A chart's values, declared once. `values.yaml`, its JSON schema and the README's table derive from this. */

import * as z from "zod";
import { type CatnapFunction, formatDuration, parseDuration, settingsOf } from "../../shared/api/index.ts";
import {
  type ManifestOptions,
  type Plan,
  planOf,
  RESOURCES,
  settingNamesOf,
  TELEMETRY_PREFIX,
  watcherPodOf,
} from "../../shared/manifests/index.ts";
import { toYaml } from "../yaml/index.ts";

type Value = [name: string, schema: z.ZodType, initial: unknown, description: string];

const dnsLabel = z.string().regex(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/);
const dnsName = z.string().regex(/^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/);
const strings = z.record(z.string(), z.string());
const anyObject = z.looseObject({});
const secretKey = z.strictObject({ name: dnsName, key: z.string().regex(/^(\.?[-\w][-.\w]*)$/) });

/** The values, with the options as their defaults. */
export function valuesOf(
  functions: readonly CatnapFunction[],
  options: ManifestOptions,
  sources: readonly Plan["source"][],
): Value[] {
  const plan = planOf(options);
  const [, repository, tag = "", digest = ""] = /^(.*?)(?::([\w.-]+))?(?:@(.*))?$/.exec(plan.image) ?? [];
  const eachFunction = <T>(value: T) => Object.fromEntries(functions.map(({ name }) => [name, value]));
  const podField = (name: string, schema: z.ZodType, initial: unknown): Value => [
    name,
    schema.optional(),
    initial,
    `Of all pods. Knative Serving needs its feature flag kubernetes.podspec-${name.toLowerCase()}.`,
  ];
  const timeout = parseDuration(plan.settings.CATNAP_TIMEOUT ?? "");
  const underKnative = sources.includes("knative");
  const duration = z.string().regex(/^[1-9][0-9]*[smh]$/);
  const setting = z.union([z.string(), z.boolean(), z.int()]);
  const monitor = (extra = {}) =>
    z.strictObject({ enabled: z.boolean(), labels: strings.optional(), ...extra });
  return [
    [
      "image",
      z.strictObject({
        repository: z.string().regex(/^[A-Za-z0-9[][\w.:/[\]-]*$/),
        tag: z.string().regex(/^[\w.-]*$/),
        digest: z.string().regex(/^(\w+:[0-9a-f]+)?$/),
      }),
      { repository, tag, digest },
      "The image that holds the functions. A digest is used in place of the tag.",
    ],
    [
      "imagePullSecrets",
      z.array(z.strictObject({ name: dnsName })).optional(),
      plan.imagePullSecret ? [{ name: plan.imagePullSecret }] : [],
      "Secrets with the registry's credentials, each as {name}.",
    ],
    [
      "functions",
      z.strictObject(
        eachFunction(z.strictObject({ enabled: plan.wiring === "direct" ? z.boolean() : z.literal(true) })),
      ),
      eachFunction({ enabled: true }),
      plan.wiring === "direct"
        ? "The functions to install."
        : "One service runs all of these, so none can be disabled.",
    ],
    [
      "crds",
      z.strictObject({ enabled: z.boolean() }),
      { enabled: plan.crds },
      "Install and upgrade the CRDs. Helm never deletes them. Disable this where another operator or release has them.",
    ],
    [
      "watchNamespaces",
      z.array(dnsLabel).optional(),
      plan.watchNamespaces ?? [],
      "Reconcile only in these namespaces, with Roles there. Empty means the whole cluster.",
    ],
    [
      "watchSecrets",
      z.boolean().nullish(),
      options.watchSecrets ?? null,
      "Whether the sources may read Secrets. Null means only with watchNamespaces.",
    ],
    [
      "inputs",
      z.enum(["", "all", "labelled"]),
      options.inputs ?? "",
      "The ConfigMaps and Secrets that wake a function: all, or labelled. Empty means all only with watchNamespaces.",
    ],
    [
      "resync",
      z.union([z.literal(""), duration]),
      options.resync === undefined ? "" : plan.resync,
      "The time between sweeps, 5s to 24h. With the source knative it must divide a minute, an hour or a day. Empty means 30m, or under the watcher what each function needs.",
    ],
    [
      "source",
      z.enum(underKnative ? ["", ...sources] : sources),
      underKnative ? (options.source ?? "") : plan.source,
      underKnative
        ? "What sends events: knative or watcher. Empty means the watcher where the scaler needs it, else knative."
        : "What sends events. Knative cannot watch these functions' kinds, so only the watcher can.",
    ],
    [
      "scaler",
      z.enum(["knative", ...(underKnative ? ["keda"] : []), "watcher", "none"]),
      plan.scaler,
      "What scales the functions to zero: knative, keda (only with the source knative), or watcher or none (only with the source watcher).",
    ],
    [
      "idle",
      duration,
      formatDuration(Math.ceil(parseDuration(plan.idle ?? "") ?? 15)),
      "How long the scaler watcher leaves a function up after its last event.",
    ],
    [
      "leasesByJob",
      z.boolean(),
      false,
      "For Argo CD, which applies no Lease: a sync hook applies those that the watcher and webhooks need.",
    ],
    ["kedaNamespace", dnsLabel, plan.kedaNamespace, "Where KEDA's HTTP add-on runs."],
    ["clusterDomain", dnsName, plan.clusterDomain, "The cluster's DNS domain. Only KEDA needs it."],
    [
      "verifySenders",
      z.boolean(),
      plan.verifySenders,
      "Accept events only from this release's sources. The source knative needs Eventing's feature flag authentication-oidc.",
    ],
    [
      "settings",
      settingsSchema(functions, setting, {
        CATNAP_TIMEOUT: duration.optional(),
      }),
      { ...plan.settings, ...(timeout && { CATNAP_TIMEOUT: formatDuration(Math.ceil(timeout)) }) },
      "Settings by name. Each goes only to the functions that have it.",
    ],
    [
      "secretSettings",
      settingsSchema(functions, secretKey),
      plan.secretSettings,
      "Settings whose value is the key of an existing Secret, each as {name, key}.",
    ],
    [
      "fileSettings",
      settingsSchema(functions, secretKey),
      plan.fileSettings,
      "Settings whose value is the path at which such a key is mounted.",
    ],
    [
      "resources",
      anyObject.optional(),
      RESOURCES,
      "Of the functions' containers. A CPU limit slows every cold start.",
    ],
    [
      "watcherResources",
      anyObject.optional(),
      watcherPodOf(plan).containers[0]?.resources,
      "Of the watcher's containers.",
    ],
    podField("nodeSelector", strings, {}),
    podField("tolerations", z.array(anyObject), []),
    podField("affinity", anyObject, {}),
    podField("priorityClassName", z.string(), ""),
    ["commonLabels", strings.optional(), {}, "For every object and pod."],
    ["commonAnnotations", strings.optional(), {}, "For every object."],
    ["podLabels", strings.optional(), {}, "For all pods."],
    [
      "podAnnotations",
      strings.optional(),
      {},
      "For all pods, such as Knative's autoscaling.knative.dev/window.",
    ],
    [
      "podMonitor",
      monitor({ interval: z.string().regex(/^[0-9]+[sm]$/) }),
      { enabled: false, labels: {}, interval: "15s" },
      "A PodMonitor of the Prometheus Operator. It scrapes the pods that exist, and wakes none.",
    ],
    [
      "prometheusRule",
      monitor(),
      { enabled: false, labels: {} },
      "Alert rules, as a PrometheusRule. They need the PodMonitor's metrics.",
    ],
    [
      "grafanaDashboard",
      monitor(),
      { enabled: false, labels: { grafana_dashboard: "1" } },
      "A ConfigMap with the dashboard, for Grafana's sidecar.",
    ],
  ];
}

export function valuesYaml(values: readonly Value[]): string {
  return values
    .map(([name, , initial, description]) => `\n# ${description}\n${toYaml({ [name]: initial })}`)
    .join("");
}

export function valuesJsonSchema(values: readonly Value[]): object {
  const shape = Object.fromEntries(
    values.map(([name, schema, , description]) => [name, schema.describe(description)]),
  );
  // A parent chart passes `global`, and by habit switches this one with `enabled`.
  const schema = z.strictObject({ ...shape, global: anyObject.optional(), enabled: z.boolean().optional() });
  return z.toJSONSchema(schema, { target: "draft-7" });
}

export function valuesTable(values: readonly Value[]): string {
  return [
    "| Value | Meaning |",
    "|---|---|",
    ...values.map(([name, , , description]) => `| \`${name}\` | ${description} |`),
  ].join("\n");
}

export function settingsTable(functions: readonly CatnapFunction[]): string {
  const rows = functions.flatMap((fn) =>
    settingsOf(fn).map(({ name, secret, description = "" }) => {
      const text = `${secret ? "Secret. " : ""}${description}`.replace(/\s+/g, " ").replaceAll("|", "\\|");
      return `| \`${name}\` | ${fn.name} | ${text} |`;
    }),
  );
  const common = [...settingNamesOf([]), `${TELEMETRY_PREFIX}*`].map((name) => `\`${name}\``).join(", ");
  return [
    "| Setting | Function | Meaning |",
    "|---|---|---|",
    ...rows,
    `| ${common} | All | The runtime's own |`,
  ].join("\n");
}

function settingsSchema(functions: readonly CatnapFunction[], value: z.ZodType, special = {}): z.ZodType {
  const names = new RegExp(`^(${[...settingNamesOf(functions), `${TELEMETRY_PREFIX}\\w+`].join("|")})$`);
  return z
    .object(special)
    .catchall(value)
    .meta({ propertyNames: { pattern: names.source } })
    .optional();
}

/** The resync periods that the source `knative` accepts. */
export function cronPeriods(): string[] {
  const candidates = [1, 60, 3600].flatMap((unit) =>
    Array.from({ length: 59 }, (_, index) => formatDuration(unit * (index + 1))),
  );
  return candidates.filter((resync) => {
    try {
      return planOf({ resync });
    } catch {
      return false;
    }
  });
}
