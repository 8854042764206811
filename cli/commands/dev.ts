import { type Command, InvalidArgumentError, Option } from "commander";
import { formatDuration, parseDuration } from "../../shared/api/index.ts";
import type { DevOptions } from "../dev/index.ts";
import { commaList, examples, UsageError } from "../terminal/index.ts";

interface Flags {
  port: number;
  dir: string;
  idle: number;
  resync?: string;
  source?: "knative" | "watcher";
  scaler?: "knative" | "watcher" | "none";
  wiring: "direct" | "compact";
  watchNamespaces?: string[];
  set?: Record<string, string>;
  examples?: boolean;
  once?: boolean;
  inspect?: boolean;
  inspectPort?: number;
  kubeconfig?: string;
  context?: string;
  installCrds?: boolean;
}

export function register(program: Command): void {
  program
    .command("dev")
    .summary("run functions on a local control plane, and watch them wake and sleep")
    .description(
      "Starts a real etcd, kube-apiserver and kube-controller-manager, plays Knative or runs the watcher, and applies the examples.\nA function of your own is reloaded when you save it.",
    )
    .argument("[function...]", "names or paths (default: all)")
    .option("--port <number>", "where to listen on 127.0.0.1; 0 picks a free port", parsePort, 8080)
    .option("--dir <folder>", "where the cluster is kept between starts", ".catnap")
    .addOption(
      new Option("--idle <duration>", "how long a function stays awake after a request")
        .argParser(parseIdle)
        .default(10_000, "10s"),
    )
    .option("--resync <duration>", "the time between sweeps (default: as in manifests)")
    .addOption(
      new Option(
        "--source <source>",
        "what sends events (default: knative, unless the scaler needs the watcher)",
      ).choices(["knative", "watcher"]),
    )
    .addOption(
      new Option("--scaler <scaler>", "what scales to zero (default: knative)").choices([
        "knative",
        "watcher",
        "none",
      ]),
    )
    .addOption(
      new Option("--wiring <wiring>", "a process for each function, or one for all")
        .choices(["direct", "compact"])
        .default("direct"),
    )
    .option("--watch-namespaces <a,b>", "reconcile only in these namespaces", commaList)
    .option("--set <NAME=VALUE>", "give the functions a setting; may be repeated", addSetting)
    .option("--examples", "apply the examples (default, except with --kubeconfig)")
    .option("--no-examples", "do not apply them")
    .option("--once", "exit when the examples are ready and the functions asleep")
    .addOption(
      new Option("--inspect", "keep the functions awake, and open to a debugger on 127.0.0.1").conflicts(
        "once",
      ),
    )
    .addOption(
      new Option("--inspect-port <number>", "the first process's port for that (default: 9229)")
        .argParser(parsePort)
        .implies({ inspect: true }),
    )
    .option("--kubeconfig <file>", "use this cluster, with its account, in place of a local one")
    .option("--context <name>", "the context in that kubeconfig")
    .option("--install-crds", "apply the functions' CRDs to that cluster")
    .addHelpText(
      "after",
      examples(
        ["watch one function build its examples", "catnap dev model-registry"],
        ["work on the functions of this project", "catnap dev ."],
        ["do the same under the watcher, with no Knative", "catnap dev . --scaler watcher"],
        ["check in CI that their examples become ready", "catnap dev . --once --idle 1s --port 0"],
        ["run them against a cluster of your own", "catnap dev . --kubeconfig ~/.kube/config --install-crds"],
      ),
    )
    .action(async (functions: string[], flags: Flags) => {
      const options = optionsOf(functions, flags);
      const { runDev } = await import("../dev/index.ts");
      await runDev(options);
    });
}

function optionsOf(functions: string[], flags: Flags): DevOptions {
  const {
    port,
    dir,
    idle,
    resync,
    source,
    scaler,
    wiring,
    watchNamespaces,
    kubeconfig,
    context,
    installCrds,
  } = flags;
  // An empty value, as from an unset variable, would mean kubectl's cluster or the working folder.
  for (const [name, value] of Object.entries({ kubeconfig, context, dir }))
    if (value === "") throw new UsageError(`--${name} is empty`);
  if (!kubeconfig && (context !== undefined || installCrds)) {
    throw new UsageError(`${installCrds ? "--install-crds" : "--context"} needs --kubeconfig`);
  }
  // Under the other scalers `dev` itself stops an idle function.
  const watcherIdle = scaler === "watcher" ? formatDuration(idle / 1000) : undefined;
  const installation = { resync, source, scaler, wiring, watchNamespaces, idle: watcherIdle };
  return {
    functions,
    port,
    dir,
    idle,
    inspectPort: flags.inspect ? (flags.inspectPort ?? 9229) : undefined,
    once: flags.once ?? false,
    examples: flags.examples ?? !kubeconfig,
    installation,
    settings: flags.set ?? {},
    existing: kubeconfig ? { kubeconfig, context, installCrds } : undefined,
  };
}

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65535) throw new InvalidArgumentError("Use 0 to 65535.");
  return Number(text);
}

function parseIdle(text: string): number {
  const seconds = parseDuration(text);
  if (!seconds || seconds > 86_400) throw new InvalidArgumentError("Use a duration such as 10s, up to 24h.");
  return seconds * 1000;
}

function addSetting(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ""] = /^([A-Za-z_]\w*)=(.*)$/s.exec(text) ?? [];
  // Commander would repeat the text, which may be a secret.
  if (!name) throw new UsageError("--set takes NAME=VALUE");
  return { ...earlier, [name]: value };
}
