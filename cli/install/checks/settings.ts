import * as z from "zod";
import type { CatnapFunction } from "../../../shared/api/index.ts";
import { Secret } from "../../../shared/api/index.ts";
import { PLACEHOLDER_IMAGE } from "../../../shared/manifests/index.ts";
import { REDACTED, Redactor } from "../../../shared/reconcile/index.ts";
import type { DeployedHost } from "../installed.ts";
import type { Target } from "../target.ts";
import { type Finding, orOk, problem } from "./finding.ts";

const dataSchema = z
  .record(
    z.string(),
    z.string().transform((value) => Buffer.from(value, "base64").toString()),
  )
  .default({});

/** Whether a host's pod can start: its image is real, its Secrets exist, and its functions accept their settings. */
export async function checkSettings(
  target: Target,
  host: DeployedHost,
  functions: readonly CatnapFunction[],
): Promise<Finding[]> {
  const { namespace, container, pod } = host;
  const findings: Finding[] = [];
  const read = async (name: string): Promise<Record<string, string> | undefined> => {
    const secret = await target.get(Secret, { name, namespace });
    return secret && dataSchema.parse(secret.data);
  };
  const need = async (name: string, key?: string): Promise<string | undefined> => {
    const data = await read(name);
    if (data && (key === undefined || Object.hasOwn(data, key))) return key && data[key];
    const text = `${host.name} needs ${data ? `the key ${key} in ` : ""}the Secret ${namespace}/${name}`;
    findings.push(
      problem(
        text,
        data ? "add that key" : `create it${key ? ` with the key ${key}` : ""}, and its namespace if need be`,
      ),
    );
    return undefined;
  };

  if (container.image === PLACEHOLDER_IMAGE) {
    findings.push(
      problem(
        `${host.name} has the placeholder image`,
        "build the Dockerfile, push it, and give it with --image or kustomize's images",
      ),
    );
  }
  for (const { name } of pod.imagePullSecrets) await need(name);
  for (const { secret } of pod.volumes)
    for (const { key } of secret?.items ?? []) await need(secret?.secretName ?? "", key);
  const env: Record<string, string | undefined> = {};
  for (const { secretRef } of container.envFrom)
    Object.assign(env, secretRef && (await read(secretRef.name)));
  for (const { name, value, valueFrom: { secretKeyRef: ref } = {} } of container.env) {
    if (ref?.optional) env[name] = (await read(ref.name))?.[ref.key];
    else env[name] = ref ? await need(ref.name, ref.key) : value?.replaceAll("$$", "$");
  }
  if (findings.length === 0) findings.push(...functions.flatMap((fn) => refusals(fn, env)));
  return orOk(findings, `${host.name} has its image and settings`);
}

function refusals(fn: CatnapFunction, env: Record<string, string | undefined>): Finding[] {
  const given = Object.fromEntries(Object.entries(env).filter(([, value]) => value));
  // A function's own message may quote any setting's value, which may be from a Secret.
  const redactor = new Redactor(Object.values(given).flatMap((value) => value ?? []));
  return (fn.settings?.safeParse(given).error?.issues ?? []).map(({ path: [name], message }) => {
    const value = given[String(name)];
    const text = redactor.text(message);
    // The redactor leaves short values alone.
    const why = value ? `: ${text.replaceAll(value, REDACTED)}` : name ? " is not set" : `: ${text}`;
    return problem(
      `${fn.name} would not start: ${String(name ?? "its settings")}${why}`,
      `give it with --set or --set-secret, or in the Secret ${fn.name}-settings`,
    );
  });
}
