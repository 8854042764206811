import * as z from "zod";
import {
  ClusterRole,
  Deployment,
  formatDuration,
  isOfKind,
  PART_OF,
  Role,
  Secret,
} from "../../shared/api/index.ts";
import { ApiError, type KubeObject, type Manifest, parseJson, type Stored } from "../../shared/kube/index.ts";
import {
  HOST_LABEL,
  INSTALLATION_LABEL,
  type ManifestOptions,
  OptionError,
  type Plan,
  planOf,
} from "../../shared/manifests/index.ts";
import { COMPACT_NAME } from "../../shared/triggers/knative/index.ts";
import {
  FRONT_NAME,
  SUBSCRIPTION_ANNOTATION,
  SUBSCRIPTION_SUFFIX,
  type Subscription,
  subscriptionSchema,
  WATCHER_NAME,
} from "../../shared/watcher/index.ts";
import { UserError } from "../terminal/index.ts";
import { HOST_KINDS, KnativeService, WEBHOOK_KINDS } from "./kinds.ts";
import type { Target } from "./target.ts";

const optionalRef = z.object({ name: z.string(), optional: z.boolean().default(false) });

const containerSchema = z.object({
  image: z.string().default(""),
  args: z.array(z.string()).default([]),
  env: z
    .array(
      z.object({
        name: z.string(),
        value: z.string().optional(),
        valueFrom: z.object({ secretKeyRef: optionalRef.extend({ key: z.string() }).optional() }).optional(),
      }),
    )
    .default([]),
  envFrom: z.array(z.object({ secretRef: optionalRef.optional() })).default([]),
});

const podSchema = z.object({
  imagePullSecrets: z.array(z.object({ name: z.string() })).default([]),
  containers: z.array(containerSchema),
  volumes: z
    .array(
      z.object({
        secret: z
          .object({ secretName: z.string(), items: z.array(z.object({ key: z.string() })).default([]) })
          .optional(),
      }),
    )
    .default([]),
});

const workloadSchema = z.object({ spec: z.object({ template: z.object({ spec: podSchema }) }) });

/**
 * A host as its workload describes it. Nothing else records the options, so this also holds for an
 * installation made with kubectl or changed by a kustomize patch.
 */
export interface DeployedHost {
  name: string;
  namespace: string;
  functions: string[];
  pod: z.infer<typeof podSchema>;
  container: z.infer<typeof containerSchema>;
  /** All but the functions' settings. */
  options: ManifestOptions;
}

