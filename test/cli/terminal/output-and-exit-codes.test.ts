import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { expect, test } from "vitest";
import { portFiles } from "../../../cli/import/index.ts";
import { projectFiles } from "../../../cli/project/template.ts";
import { TEAM_SOURCE } from "../sample-functions.ts";
import { BIN, catnap, folderWith, idleKubeconfig, ROOT, run, start } from "../support.ts";

const COMMANDS = readdirSync(join(ROOT, "cli/commands")).map((file) => file.replace(".ts", ""));

test("--help lists every command, and --version gives the package's", async () => {
  const [help, version] = await Promise.all([catnap(["--help"]), catnap(["--version"])]);

  expect(help).toMatchObject({ status: 0, stderr: "" });
  for (const name of COMMANDS) expect(help.stdout).toMatch(new RegExp(`^  ${name} `, "m"));
  expect(version.stdout.trim()).toBe(JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).version);
});

test.each(COMMANDS)("%s has examples in its help, and the manual has all its options", async (name) => {
  let help = "";
  const program = new Command().configureOutput({ writeOut: (text) => (help += text) });
  (await import(`../../../cli/commands/${name}.ts`)).register(program);
  const [command] = program.commands;
  command.outputHelp();
  expect(help).toMatch(new RegExp(`Examples:\\n.*catnap ${name}`, "s"));

  const page = (path) => readFileSync(join(ROOT, "docs", path), "utf8");
  const manual = ["reference.md", "dev.md", "deploy/options.md"].map(page).join("");
  for (const { long } of command.options) expect(manual).toMatch(new RegExp(`${long}[\` ]`));
});

test.concurrent.each([
  [["rendr"], 2, "Did you mean render?"],
  [["render"], 2, "required option '-f"],
  [["serve", "gaurdrails"], 2, 'did you mean "guardrails"?'],
  [["render", "guardrails", "-f", "absent.yaml"], 1, "absent.yaml: no such file or directory"],
  [["status", "guardrails", "--kubeconfig", "absent"], 1, "no kubeconfig at absent"],
  [["send", "localhost:8080", "--ping"], 2, "must be a URL"],
])("a mistake gets a message on standard error and no stack trace: %j", async (args, status, message) => {
  const result = await catnap(args);

  expect(result).toMatchObject({ status, stdout: "", stderr: expect.stringContaining(message) });
  expect(result.stderr).not.toMatch(/^\s+at /m);
  expect(result.stderr).not.toContain("\x1b");
});

test("it ends quietly when the reader of its output has gone", async () => {
  const script = `set -o pipefail; "$0" "$1" render component -f examples/component | true`;
  expect(await run("bash", ["-c", script, process.execPath, BIN])).toEqual({
    status: 0,
    stdout: "",
    stderr: "",
  });
});

test("serve takes the path of a user's function", async () => {
  const env = { PORT: "0", KUBECONFIG: await idleKubeconfig() };
  const args = [BIN, "serve", folderWith({ "index.ts": TEAM_SOURCE })];
  const { match } = await start(process.execPath, args, /"port":(\d+)/, { env });

  const post = async (path) =>
    (await fetch(`http://127.0.0.1:${match[1]}/${path}`, { method: "POST" })).status;
  expect([await post("team"), await post("guardrails")]).toEqual([400, 404]);
});

test("build refuses a schema that no CRD can express, and writes nothing", async () => {
  const cwd = folderWith({
    "index.ts": TEAM_SOURCE.replace("quantitySchema.optional()", "z.map(z.string(), z.int())"),
  });
  const { status, stderr } = await catnap(["build", "."], { cwd });

  expect(status).toBe(1);
  expect(stderr).toContain("spec.memory: a CRD cannot express");
  expect(readdirSync(cwd)).toEqual(["index.ts"]);
});

test("init writes nothing where it would overwrite something", async () => {
  const cwd = folderWith({ "README.md": "mine", test: "a file, where a folder would go" });
  const { status, stderr } = await catnap(["init", "."], { cwd });

  expect(status).toBe(1);
  expect(stderr).toContain("already has README.md, test/greeter.test.ts");
  expect(readdirSync(cwd).sort()).toEqual(["README.md", "test"]);
  expect(readFileSync(join(cwd, "README.md"), "utf8")).toBe("mine");
});

test.each([
  ["--from=", "--from is empty"],
  ["--api-version=v2", "only with --from"],
])("init %s is refused, and does not make the sample project", async (flag, message) => {
  const cwd = folderWith({});
  const { status, stderr } = await catnap(["init", ".", flag], { cwd });

  expect([status, stderr]).toEqual([2, expect.stringContaining(message)]);
  expect(readdirSync(cwd)).toEqual([]);
});

test("init names everything after the kind, and refuses one that could not work", () => {
  const filesFor = (kind, group = "ops.acme.io") =>
    projectFiles({ kind, group, tarball: "vendor/catnap.tgz" });
  const files = filesFor("DNSZone");

  expect([...files].join()).not.toMatch(/greeter/i);
  expect(files.get("examples/dns-zone/hello.yaml")).toContain("apiVersion: ops.acme.io/v1\nkind: DNSZone\n");
  expect(() => filesFor("my-kind")).toThrow("--kind must be");
  expect([...files].join()).not.toContain("watcher");
  for (const path of ["package.json", "README.md", "test/api-key.test.ts"])
    expect(filesFor("ApiKey").get(path)).toMatch(/scaler:? "?watcher/);
  expect(filesFor("ApiKey").get("test/api-key.test.ts")).toContain("checkConvergence(");
  expect(() => filesFor("Zone", "acme")).toThrow("use a domain with a dot");
});

test("init --from a CRD whose plural Knative would guess wrong gives a project that uses the watcher", () => {
  const crd = {
    group: "example.com",
    version: "v1",
    kind: "Index",
    plural: "indices",
    scope: "Cluster",
    schema: {},
    manifest: {},
  };

  const files = projectFiles({ ...crd, tarball: "vendor/catnap.tgz", sources: portFiles(crd, "index") });

  for (const path of ["package.json", "README.md", "test/index.test.ts"])
    expect(files.get(path)).toMatch(/scaler:? "?watcher/);
});
