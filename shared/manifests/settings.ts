import type { CatnapFunction, Container, EnvVar, Volume } from "../api/index.ts";
import { readConfig, SettingsError, settingsOf } from "../api/index.ts";
import { isDnsSubdomain } from "../kube/index.ts";
import type { Host } from "./host.ts";
import { OptionError, type Plan } from "./options.ts";
import { audienceOf, sendersOf } from "./senders.ts";
import { unwatchedKindsOf, watchesOwnNamespace } from "./watches.ts";

/** The runtime's settings that no other option decides. */
const RUNTIME_SETTINGS = ["LOG_LEVEL", "CATNAP_TIMEOUT", "HOST", "NODE_EXTRA_CA_CERTS"];

/** OpenTelemetry's settings, which go to every pod. */
export const TELEMETRY_PREFIX = "OTEL_";

const MOUNTS = "/etc/catnap";

/** The settings that can be given to a pod with these functions, apart from OpenTelemetry's. */
export function settingNamesOf(functions: readonly CatnapFunction[]): string[] {
  return [...new Set([...functions.flatMap(settingsOf).map(({ name }) => name), ...RUNTIME_SETTINGS])];
}

/** Matches the names of settings that may come only from a Secret. OpenTelemetry's headers carry credentials. */
export function secretSettingsOf(functions: readonly CatnapFunction[]): RegExp {
  const names = functions.flatMap(settingsOf).flatMap(({ name, secret }) => (secret ? name : []));
  return new RegExp(`^(${[...names, `${TELEMETRY_PREFIX}.*HEADERS`].join("|")})$`);
}

/** Refuses a setting that no function has, one given twice or with a bad value, and a secret one in the clear. */
export function checkSettings(functions: readonly CatnapFunction[], plan: Plan): void {
  const known = settingNamesOf(functions);
  const given = [plan.settings, plan.secretSettings, plan.fileSettings].flatMap(Object.keys);
  for (const [index, name] of given.entries()) {
    if (!known.includes(name) && !name.startsWith(TELEMETRY_PREFIX)) {
      throw new OptionError(`no chosen function has the setting ${name}; there are ${known.join(", ")}`);
    }
    if (given.indexOf(name) !== index) throw new OptionError(`the setting ${name} is given twice`);
    if (Object.hasOwn(plan.settings, name) && secretSettingsOf(functions).test(name)) {
      throw new OptionError(`${name} is secret; put it in a Secret and use --set-secret ${name}=SECRET/KEY`);
    }
  }
  for (const [setting, { name, key }] of Object.entries({ ...plan.secretSettings, ...plan.fileSettings })) {
    // The text is not repeated: it may be the secret value itself, given by mistake.
    if (!isDnsSubdomain(name) || !/^(?!\.$|\.\.)[-.\w]{1,253}$/.test(key)) {
      throw new OptionError(`the setting ${setting} must name a Secret and one of its keys, as SECRET/KEY`);
    }
  }
  for (const fn of functions) {
    // Settings that are missing here may come from a Secret.
    const issue = fn.settings
      ?.safeParse(Object.fromEntries(Object.entries(plan.settings).filter(([, value]) => value)))
      .error?.issues.find(({ path: [name] }) => plan.settings[String(name)]);
    if (issue) throw new OptionError(`--set ${String(issue.path[0])}: ${issue.message}`);
  }
}

/** The longest that the runtime lets a request last. */
export function requestSeconds(plan: Plan): number {
  try {
    const { LOG_LEVEL, CATNAP_TIMEOUT } = plan.settings;
    return Math.ceil((3 * readConfig({ LOG_LEVEL, CATNAP_TIMEOUT }).timeout) / 1000);
  } catch (error) {
    throw error instanceof SettingsError ? new OptionError(`--set ${error.message}`) : error;
  }
}

/** The parts of a host's pod that carry settings. Each host gets only those of its own functions. */
export function podSettingsOf(
  host: Host,
  plan: Plan,
): Pick<Container, "env" | "envFrom" | "volumeMounts"> & { volumes?: Volume[] } {
  const known = settingNamesOf(host.functions);
  const ours = <T>(given: Readonly<Record<string, T>>): [string, T][] =>
    Object.entries(given)
      .filter(([name]) => known.includes(name) || name.startsWith(TELEMETRY_PREFIX))
      .sort(([a], [b]) => (a < b ? -1 : 1));
  const files = ours(plan.fileSettings).map(([setting, secret], index) => ({
    setting,
    secret,
    volume: `setting-${index}`,
  }));
  return {
    env: [
      ...runtimeEnv(host, plan),
      // Kubernetes expands $(NAME) in a value, and reads $$ as one dollar sign.
      ...ours(plan.settings).map(([name, value]) => ({ name, value: value.replaceAll("$", () => "$$") })),
      ...ours(plan.secretSettings).map(([name, secretKeyRef]) => ({ name, valueFrom: { secretKeyRef } })),
      ...files.map(({ setting, secret, volume }) => ({
        name: setting,
        value: `${MOUNTS}/${volume}/${secret.key}`,
      })),
    ],
    // The Secret for settings that no option gives. It need not exist.
    envFrom: unlessEmpty(
      host.functions
        .filter((fn) => settingsOf(fn).length > 0)
        .map((fn) => ({ secretRef: { name: `${fn.name}-settings`, optional: true } })),
    ),
    volumeMounts: unlessEmpty(
      files.map(({ volume }) => ({ name: volume, mountPath: `${MOUNTS}/${volume}`, readOnly: true })),
    ),
    volumes: unlessEmpty(
      files.map(({ volume, secret: { name, key } }) => ({
        name: volume,
        secret: { secretName: name, items: [{ key, path: key }] },
      })),
    ),
  };
}

/** Tells the runtime what its source reports, so that it knows which waits need the alarm. */
function runtimeEnv(host: Host, plan: Plan): EnvVar[] {
  const knative = plan.source === "knative";
  return Object.entries({
    CATNAP_NAMESPACE: plan.namespace,
    CATNAP_SOURCE: knative ? undefined : plan.source,
    CATNAP_WATCH_NAMESPACES: plan.watchNamespaces?.join(","),
    CATNAP_INPUTS: plan.inputs,
    CATNAP_WATCH_SECRETS: String(plan.watchSecrets),
    CATNAP_WATCH_OWN_NAMESPACE: !knative || watchesOwnNamespace(host, plan) ? undefined : "false",
    CATNAP_UNWATCHED_KINDS: knative ? unwatchedKindsOf(host, plan).join(",") : undefined,
    CATNAP_RESYNC: plan.resync,
    CATNAP_AUDIENCE: audienceOf(host, plan),
    CATNAP_SENDERS: plan.verifySenders ? sendersOf(host, plan).join(",") : undefined,
  }).flatMap(([name, value]) => (value ? [{ name, value }] : []));
}

function unlessEmpty<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}
