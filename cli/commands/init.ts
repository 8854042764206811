import { lstatSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { type Command, Option } from "commander";
import { crdName, portFiles, type ReadOptions, readCrds } from "../import/index.ts";
import {
  functionNameFor,
  needsWatcher,
  type Project,
  packCatnap,
  projectFiles,
  tarballName,
} from "../project/index.ts";
import { examples, shellWord, tell, UsageError, UserError, withClusterOptions } from "../terminal/index.ts";

interface Options extends ReadOptions {
  kind: string;
  group: string;
  from?: string;
}

export function register(program: Command): void {
  withClusterOptions(program.command("init"))
    .description("start a project with a kind of your own, or a port of an existing operator")
    .argument("<dir>", "the project's folder; no file in it is overwritten")
    .option("--kind <kind>", "the name of the kind; with --from, which of several CRDs", "Greeter")
    .option("--group <domain>", "its API group", "example.com")
    .addOption(
      new Option(
        "--from <crd>",
        "port the operator of this CRD: a file, a folder, - or its name in the cluster",
      ).conflicts("group"),
    )
    .option("--api-version <version>", "with --from, the version to take (default: the stored one)")
    .addHelpText(
      "after",
      examples(
        ["Start from the sample kind", "catnap init my-operator"],
        ["Name it yourself", "catnap init backups --kind BackupPlan --group ops.example.com"],
        ["Port an operator, and leave its CRD as it is", "catnap init memcached --from config/crd/bases"],
      ),
    )
    .action(init);
}

async function init(dir: string, options: Options, command: Command): Promise<void> {
  if (options.from === "") throw new UsageError("--from is empty");
  if (!options.from && (options.apiVersion || options.kubeconfig || options.context)) {
    throw new UsageError("--api-version, --kubeconfig and --context have an effect only with --from");
  }
  const chosenKind = command.getOptionValueSource("kind") === "cli" ? options.kind : undefined;
  const { kind, group, plural, sources }: Omit<Project, "tarball"> = options.from
    ? await portOf(options.from, chosenKind, options)
    : options;
  const tarball = `vendor/${tarballName()}`;
  const texts = projectFiles({ kind, group, plural, tarball, sources });
  const taken = [...texts.keys(), tarball].filter((path) => isTaken(dir, path));
  if (taken.length > 0) {
    throw new UserError(
      `${dir} already has ${taken.join(", ")}, so nothing was written; choose another folder`,
    );
  }
  for (const [path, content] of [...texts, [tarball, await packCatnap()] as const]) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content, { flag: "wx" });
  }
  const steps = [
    ...(resolve(dir) === process.cwd() ? [] : [`cd ${shellWord(dir)}`]),
    "npm install",
    "npm test",
    "npm run dev",
  ];
  tell(`Made a project for the kind ${kind}. Next:\n\n${steps.map((step) => `  ${step}`).join("\n")}`);
  if (sources)
    tell("\nThe sample in examples/ has only the required fields. Put a real object in its place.");
  if (needsWatcher({ kind, group, plural }))
    tell(`\nKnative cannot watch ${kind}, so the project needs the watcher, and uses --scaler watcher.`);
}

async function portOf(
  from: string,
  kind: string | undefined,
  options: ReadOptions,
): Promise<Omit<Project, "tarball">> {
  const all = await readCrds([from], options);
  const [crd, ...others] = all.filter((each) => !kind || kind === each.kind || kind === crdName(each));
  if (!crd || others.length > 0) {
    throw new UsageError(`choose one CRD with --kind: ${all.map(crdName).join(", ")}`);
  }
  return {
    kind: crd.kind,
    group: crd.group,
    plural: crd.plural,
    sources: portFiles(crd, functionNameFor(crd.kind)),
  };
}

/** Whether something is at the path, or a file is where one of its folders would go. */
function isTaken(dir: string, path: string): boolean {
  try {
    return Boolean(lstatSync(join(dir, path)));
  } catch (error) {
    return !(error instanceof Error && "code" in error && error.code === "ENOENT");
  }
}