/** Whether Catnap generated an object. Labels alone do not tell, since Knative copies them to the objects that it creates. */
export function isGenerated({ metadata: { labels = {}, ownerReferences = [] } }: KubeObject): boolean {
  const derived = ownerReferences.some(({ apiVersion }) => /(knative\.dev|keda\.sh)\//.test(apiVersion));
  return !derived && Object.entries(PART_OF).every(([key, value]) => labels[key] === value);
}

/** The host that a generated object belongs to. */
export function hostNameOf(object: KubeObject): string {
  return object.metadata.labels?.[HOST_LABEL] ?? "";
}

/** Every object of the installation in a namespace, in the order to delete them. */
export async function installedObjects(target: Target, namespace: string): Promise<Stored[]> {
  const usual = HOST_KINDS.filter((kind) => !WEBHOOK_KINDS.includes(kind));
  const objects = await listGenerated(target, usual, namespace);
  const hasFront = objects.some((object) => hostNameOf(object) === FRONT_NAME);
  // Without webhooks no right to these kinds is needed, and few who run `doctor` may read Secrets.
  const lists = WEBHOOK_KINDS.map((kind) =>
    listGenerated(target, [kind], namespace).catch((error: unknown) => {
      if (error instanceof ApiError && error.code === 403 && (!hasFront || kind === Secret)) return [];
      throw error;
    }),
  );
  const all = [...objects, ...(await Promise.all(lists)).flat()];
  return HOST_KINDS.flatMap((kind) => all.filter((object) => isOfKind(kind, object)));
}

/** The hosts of every installation in the cluster. */
export async function hostsInCluster(target: Target): Promise<DeployedHost[]> {
  return hostsAmong(await listGenerated(target, [KnativeService, Deployment], true));
}

/** The Roles and ClusterRoles of every installation in the cluster. */
export function rolesInCluster(target: Target): Promise<Stored[]> {
  return listGenerated(target, [Role, ClusterRole], true);
}

/** The hosts whose workloads are among these objects, whether generated or live. */
export function hostsAmong(objects: readonly Manifest[]): DeployedHost[] {
  return objects.flatMap((object) => {
    const pod = workloadSchema.safeParse(object).data?.spec.template.spec;
    const container = pod?.containers.find(({ args }) => args[0] === "serve");
    if (!pod || !container) return [];
    const { name, namespace = "" } = object.metadata;
    const env = (setting: string): string | undefined =>
      container.env.find((entry) => entry.name === setting)?.value;
    const secrets = env("CATNAP_WATCH_SECRETS");
    const source = env("CATNAP_SOURCE") === "watcher" ? "watcher" : "knative";
    const ownScaler = source === "knative" ? "keda" : container.args.includes("--watch") ? "none" : "watcher";
    const scaler = isOfKind(KnativeService, object) ? "knative" : ownScaler;
    const options: ManifestOptions = {
      namespace,
      source,
      scaler,
      idle: scaler === "watcher" ? idleOf(objects, name) : undefined,
      wiring: name === COMPACT_NAME ? "compact" : "direct",
      image: container.image,
      imagePullSecret: pod.imagePullSecrets[0]?.name,
      watchNamespaces: env("CATNAP_WATCH_NAMESPACES")
        ?.split(",")
        .map((item) => item.trim()),
      inputs: z.enum(["all", "labelled"]).safeParse(env("CATNAP_INPUTS")).data,
      watchSecrets: secrets ? ["1", "true"].includes(secrets) : undefined,
      resync: env("CATNAP_RESYNC"),
      verifySenders: Boolean(env("CATNAP_AUDIENCE")),
    };
    return [
      {
        name,
        namespace,
        functions: container.args.slice(1).filter((arg) => arg !== "--watch"),
        pod,
        container,
        options: { ...options, ...kedaOptions(objects, name) },
      },
    ];
  });
}

/** The options that a host runs with. Throws if a patch has given it an invalid one. */
export function installedPlan(host: DeployedHost): Plan {
  try {
    return planOf(host.options);
  } catch (error) {
    if (!(error instanceof OptionError)) throw error;
    throw new UserError(
      `${host.name} is installed with a value that cannot work (${error.message}); correct it, or run "catnap install --reset"`,
    );
  }
}

function idleOf(objects: readonly Manifest[], host: string): string | undefined {
  const scale = objects
    .filter((object) => hostNameOf(object) === host)
    .map((object) => subscriptionIn(object)?.scale)
    .find(Boolean);
  return scale && formatDuration(scale.idle);
}

/** The subscription that a Lease holds; undefined if it has none that the watcher could read. */
export function subscriptionIn({ metadata }: KubeObject): Subscription | undefined {
  return parseJson(metadata.annotations?.[SUBSCRIPTION_ANNOTATION], subscriptionSchema());
}

/** The objects of the watcher and the front that no staying subscription needs. All functions of a namespace share them. */
export function unusedWatcher(installed: readonly Stored[], staying: readonly KubeObject[]): Stored[] {
  const leases = staying.filter(({ metadata }) => metadata.name.endsWith(SUBSCRIPTION_SUFFIX));
  const objectsOf = (...hosts: string[]): Stored[] =>
    installed.filter((object) => hosts.includes(hostNameOf(object)));
  if (leases.length === 0) return objectsOf(WATCHER_NAME, FRONT_NAME);
  // A subscription that cannot be read may have webhooks.
  const needsFront = leases.map(subscriptionIn).some((each) => !each || each.webhooks);
  const hasLoneWatcher = staying.some((object) => isDeployment(object, WATCHER_NAME));
  return !needsFront && hasLoneWatcher ? objectsOf(FRONT_NAME) : [];
}

export function isDeployment(object: KubeObject, name: string): boolean {
  return isOfKind(Deployment, object) && object.metadata.name === name;
}

function kedaOptions(objects: readonly Manifest[], host: string): ManifestOptions {
  const alias = z.object({ spec: z.object({ externalName: z.string() }) });
  const address = objects
    .filter((object) => hostNameOf(object) === host)
    .map((object) => alias.safeParse(object).data?.spec.externalName)
    .find(Boolean);
  const [, kedaNamespace, clusterDomain] = /^[^.]+\.([^.]+)\.svc\.(.+)$/.exec(address ?? "") ?? [];
  return { kedaNamespace, clusterDomain };
}

async function listGenerated(
  target: Target,
  kinds: typeof HOST_KINDS,
  installation: string | true,
): Promise<Stored[]> {
  const lists = await Promise.all(
    kinds.map(async (kind) => {
      // Roles are in the watched namespaces too.
      const isLocal = kind.scope === "Namespaced" && !kind.kind.includes("Role");
      const within = installation !== true && isLocal ? installation : undefined;
      const query = { namespace: within, labels: { [INSTALLATION_LABEL]: installation } };
      return (await target.serves(kind)) ? target.list(kind, query) : [];
    }),
  );
  return lists.flat().filter(isGenerated);
}
