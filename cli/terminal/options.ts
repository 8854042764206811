import { type Command, InvalidArgumentError, Option } from "commander";
import { isDnsLabel } from "../../shared/kube/index.ts";

/** What {@link withClusterOptions} adds. `connect` takes it as it is. */
export interface ClusterOptions {
  kubeconfig?: string;
  context?: string;
}

export function withClusterOptions(command: Command): Command {
  return command
    .option("--kubeconfig <file>", "the kubeconfig to use (default: as kubectl does)", notEmpty)
    .option("--context <name>", "the kubeconfig's context to use", notEmpty);
}

/** An empty value, as from an unset variable, would otherwise mean whichever cluster kubectl uses. */
function notEmpty(text: string): string {
  if (!text) throw new InvalidArgumentError("It is empty.");
  return text;
}

/** `-o`, whose default is the first format. */
export function outputOption(...formats: [string, ...string[]]): Option {
  return new Option("-o, --output <format>", "the format of the output").choices(formats).default(formats[0]);
}

/** `-f`, which takes several paths and can be repeated. */
export function filesOption(description: string): Option {
  return new Option("-f, --filename <file...>", `${description}; - is standard input`);
}

/** `-n`, as kubectl means it. */
export function namespaceOption(description: string): Option {
  return new Option("-n, --namespace <name>", description).argParser(parseNamespace);
}

export function parseNamespace(text: string): string {
  if (!isDnsLabel(text)) throw new InvalidArgumentError("It is not the name of a namespace.");
  return text;
}

/** Parses `a,b`, adding to what an earlier use of the option gave. */
export function commaList(text: string, earlier: string[] = []): string[] {
  const items = text.split(",").flatMap((item) => item.trim() || []);
  if (items.length === 0) throw new InvalidArgumentError("It names nothing.");
  return [...earlier, ...items];
}

/** The section of `--help` that shows examples; give it to `addHelpText("after", …)`. */
export function examples(...pairs: [purpose: string, command: string][]): string {
  return `\nExamples:\n${pairs.map(([purpose, command]) => `  # ${purpose}\n  ${command}`).join("\n\n")}`;
}
