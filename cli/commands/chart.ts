import { type Command, InvalidArgumentError } from "commander";
import { DEFAULT_NAMESPACE } from "../../shared/api/index.ts";
import { isDnsLabel } from "../../shared/kube/index.ts";
import { chartFor, writeChart } from "../chart/index.ts";
import { type DeployFlags, deployOptions, optionsOf } from "../install/index.ts";
import { loadFunctions } from "../project/index.ts";
import { examples, shellCommand, tell } from "../terminal/index.ts";

interface Flags extends DeployFlags {
  name?: string;
  chartVersion: string;
}

export function register(program: Command): void {
  const command = program
    .command("chart")
    .description("write a Helm chart, whose default values are these options")
    .argument("<DIR>", "a new folder, or one that holds an earlier generated chart")
    .argument("[FUNCTION...]", "the functions to deploy (default: all)")
    .option("--name <name>", "the chart's name (default: that of its only function, else catnap)", chartName)
    .option("--chart-version <version>", "the chart's version", semanticVersion, "0.1.0");
  // A chart installs into the release's namespace. That option is accepted so that scripts can pass one set of options.
  for (const option of deployOptions()) command.addOption(option.hideHelp(option.long === "--namespace"));
  command
    .addHelpText(
      "after",
      examples(
        ["This project's functions", "catnap chart chart --image registry.example.com/operators:1.0.0"],
        ["Two functions in one service", "catnap chart chart guardrails component --wiring compact"],
      ),
    )
    .action(async (folder: string, args: string[], flags: Flags) => {
      const functions = (await loadFunctions(args)).map(({ fn }) => fn);
      const [only] = functions.length === 1 ? functions : [];
      const name = flags.name ?? only?.name ?? "catnap";
      writeChart(folder, chartFor(functions, optionsOf(flags), { name, version: flags.chartVersion }));
      const path = /^[./]/.test(folder) ? folder : `./${folder}`;
      const install = ["helm", "install", name, path, "--namespace", flags.namespace ?? DEFAULT_NAMESPACE];
      tell(`Wrote the chart. Install it with: ${shellCommand([...install, "--create-namespace"])}`);
    });
}

function chartName(text: string): string {
  if (!isDnsLabel(text)) throw new InvalidArgumentError("Use lower-case letters, digits and hyphens.");
  return text;
}

function semanticVersion(text: string): string {
  if (!/^\d+\.\d+\.\d+(-[\w.-]+)?(\+[\w.-]+)?$/.test(text)) {
    throw new InvalidArgumentError("Helm needs a semantic version, such as 1.2.0.");
  }
  return text;
}
