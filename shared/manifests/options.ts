import { DEFAULT_NAMESPACE, formatDuration, parseDuration } from "../api/index.ts";
import type { Api } from "../kube/index.ts";
import { isDnsLabel, isDnsSubdomain, messageOf } from "../kube/index.ts";
import { parseResync } from "../triggers/knative/index.ts";

/** No image is published. The `.invalid` domain is reserved, so nobody can ever serve one under this name. */
export const PLACEHOLDER_IMAGE = "registry.invalid/catnap:set-your-image";

const DAY = 86_400;

/** An option has a value that cannot be deployed. The message names it as the command line does. */
export class OptionError extends Error {
  override readonly name = "OptionError";
}

/** One key of a Secret in the installation's namespace. */
export interface SecretKey {
  name: string;
  key: string;
}

/** How functions are to be deployed. */
export interface ManifestOptions {
  /** Default: a placeholder that cannot be pulled. */
  image?: string;
  /** A Secret with the registry's credentials. */
  imagePullSecret?: string;
  /** Where functions and sources run. Default: `catnap-system`. */
  namespace?: string;
  /** Default: the whole cluster. */
  watchNamespaces?: readonly string[];
  /** Default: `direct`. */
  wiring?: "direct" | "compact";
  /** Who sends events. Default: `watcher` where the scaler needs it, else `knative`. */
  source?: "knative" | "watcher";
  /** Default: `knative`. */
  scaler?: "knative" | "keda" | "watcher" | "none";
  /** A duration, only for the scaler `watcher`: how long a function stays up after its last event. Default: `15s`. */
  idle?: string;
  /** Default: `all` with `watchNamespaces`, else `labelled`. */
  inputs?: "all" | "labelled";
  /** Default: true with `watchNamespaces`, else false. */
  watchSecrets?: boolean;
  /** A duration. Default: `30m`; under the watcher each function has its own. */
  resync?: string;
  /** Whether to include CRDs. Default: true. */
  crds?: boolean;
  /**
   * Whether the cluster serves an API; it is asked about those of `apisUsedBy`. An optional kind is
   * watched only if served. A kind with several versions is watched in the first that is served, or
   * else in its first. Default: none is.
   */
  serves?(api: Api): boolean;
  /** Settings by name. Each goes to the functions that declare it. */
  settings?: Readonly<Record<string, string>>;
  /** Settings whose value is a Secret's key. */
  secretSettings?: Readonly<Record<string, SecretKey>>;
  /** Settings whose value is the path at which a Secret's key is mounted. */
  fileSettings?: Readonly<Record<string, SecretKey>>;
  /** Accept events only from the installation's own sources. It needs Knative's `authentication-oidc`. */
  verifySenders?: boolean;
  /** Where KEDA's HTTP add-on runs. Default: `keda`. */
  kedaNamespace?: string;
  /** Default: `cluster.local`. Only KEDA's wiring needs it. */
  clusterDomain?: string;
}

type WithoutDefault = "watchNamespaces" | "imagePullSecret" | "idle" | "resync";

/** Checked options with their defaults filled in. */
export type Plan = Required<Omit<ManifestOptions, WithoutDefault>> & Pick<ManifestOptions, WithoutDefault>;

/** Throws {@link OptionError}. */
export function planOf(options: ManifestOptions): Plan {
  const watchNamespaces = options.watchNamespaces && [...new Set(options.watchNamespaces)].sort();
  const scaler = options.scaler ?? "knative";
  const source = options.source ?? (scaler === "watcher" || scaler === "none" ? "watcher" : "knative");
  if (scaler !== "knative" && (scaler === "keda") !== (source === "knative")) {
    const others = source === "knative" ? "knative or keda" : "knative, watcher or none";
    throw new OptionError(`--source ${source} does not work with --scaler ${scaler}; use --scaler ${others}`);
  }
  if (options.idle !== undefined && scaler !== "watcher") {
    throw new OptionError(`--idle has an effect only with --scaler watcher, and the scaler is ${scaler}`);
  }
  const resync = options.resync ?? (source === "knative" ? "30m" : undefined);
  const plan: Plan = {
    image: options.image ?? PLACEHOLDER_IMAGE,
    imagePullSecret: options.imagePullSecret,
    namespace: options.namespace ?? DEFAULT_NAMESPACE,
    watchNamespaces,
    wiring: options.wiring ?? "direct",
    source,
    scaler,
    idle: scaler === "watcher" ? checkedIdle(options.idle ?? "15s") : undefined,
    inputs: options.inputs ?? (watchNamespaces ? "all" : "labelled"),
    watchSecrets: options.watchSecrets ?? watchNamespaces !== undefined,
    resync: resync === undefined ? undefined : checkedResync(resync, source),
    crds: options.crds ?? true,
    serves: options.serves ?? (() => false),
    settings: options.settings ?? {},
    secretSettings: options.secretSettings ?? {},
    fileSettings: options.fileSettings ?? {},
    verifySenders: options.verifySenders ?? false,
    kedaNamespace: options.kedaNamespace ?? "keda",
    clusterDomain: options.clusterDomain ?? "cluster.local",
  };
  const namespace = "the name of a namespace";
  check("--image", plan.image, (image) => /^[A-Za-z0-9[][\w.:/@[\]-]*$/.test(image), "an image reference");
  check("--image-pull-secret", plan.imagePullSecret, isDnsSubdomain, "the name of a Secret");
  check("--namespace", plan.namespace, isDnsLabel, namespace);
  check("--keda-namespace", plan.kedaNamespace, isDnsLabel, namespace);
  check("--cluster-domain", plan.clusterDomain, isDnsSubdomain, "a DNS name");
  if (watchNamespaces?.length === 0) {
    throw new OptionError("--watch-namespaces names no namespace; leave it out to watch the whole cluster");
  }
  for (const name of watchNamespaces ?? []) check("--watch-namespaces", name, isDnsLabel, namespace);
  return plan;
}

function check(flag: string, value: string | undefined, fits: (text: string) => boolean, what: string): void {
  if (value !== undefined && !fits(value)) {
    throw new OptionError(`${flag}: ${JSON.stringify(value)} is not ${what}`);
  }
}

function checkedIdle(text: string): string {
  const seconds = parseDuration(text) ?? 0;
  check("--idle", text, () => seconds > 0 && seconds <= DAY, "a duration above 0s and up to 24h");
  return formatDuration(seconds);
}

/** Only a PingSource limits the period to those of a cron schedule. */
function checkedResync(text: string, source: Plan["source"]): string {
  if (source === "watcher") {
    const seconds = parseDuration(text) ?? 0;
    const fits = Number.isInteger(seconds) && seconds >= 5 && seconds <= DAY;
    check("--resync", text, () => fits, "a duration from 5s to 24h, in whole seconds");
    return formatDuration(seconds);
  }
  try {
    return formatDuration(parseResync(text));
  } catch (error) {
    throw new OptionError(`--resync: ${messageOf(error)}`);
  }
}
