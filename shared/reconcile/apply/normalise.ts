import { groupOf, isRecord, type KubeObject, type Manifest } from "../../kube/index.ts";

type Fields = Record<string, unknown>;

/** What makes two items of these lists the same. Apply refuses a list that repeats one. */
const IDENTITY = new Map<string, (item: Fields) => unknown>([
  ["env", (item) => item.name],
  ["volumes", (item) => item.name],
  ["imagePullSecrets", (item) => item.name],
  ["volumeMounts", (item) => item.mountPath],
  ["ports", (item) => `${item.containerPort ?? item.port}/${item.protocol}`],
]);

/** `$(NAME)` in a variable's value, or the escape `$$`. */
const REFERENCE = /\$\$|\$\(([^)]*)\)/g;

const WORKLOADS = new Set([
  "/Pod",
  "apps/Deployment",
  "apps/StatefulSet",
  "apps/DaemonSet",
  "batch/Job",
  "batch/CronJob",
]);

export function isSecret({ apiVersion, kind }: KubeObject): boolean {
  return apiVersion === "v1" && kind === "Secret";
}

/** Whether the object is a pod, or makes pods. */
export function isWorkload({ apiVersion, kind }: KubeObject): boolean {
  return WORKLOADS.has(`${groupOf(apiVersion)}/${kind}`);
}

/** Whether the object's spec is a Service's or holds a pod's, whose field names we know. */
export function hasKnownSpec(object: KubeObject): boolean {
  return isWorkload(object) || (object.apiVersion === "v1" && object.kind === "Service");
}

/** A copy of a child in the form that apply accepts and records faithfully. It means the same. */
export function normalise(child: KubeObject): Manifest {
  const { status: _, ...copy }: Manifest = JSON.parse(JSON.stringify(child));
  dropNulls(copy);
  if (isSecret(copy)) return withEncodedData(copy);
  return hasKnownSpec(copy) && copy.spec ? { ...copy, spec: spelledOut(copy.spec, "spec") } : copy;
}

function dropNulls(node: unknown): void {
  if (Array.isArray(node)) node.forEach(dropNulls);
  else if (isRecord(node))
    for (const key in node) {
      if (node[key] === null) delete node[key];
      else dropNulls(node[key]);
    }
}

/** The server turns `stringData` into `data` after it has recorded who owns what. */
function withEncodedData({ stringData, ...secret }: Manifest): Manifest {
  if (!isRecord(stringData)) return secret;
  const encoded = Object.entries(stringData).map(([key, text]) => [
    key,
    Buffer.from(String(text)).toString("base64"),
  ]);
  return { ...secret, data: { ...(isRecord(secret.data) && secret.data), ...Object.fromEntries(encoded) } };
}

/** Keeps the last of repeated items, and states the defaults that we must own to repair or remove them later. */
function spelledOut(node: unknown, field: string): unknown {
  if (Array.isArray(node)) {
    const given = node.map((item) => spelledOut(item, field));
    const items = field === "env" && given.every(isRecord) ? withoutShadowedReferences(given) : given;
    const identify = IDENTITY.get(field);
    if (!identify) return items;
    const identities = items.map((item) => (isRecord(item) ? identify(item) : item));
    return items.filter((_, index) => identities.lastIndexOf(identities[index]) === index);
  }
  if (!isRecord(node)) return node;
  const fields = { ...node };
  for (const key in fields) if (typeof fields[key] === "object") fields[key] = spelledOut(fields[key], key);
  if (field === "ports")
    return {
      ...fields,
      protocol: fields.protocol ?? "TCP",
      ...("port" in fields && { targetPort: fields.targetPort ?? fields.port }),
    };
  if ((field === "containers" || field === "initContainers") && typeof fields.image === "string")
    return { imagePullPolicy: defaultPullPolicy(fields.image), ...fields };
  return field === "httpGet" ? { path: "/", scheme: "HTTP", ...fields } : fields;
}

/**
 * The kubelet expands variables in order, so in `A=1, B=$(A), A=2` B is 1. Only the last A can be applied.
 * A reference to an earlier one therefore gets its text or, if that is not known yet, a renamed copy of it.
 */
function withoutShadowedReferences(env: Fields[]): Fields[] {
  const last = new Map(env.map(({ name }, index) => [name, index]));
  const shadowed = new Map<unknown, Fields & { index: number }>();
  const renamed = new Map<number, string>();
  const resolve = (reference: string, name: string | undefined): string => {
    const earlier = shadowed.get(name);
    if (!earlier) return reference;
    const { value = "", valueFrom, index } = earlier;
    if (!valueFrom && !String(value).includes("$")) return String(value);
    renamed.set(index, `CATNAP_${index}_${name}`);
    return `$(${renamed.get(index)})`;
  };
  const resolved = env.map((given, index) => {
    const { name, value } = given;
    const variable =
      typeof value === "string" ? { ...given, value: value.replace(REFERENCE, resolve) } : given;
    if (last.get(name) === index) shadowed.delete(name);
    else shadowed.set(name, { ...variable, index });
    return variable;
  });
  return resolved.map((variable, index) => ({ ...variable, name: renamed.get(index) ?? variable.name }));
}

/** The server works this out only once, and would keep the first image's policy for every later one. */
function defaultPullPolicy(image: string): string {
  const [name = "", digest] = image.split("@");
  const tag = /:([^:/]+)$/.exec(name)?.[1] ?? (digest ? "" : "latest");
  return tag === "latest" ? "Always" : "IfNotPresent";
}
