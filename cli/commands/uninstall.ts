import type { Command } from "commander";
import type { CatnapFunction } from "../../shared/api/index.ts";
import { planOf } from "../../shared/manifests/index.ts";
import { COMPACT_NAME } from "../../shared/triggers/knative/index.ts";
import {
  checkFinalizers,
  checkLeftConversions,
  crdsToDelete,
  type DeployFlags,
  deleteCrds,
  deployOptions,
  formatFinding,
  hostNameOf,
  hostsAmong,
  installedObjects,
  isConfiguration,
  nameOf,
  removeAll,
  type Target,
  timeoutOption,
  unlessForbidden,
  unusedWatcher,
  withTarget,
} from "../install/index.ts";
import { loadFunctions } from "../project/index.ts";
import {
  type ClusterOptions,
  examples,
  oneLine,
  tell,
  UserError,
  withClusterOptions,
} from "../terminal/index.ts";

interface Flags extends DeployFlags, ClusterOptions {
  deleteCrds?: boolean;
  dryRun?: boolean;
  timeout: number;
}

export function register(program: Command): void {
  const command = program
    .command("uninstall")
    .description("remove functions from a cluster, keeping CRDs and users' objects")
    .argument("[FUNCTION...]", "the functions to remove (default: all)");
  // What is installed is found by its labels. The rest is accepted so that scripts can pass one set of options.
  for (const option of deployOptions()) command.addOption(option.hideHelp(option.long !== "--namespace"));
  command
    .option("--delete-crds", "first delete the CRDs, and so every object of their kinds and its children")
    .option("--dry-run", "say what would be deleted, and change nothing")
    .addOption(timeoutOption());
  withClusterOptions(command)
    .addHelpText(
      "after",
      examples(
        ["See what would go, and which finalizers would be left", "catnap uninstall --dry-run"],
        ["Remove a function and all that it made", "catnap uninstall guardrails --delete-crds"],
      ),
    )
    .action(async (args: string[], flags: Flags) => {
      const { namespace } = planOf({ namespace: flags.namespace });
      const functions = (await loadFunctions(args)).map(({ fn }) => fn);
      await withTarget(flags, (target) => uninstall(target, functions, namespace, flags));
    });
}

async function uninstall(
  target: Target,
  functions: CatnapFunction[],
  namespace: string,
  flags: Flags,
): Promise<void> {
  const names = functions.map(({ name }) => name);
  const installed = await installedObjects(target, namespace);
  const all = hostsAmong(installed);
  const hosts = all.filter((host) => host.functions.some((name) => names.includes(name)));
  const staying = hosts.flatMap((host) => host.functions).filter((name) => !names.includes(name));
  if (staying.length > 0) {
    throw new UserError(
      `one service also runs ${oneLine(staying.join(", "))}; name all of its functions, or run "catnap install --wiring compact --reset" with those that are to stay`,
    );
  }
  // Objects whose workload is gone are what an interrupted uninstall left.
  const orphaned = [...names, COMPACT_NAME].filter((name) => !all.some((host) => host.name === name));
  const going = [...hosts.map(({ name }) => name), ...orphaned];
  const own = installed.filter((object) => going.includes(hostNameOf(object)));
  const objects = [
    ...own,
    ...unusedWatcher(
      installed,
      installed.filter((object) => !own.includes(object)),
    ),
  ];
  const crds = flags.deleteCrds ? await crdsToDelete(target, functions, namespace) : [];
  const deletedCrds = crds.map(({ metadata }) => metadata.name);

  tell(`Removing from ${namespace} at ${target.server}`);
  if (!flags.dryRun) {
    // Webhook configurations go first: one could refuse the removal of a finalizer, or outlive its function.
    await removeAll(target, objects.filter(isConfiguration));
    await deleteCrds(target, crds, flags.timeout);
  }
  for (const host of hosts) {
    for (const fn of functions.filter(({ name }) => host.functions.includes(name))) {
      const findings = await unlessForbidden(
        "finalizers",
        checkFinalizers(target, fn, { ...host.options, deletedCrds }),
      );
      for (const finding of findings) tell(formatFinding(finding, process.stderr));
    }
  }
  const conversions = checkLeftConversions(target, functions, namespace, deletedCrds);
  for (const finding of await unlessForbidden("the CRDs' conversion", conversions))
    tell(formatFinding(finding, process.stderr));
  const rest = objects.filter((object) => !isConfiguration(object));
  if (flags.dryRun) {
    for (const object of [...objects.filter(isConfiguration), ...crds, ...rest])
      tell(`would delete ${nameOf(object)}`);
    return;
  }
  await removeAll(target, rest);
  const kept = flags.deleteCrds
    ? "The namespace and your Secrets in it"
    : "CRDs, users' objects and their children, and the namespace";
  tell(objects.length + crds.length > 0 ? `${kept} are kept.` : `Not installed there: ${names.join(", ")}.`);
  const others = all.filter((host) => !hosts.includes(host)).flatMap((host) => host.functions);
  if (others.length > 0) tell(`Still installed: ${oneLine(others.join(", "))}.`);
}
