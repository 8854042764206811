import { ConfigMap, type Pass, Secret, SecurityContextConstraints } from "catnap";
import { type Generated, generate } from "./auto-config/generate.ts";
import { Blocked } from "./blocked.ts";
import { type Images, readImages, type Settings } from "./images.ts";
import { CONFIG_KEYS, servingSecretName } from "./names.ts";
import type { Plan, Role } from "./plan.ts";
import type { AutoConfigState } from "./resource.ts";

/** A ConfigMap that a program mounts, and the text under its key. */
export interface Config {
  name: string;
  text: string;
}

/** All that the children are built from, besides the object. */
export interface Inputs {
  images: Images;
  configs: Partial<Record<Role, Config>>;
  /** The Secrets to mount in the first container. */
  secrets: string[];
  /** The generated ConfigMaps that are wanted. */
  configMaps: ConfigMap[];
  generated?: Generated;
  openShift: boolean;
}

/** Reads every input and applies nothing. Throws {@link Blocked} while one is missing. */
export async function readInputs(
  plan: Plan,
  previous: AutoConfigState | undefined,
  pass: Pass<Settings>,
): Promise<Inputs> {
  const [images, openShift] = await Promise.all([
    readImages(plan, pass),
    pass.serves(SecurityContextConstraints),
  ]);
  const generated = plan.auto && (await generate(plan, plan.auto, previous, pass));
  const { configs, configMaps } = await readConfigs(plan, generated, pass);

  const endpoints = generated ? [generated.generator, ...generated.detectors] : [];
  const discovered = endpoints.flatMap(({ tlsSecret }) => tlsSecret ?? []);
  const secrets = [...new Set([...discovered, ...(plan.spec.tlsSecrets ?? [])])];
  // Do not wait for the object's own certificate: OpenShift issues it only once we have made the Service.
  const needed = secrets.filter((name) => name !== servingSecretName(plan));
  const found = await Promise.all(needed.map((name) => pass.exists(Secret, name)));
  const missing = needed.filter((_, index) => !found[index]).map((name) => `Secret ${name} does not exist`);
  if (missing.length > 0) throw new Blocked("SecretMissing", missing.join("; "));

  return { images, configs, secrets, configMaps, generated, openShift };
}

async function readConfigs(
  plan: Plan,
  generated: Generated | undefined,
  pass: Pass,
): Promise<Pick<Inputs, "configs" | "configMaps">> {
  const ours = new Map(Object.values(generated?.configMaps ?? {}).map((map) => [map.metadata.name, map]));
  const configs: Inputs["configs"] = {};
  const missing: string[] = [];

  for (const role of plan.roles) {
    const name = plan.userConfigs[role] ?? generated?.configMaps[role]?.metadata.name;
    if (!name) continue;
    const key = CONFIG_KEYS[role];
    const configMap = ours.get(name) ?? (await pass.get(ConfigMap, name));
    // kubectl stores a file that is not UTF-8 as binary data, which mounts just as well.
    const text = configMap?.data?.[key] ?? configMap?.binaryData?.[key];
    if (!configMap || text === undefined) {
      missing.push(`ConfigMap ${name} ${configMap ? `has no key ${key}` : "does not exist"}`);
      continue;
    }
    configs[role] = { name, text };
    // The spec names a ConfigMap that we once generated. We go on applying it, or it would be pruned while in use.
    if (name.endsWith("-auto-config") && !ours.has(name) && !(await pass.holder(configMap))) {
      ours.set(name, ConfigMap.build({ metadata: { name }, data: configMap.data }));
    }
  }
  if (missing.length > 0) throw new Blocked("ConfigMapMissing", missing.join("; "));
  return { configs, configMaps: [...ours.values()] };
}
