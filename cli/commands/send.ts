import { readFileSync } from "node:fs";
import { type Command, Option } from "commander";
import { isOfKind, type Kind } from "../../shared/api/index.ts";
import { describeRef, isObjectName, type ObjectRef, refOf } from "../../shared/kube/index.ts";
import { kindsOf, loadFunctions, namesKind } from "../project/index.ts";
import { changeEvent, curlCommand, deliver, pingEvent } from "../send/index.ts";
import {
  didYouMean,
  examples,
  filesOption,
  namespaceOption,
  oneLine,
  print,
  tell,
  UsageError,
  UserError,
} from "../terminal/index.ts";
import { readManifests } from "../yaml/index.ts";

interface Options {
  filename?: string[];
  ping?: boolean;
  namespace?: string;
  apiVersion?: string;
  type: "add" | "update" | "delete";
  report?: boolean;
  tokenFile?: string;
  curl?: boolean;
}

type Target = ObjectRef & { plural: string };

export function register(program: Command): void {
  program
    .command("send")
    .description("send a function an event about an object, or a ping")
    .argument("<url>", "the function's address")
    .argument("[kind/name]", "the object that the event is about")
    .addOption(filesOption("send an event for each object in a file or folder"))
    .option("--ping", "send a ping, which makes the function sweep all its objects")
    .addOption(namespaceOption('the namespace of objects that name none (default: "default")'))
    .option("--api-version <version>", "for a kind that none of the functions declares")
    .addOption(
      new Option("--type <type>", "the change").choices(["add", "update", "delete"]).default("update"),
    )
    .option("--report", "print what the pass did; the server needs CATNAP_REPORT=1, as `dev` sets")
    .option("--token-file <file>", "send the bearer token in this file")
    .option("--curl", "print the request as a curl command, and send nothing")
    .addHelpText(
      "after",
      examples(
        [
          "Reconcile one object, and see what happened",
          "catnap send http://127.0.0.1:8080/model-registry modelregistry/demo -n models --report",
        ],
        ["Sweep", "catnap send http://127.0.0.1:8080/guardrails --ping"],
        ["Get a command to run from a pod", "catnap send http://greeter.catnap-system -f hello.yaml --curl"],
      ),
    )
    .action(send);
}

async function send(address: string, object: string | undefined, options: Options): Promise<void> {
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new UsageError(
      "the first argument must be a URL such as http://127.0.0.1:8080/FUNCTION, with no password in it",
    );
  }
  if ([object, options.filename, options.ping].filter(Boolean).length !== 1) {
    throw new UsageError("give exactly one of KIND/NAME, -f FILE and --ping");
  }
  if (options.report) url.search += `${url.search && "&"}report`;
  const events = options.ping
    ? [{ about: "ping", request: pingEvent() }]
    : (await targetsOf(object, options)).map((ref) => ({
        about: describeRef(ref),
        request: changeEvent(options.type, ref, { server: "catnap", plural: ref.plural }),
      }));
  if (options.curl) {
    for (const { request } of events) print(curlCommand(url, request, options.tokenFile));
    return;
  }
  const token = options.tokenFile && readToken(options.tokenFile);
  for (const { about, request } of events) {
    const { status, text } = await deliver(url, request, token);
    tell(`${oneLine(about)}: answered ${status}`);
    if (text) print(text);
  }
}

async function targetsOf(object: string | undefined, options: Options): Promise<Target[]> {
  const kinds = kindsOf((await loadFunctions([])).map(({ fn }) => fn));
  const refs = object
    ? [parseTarget(object, kinds, options.apiVersion)]
    : (await readManifests(options.filename ?? [])).map(({ object }) => refOf(object));
  if (refs.length === 0) throw new UserError("the files hold no object");
  return refs.map(({ namespace = options.namespace ?? "default", ...ref }) => {
    const { scope, plural = `${ref.kind.toLowerCase()}s` } = kinds.find((kind) => isOfKind(kind, ref)) ?? {};
    return { ...ref, plural, namespace: scope === "Cluster" ? undefined : namespace };
  });
}

function parseTarget(text: string, kinds: Kind[], apiVersion: string | undefined): ObjectRef {
  const [, typed = "", name = ""] = /^([A-Za-z][A-Za-z0-9]*)\/(.*)$/s.exec(text) ?? [];
  if (!isObjectName(name))
    throw new UsageError(`"${oneLine(text)}" is not KIND/NAME, such as ConfigMap/settings`);
  const known = kinds.find((kind) => namesKind(typed, kind));
  if (known) return { apiVersion: apiVersion ?? known.apiVersion, kind: known.kind, name };
  if (apiVersion) return { apiVersion, kind: typed, name };
  const hint = didYouMean(
    typed,
    kinds.map(({ kind }) => kind),
  );
  throw new UsageError(`no function declares the kind "${typed}"${hint || "; give its --api-version"}`);
}

function readToken(file: string): string {
  const token = readFileSync(file, "utf8").trim();
  // Checked here, because the error that fetch gives for a bad header quotes it.
  if (!/^[!-~]+$/.test(token)) throw new UserError(`${file} must hold a token and nothing else`);
  return token;
}
