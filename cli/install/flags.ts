import { type Command, Option } from "commander";
import type { ManifestOptions, SecretKey } from "../../shared/manifests/index.ts";
import { commaList, UsageError } from "../terminal/index.ts";

/** What {@link deployOptions} gives. A flag that was left out is undefined, so it differs from a default. */
export type DeployFlags = Omit<ManifestOptions, "serves" | "settings" | "secretSettings" | "fileSettings"> & {
  set?: string[];
  setSecret?: string[];
  setFile?: string[];
};

/** The options that `manifests`, `chart`, `install`, `uninstall` and `doctor` share. */
export function deployOptions(): Option[] {
  return [
    new Option("--image <reference>", "the image that holds the functions"),
    new Option("--image-pull-secret <name>", "a Secret with the registry's credentials"),
    new Option("-n, --namespace <name>", "where functions and sources run (default: catnap-system)"),
    new Option("--watch-namespaces <a,b>", "reconcile only there (default: everywhere)").argParser(commaList),
    new Option("--wiring <wiring>", "a service for each function, or one for all (default: direct)").choices([
      "direct",
      "compact",
    ]),
    new Option(
      "--source <source>",
      "what sends events (default: knative, unless the scaler needs the watcher)",
    ).choices(["knative", "watcher"]),
    new Option("--scaler <scaler>", "what scales to zero (default: knative)").choices([
      "knative",
      "keda",
      "watcher",
      "none",
    ]),
    new Option(
      "--idle <duration>",
      "with --scaler watcher, the time from the last event to zero pods (default: 15s)",
    ),
    new Option(
      "--inputs <which>",
      "the ConfigMaps and Secrets that wake a function (default: all with --watch-namespaces, else labelled)",
    ).choices(["all", "labelled"]),
    new Option("--watch-secrets", "let the source read Secrets (default with --watch-namespaces)"),
    new Option("--no-watch-secrets", "do not let the source read Secrets"),
    new Option(
      "--resync <duration>",
      "the time between sweeps (default: 30m; under the watcher, 12h where it sees everything)",
    ),
    new Option("--no-crds", "leave out the CRDs"),
    new Option("--set <NAME=VALUE>", "give a setting, or one of OTEL_*; may be repeated").argParser(repeated),
    new Option("--set-secret <NAME=SECRET/KEY>", "take a setting from a Secret").argParser(repeated),
    new Option(
      "--set-file <NAME=SECRET/KEY>",
      "mount a Secret's key, and set a setting to its path",
    ).argParser(repeated),
    new Option(
      "--verify-senders",
      "accept events only from our own sources; Knative's need its authentication-oidc",
    ),
    new Option("--keda-namespace <name>", "where KEDA's HTTP add-on runs (default: keda)"),
    new Option("--cluster-domain <domain>", "the cluster's DNS domain, for KEDA (default: cluster.local)"),
  ];
}

export function withDeployOptions(command: Command): Command {
  for (const option of deployOptions()) command.addOption(option);
  return command;
}

export function optionsOf({ set, setSecret, setFile, ...flags }: DeployFlags): ManifestOptions {
  return {
    ...flags,
    settings: assignments("--set", set, (value) => value),
    secretSettings: assignments("--set-secret", setSecret, secretKeyOf),
    fileSettings: assignments("--set-file", setFile, secretKeyOf),
  };
}

function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

/** No message repeats a value: it may be a secret, given by mistake. */
function assignments<T>(flag: string, texts: string[] = [], parse: (value: string) => T): Record<string, T> {
  const values = new Map<string, T>();
  for (const text of texts) {
    const [, name, value = ""] = /^(\w+)=(.*)$/s.exec(text) ?? [];
    if (!name) throw new UsageError(`${flag} needs a setting's name and "=" before the value`);
    if (values.has(name)) throw new UsageError(`the setting ${name} is given twice`);
    values.set(name, parse(value));
  }
  return Object.fromEntries(values);
}

function secretKeyOf(text: string): SecretKey {
  const [name = "", ...key] = text.split("/");
  return { name, key: key.join("/") };
}
