import type { Command } from "commander";
import type { CatnapFunction } from "../../shared/api/index.ts";
import { manifestsFor, PLACEHOLDER_IMAGE } from "../../shared/manifests/index.ts";
import {
  applyChanges,
  changesFor,
  checkSchemaChanges,
  type DeployFlags,
  formatFinding,
  isProblem,
  nameOf,
  optionsOf,
  preflight,
  type Target,
  timeoutOption,
  withDeployOptions,
  withTarget,
} from "../install/index.ts";
import { loadFunctions } from "../project/index.ts";
import {
  type ClusterOptions,
  examples,
  tell,
  UsageError,
  UserError,
  withClusterOptions,
} from "../terminal/index.ts";

interface Flags extends DeployFlags, ClusterOptions {
  reset?: boolean;
  dryRun?: boolean;
  wait: boolean;
  timeout: number;
}

export function register(program: Command): void {
  const command = program
    .command("install")
    .description("install or upgrade functions in a cluster")
    .argument("[FUNCTION...]", "the functions to install (default: all)");
  withDeployOptions(command)
    .option("--reset", "let installed options that are left out go back to their defaults")
    .option("--dry-run", "check everything, and change nothing")
    .option("--no-wait", "do not wait until all is ready")
    .addOption(timeoutOption());
  withClusterOptions(command)
    .addHelpText(
      "after",
      examples(
        ["One function, for the whole cluster", "catnap install model-registry --image IMAGE"],
        [
          "With a setting, and a token from a Secret",
          "catnap install authentik-application --image IMAGE --set AUTHENTIK_URL=https://auth.example.com --set-file AUTHENTIK_TOKEN_FILE=authentik/token",
        ],
      ),
    )
    .action(async (args: string[], flags: Flags) => {
      if (!flags.image || flags.image === PLACEHOLDER_IMAGE) {
        throw new UsageError(
          "no image is published: build the Dockerfile, push it to your registry, and give it with --image",
        );
      }
      const functions = (await loadFunctions(args)).map(({ fn }) => fn);
      // Wrong usage is reported before any cluster is needed.
      manifestsFor(functions, optionsOf(flags));
      await withTarget(flags, (target) => install(target, functions, flags));
    });
}

async function install(target: Target, functions: CatnapFunction[], flags: Flags): Promise<void> {
  const options = optionsOf(flags);
  const names = functions.map(({ name }) => name).join(", ");
  tell(`Checking ${target.server} for ${names}`);
  const changes = await changesFor(target, functions, options);
  const findings = await preflight(target, functions, changes, { options, reset: flags.reset ?? false });
  findings.push(
    ...(await checkSchemaChanges(
      target,
      changes.apply.map(({ object }) => object),
      functions.map(({ resource }) => resource),
    )),
  );
  for (const finding of findings) if (finding.level !== "ok") tell(formatFinding(finding, process.stderr));
  if (findings.some(isProblem)) throw new UserError("nothing was changed");

  if (flags.dryRun) {
    for (const { object, live } of changes.apply)
      tell(`would ${live ? "apply" : "create"} ${nameOf(object)}`);
    for (const object of changes.remove) tell(`would delete ${nameOf(object)}`);
    return;
  }
  const doctor = `catnap doctor${flags.namespace ? ` --namespace ${flags.namespace}` : ""}`;
  await applyChanges(target, changes, { wait: flags.wait, timeout: flags.timeout, doctor });
  tell(`Installed ${names} in ${changes.plan.namespace}. "${doctor}" shows when each has swept.`);
}
