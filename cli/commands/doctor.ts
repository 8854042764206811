import type { Command } from "commander";
import { planOf } from "../../shared/manifests/index.ts";
import {
  type DeployFlags,
  diagnose,
  formatFinding,
  isProblem,
  optionsOf,
  withDeployOptions,
  withTarget,
} from "../install/index.ts";
import { loadFunctions } from "../project/index.ts";
import { type ClusterOptions, examples, outputOption, print, withClusterOptions } from "../terminal/index.ts";
import { toJson } from "../yaml/index.ts";

interface Flags extends DeployFlags, ClusterOptions {
  output: "text" | "json";
}

export function register(program: Command): void {
  const command = program
    .command("doctor")
    .description("check an installation, and say how to fix what is wrong")
    .argument("[FUNCTION...]", "the functions that should be installed (default: whichever are)");
  withClusterOptions(withDeployOptions(command).addOption(outputOption("text", "json")))
    .addHelpText(
      "after",
      examples(
        ["Check what is installed, with the options that it runs with", "catnap doctor"],
        ["Check a function of your own", "catnap doctor ./functions/greeter --namespace operators"],
      ),
    )
    .action(doctor);
}

async function doctor(args: string[], flags: Flags): Promise<void> {
  const options = optionsOf(flags);
  // Wrong usage is reported before any cluster is needed.
  planOf(options);
  const expected = args.length > 0 ? (await loadFunctions(args)).map(({ fn }) => fn) : [];
  // A named function may share its service with built-in ones.
  const builtIn = (await loadFunctions([])).map(({ fn }) => fn);
  const known = [...expected, ...builtIn.filter((fn) => !expected.some(({ name }) => name === fn.name))];
  const findings = await withTarget(flags, (target) => diagnose(target, { known, expected, options }));
  print(
    flags.output === "json"
      ? toJson({ findings })
      : findings.map((finding) => formatFinding(finding, process.stdout)).join("\n"),
  );
  if (findings.some(isProblem)) process.exitCode = 1;
}
