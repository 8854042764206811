import { type Admission, inScope } from "../api/index.ts";
import {
  isRecord,
  type Manifest,
  messageOf,
  type Stored,
  withinDeadline,
  withTimeout,
} from "../kube/index.ts";
import {
  accessFor,
  ChangeSet,
  type Context,
  copyOf,
  parsePrimary,
  Reader,
  Redactor,
} from "../reconcile/index.ts";
import { asJson } from "./exact-json.ts";
import { isExempt } from "./exempt.ts";
import { threeWayMerge } from "./three-way-merge.ts";

/** A create or an update of an object of the function's own kind, in the stored version. */
interface AdmissionRequest extends Pick<Admission, "user" | "dryRun"> {
  object: Manifest;
  old: Manifest | undefined;
}

/** How a call of `mutate` or `validate` ended. Secret values are redacted from its reasons and warnings. */
interface Verdict {
  /** `exempt` means that the hook was not called, and `failed` that it threw or ran out of time. */
  outcome: "allowed" | "exempt" | "refused" | "failed";
  /** The object to store. */
  object: Manifest;
  /** Why the write is refused; empty if it is allowed. */
  reasons: string[];
  warnings: string[];
}

/** Milliseconds. The API server waits 30 s in all, and the function may have had to wake first. */
const LONGEST_CALL = 20_000;

/** Calls one of the function's admission hooks. It never throws. */
export async function admit(
  host: Omit<Context, "signal">,
  hook: "mutate" | "validate",
  { object, old, user, dryRun }: AdmissionRequest,
): Promise<Verdict> {
  const { fn, config, settings } = host;
  const redactor = new Redactor(settings.secrets);
  const log = redactor.log(host.log);
  const warnings: string[] = [];
  const verdict = (outcome: Verdict["outcome"], reasons: string[] = [], toStore = object): Verdict => ({
    outcome,
    object: toStore,
    reasons: reasons.map((reason) => redactor.text(reason)),
    warnings: warnings.map((warning) => redactor.text(warning)),
  });
  const { namespace } = object.metadata;
  if (!fn[hook] || !inScope(config, namespace) || isExempt(fn, object, old)) return verdict("exempt");
  for (const each of [object, old]) if (each) redactor.learn(each);
  // A new object has no uid or resourceVersion yet, and parsing needs neither.
  const parse = (raw: Manifest): ReturnType<typeof parsePrimary> => parsePrimary(fn, raw as Stored);

  async function callHook(signal: AbortSignal): Promise<Verdict> {
    const { object: parsed, problems } = parse(object);
    if (problems.spec && !problems.parses) return verdict("refused", [problems.spec]);
    const context = { ...host, log, signal };
    const { create, update, remove, ...reads } = accessFor(
      context,
      new Reader(context, namespace, redactor),
      new ChangeSet(),
      { beforeWrite: () => Promise.reject(new Error("a hook cannot write")) },
    );
    const admission: Admission = {
      ...reads,
      old: old && copyOf(parse(old).object),
      user,
      dryRun,
      warn: (message) => void warnings.push(String(message)),
      conceal: (secret) => redactor.add(secret),
    };
    const result: unknown = await fn[hook]?.(copyOf(parsed), admission);
    if (hook === "mutate") {
      if (!isRecord(result) || !isRecord(result.metadata)) throw new Error("it must return the whole object");
      // The hook saw only the fields that the schema knows, and the merge preserves the others.
      const mutated = threeWayMerge(object, asJson(parsed), asJson(result)) as Manifest;
      const sent = new Set(stringsIn([object, old]));
      // The writer gets the mutated object back, and may have no right to read a Secret that the hook read.
      if (stringsIn(mutated).some((text) => !sent.has(text) && redactor.text(text) !== text))
        throw new Error("it puts a secret value into the object; refer to the Secret by its name");
      return verdict("allowed", [], mutated);
    }
    if (!Array.isArray(result) || result.some((reason) => reason && typeof reason !== "string"))
      throw new Error("it must return a list of reasons as strings, or [] to allow the object");
    const reasons = result.filter(Boolean);
    return verdict(reasons.length > 0 ? "refused" : "allowed", reasons);
  }

  try {
    return await withTimeout(Math.min(config.timeout / 3, LONGEST_CALL), (signal) =>
      withinDeadline(callHook(signal), signal, "it"),
    );
  } catch (error) {
    log.error({ stack: error instanceof Error ? error.stack : undefined }, `${hook} threw`);
    return verdict("failed", [`${hook} of function "${fn.name}" failed: ${messageOf(error)}`]);
  }
}

/** Every key and string in a value. */
function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.entries(value).flat().flatMap(stringsIn) : [];
}
