import { type Command, Option } from "commander";
import type { CatnapFunction } from "../../shared/api/index.ts";
import { apisOf } from "../../shared/api/index.ts";
import type { Api } from "../../shared/kube/index.ts";
import { apisUsedBy, manifestsFor, PLACEHOLDER_IMAGE, planOf } from "../../shared/manifests/index.ts";
import { knativeCanWatch } from "../../shared/triggers/knative/index.ts";
import { type DeployFlags, optionsOf, withDeployOptions, withTarget } from "../install/index.ts";
import { loadFunctions } from "../project/index.ts";
import {
  type ClusterOptions,
  commaList,
  didYouMean,
  examples,
  outputOption,
  print,
  tell,
  UsageError,
  warn,
  withClusterOptions,
} from "../terminal/index.ts";
import { type Format, formatObjects } from "../yaml/index.ts";

interface Flags extends DeployFlags, ClusterOptions {
  apiVersions?: string[];
  discover?: boolean;
  output: Format;
}

export function register(program: Command): void {
  const command = program
    .command("manifests")
    .description("print the YAML to deploy")
    .argument("[FUNCTION...]", "the functions to deploy (default: all)");
  withDeployOptions(command)
    .option(
      "--api-versions <GROUP/VERSION[/KIND],...>",
      "the optional APIs that the cluster serves",
      commaList,
    )
    .addOption(new Option("--discover", "ask the cluster which APIs it serves").conflicts("apiVersions"))
    .addOption(outputOption("yaml", "json"));
  withClusterOptions(command)
    .addHelpText(
      "after",
      examples(
        [
          "One function, for two namespaces",
          "catnap manifests guardrails --image IMAGE --watch-namespaces team-a,team-b",
        ],
        [
          "For OpenShift, without asking a cluster",
          "catnap manifests model-registry --image IMAGE --api-versions route.openshift.io/v1,user.openshift.io/v1",
        ],
        ["On a cluster without Knative", "catnap manifests --image IMAGE --scaler watcher"],
        [
          "All in one process, behind KEDA",
          "catnap manifests --image IMAGE --wiring compact --scaler keda --discover",
        ],
      ),
    )
    .action(printManifests);
}

async function printManifests(args: string[], flags: Flags): Promise<void> {
  if (!flags.discover && (flags.kubeconfig || flags.context)) {
    throw new UsageError("--kubeconfig and --context have an effect only with --discover");
  }
  const functions = (await loadFunctions(args)).map(({ fn }) => fn);
  const serves = flags.discover
    ? await withTarget(flags, (target) => target.servedFor(functions))
    : listedIn(flags.apiVersions ?? [], functions);
  print(formatObjects(manifestsFor(functions, { ...optionsOf(flags), serves }), flags.output));
  if (!flags.image) warn(`the image is the placeholder ${PLACEHOLDER_IMAGE}; give yours with --image`);
  // The watcher asks the cluster itself.
  if (!flags.discover && planOf(optionsOf(flags)).source === "knative")
    for (const line of assumptions(functions, serves)) tell(`note: ${line}`);
}

function listedIn(entries: string[], functions: readonly CatnapFunction[]): (api: Api) => boolean {
  const namesOf = ({ apiVersion, kind }: Api): string[] => [apiVersion, `${apiVersion}/${kind}`];
  const known = apisUsedBy(functions).flatMap(namesOf);
  // Not an error, so that one list, or all of `kubectl api-versions`, serves for any choice of functions.
  if (entries.length > 0 && !entries.some((entry) => known.includes(entry))) {
    warn(`no chosen function uses any of --api-versions${didYouMean(entries[0] ?? "", known)}`);
  }
  return (api) => namesOf(api).some((name) => entries.includes(name));
}

/** What was guessed for lack of a cluster. */
function assumptions(functions: readonly CatnapFunction[], serves: (api: Api) => boolean): string[] {
  const watched = functions
    .flatMap((fn) => [
      { kind: fn.resource, optional: false },
      ...fn.owns,
      ...fn.inputs.filter(({ watch }) => watch !== "never"),
    ])
    .filter(({ kind }) => knativeCanWatch(kind));
  const leftOut = watched.filter(({ kind, optional }) => optional && !apisOf(kind).some(serves));
  const guessed = watched.filter(({ kind, optional }) => {
    const served = apisOf(kind).filter(serves).length;
    return kind.versions.length > 1 && (served > 1 || (served === 0 && !optional));
  });
  const list = (entries: typeof watched): string =>
    [
      ...new Set(entries.map(({ kind }) => `${(apisOf(kind).find(serves) ?? kind).apiVersion}/${kind.kind}`)),
    ].join(", ");
  return [
    ...(leftOut.length > 0
      ? [`not watched, unless --api-versions or --discover finds them: ${list(leftOut)}`]
      : []),
    ...(guessed.length > 0
      ? [`watched in one of several versions, which the cluster must serve: ${list(guessed)}`]
      : []),
  ];
}
