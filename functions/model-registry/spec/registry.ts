import type { Container, Deployment, Labels, Live } from "catnap";
import { type Database, databasesOf, generatedDatabase } from "./database.ts";
import { inheritedImages, lostIstio, usesMlmd } from "./history.ts";
import { chooseImage, DEFAULT_IMAGES, type ImageChoice, type Images } from "./images.ts";
import { type GatewayConfig, gatewayConfigOf, type Mesh, meshOf } from "./istio.ts";
import { type AuthProxy, authProxyOf, type ProxySpec, proxySchema } from "./proxy.ts";
import type { ModelRegistry, Spec } from "./resource.ts";
import type { Settings } from "./settings.ts";
import { mistakesIn } from "./validate.ts";

/** A valid ModelRegistry with every default filled in. Children are built from this; it is never stored. */
export interface Registry {
  name: string;
  namespace: string;
  annotations: Record<string, string>;
  rest: Api;
  /** The ML Metadata server. Without it, the REST server uses its built-in store. */
  grpc?: Mlmd;
  serviceRoute: boolean;
  database: Database;
  /** The database that is generated for the registry. */
  postgres?: ImageChoice & { existingSelector?: Labels };
  mesh?: Mesh;
  gateway?: GatewayConfig;
  proxy?: AuthProxy;
  /** The existing Deployment's selector. It cannot change, and the Go operator's releases set different ones. */
  existingSelector?: Labels;
  /** OpenShift gives each pod a user and a group, and refuses any other. */
  openShift: boolean;
}

/** One of the two APIs, and the container that serves it. */
export interface Api extends ImageChoice {
  port: number;
  resources: Container["resources"];
}

export interface Mlmd extends Api {
  upgrade: boolean;
  downgradeTo?: number;
}

/** What the cluster adds to the object's own description of a registry. */
export interface Observed {
  /** The Deployments of the registry and of its generated database, before this pass. */
  deployment?: Deployment;
  postgres?: Deployment;
  openShift?: boolean;
  /** The domain of OpenShift's router. */
  appsDomain?: string;
  /** The existing Istio Gateway selects its control plane by revision. */
  byRevision?: boolean;
}

const SMALL = { cpu: "100m", memory: "256Mi" };

/** The registry that an object asks for, or why there can be none. */
export function registryOf(
  object: Live<ModelRegistry>,
  settings: Settings,
  observed: Observed = {},
): Registry | { mistakes: string[] } {
  const { spec, metadata } = object;
  const { name, namespace = "", annotations = {} } = metadata;
  if (!spec) return { mistakes: ["spec: is missing; it needs rest, and postgres or mysql"] };

  const { deployment, openShift = false } = observed;
  const mlmd = usesMlmd(object, deployment);
  const found = inheritedImages(object, mlmd, observed);
  const cluster = { ...observed, defaultDomain: settings.DEFAULT_DOMAIN ?? observed.appsDomain };
  const proxySpec = proxySpecOf(spec, mlmd, openShift);
  const [database] = databasesOf(spec);
  const generated = spec.postgres?.generateDeployment === true;
  const postgresImage = spec.postgres?.image || settings.RELATED_IMAGE_POSTGRESQL_16_IMAGE;

  const registry: Omit<Registry, "database"> = {
    name,
    namespace,
    annotations,
    ...(mlmd && spec.grpc
      ? withMlmd(spec, spec.grpc, settings, found)
      : withBuiltInStore(spec, settings, found)),
    serviceRoute: spec.rest.serviceRoute === "enabled",
    postgres: generated
      ? {
          ...chooseImage(postgresImage, found.postgres, DEFAULT_IMAGES.postgres),
          existingSelector: observed.postgres?.spec?.selector.matchLabels,
        }
      : undefined,
    mesh: spec.istio && meshOf(spec.istio, settings),
    gateway: spec.istio?.gateway && gatewayConfigOf(name, spec.istio.gateway, settings, cluster),
    proxy: proxySpec && authProxyOf(name, proxySpec, settings, cluster),
    existingSelector: deployment?.spec?.selector.matchLabels,
    openShift,
  };

  const mistakes = mistakesIn(spec, registry, database);
  if (!registry.proxy && lostIstio(object, deployment)) {
    mistakes.push(
      "spec.istio: was dropped by this CRD, whose v1beta1 lacks it; set spec.kubeRBACProxy instead",
    );
  }
  if (!database || mistakes.length > 0) return { mistakes };
  return { ...registry, database: generated ? generatedDatabase(name) : database };
}

/** Like the Go operator, this runs kube-rbac-proxy for `oauthProxy` too, and by default on OpenShift. */
export function proxySpecOf(spec: Spec, mlmd: boolean, openShift: boolean): ProxySpec | undefined {
  if (spec.kubeRBACProxy) return spec.kubeRBACProxy;
  if (spec.oauthProxy) return { ...spec.oauthProxy, image: undefined };
  return openShift && !mlmd && !spec.istio ? proxySchema.parse({}) : undefined;
}

function withMlmd(
  spec: Spec,
  grpc: NonNullable<Spec["grpc"]>,
  settings: Settings,
  found: Images,
): Pick<Registry, "rest" | "grpc"> {
  const { rest, downgrade_db_schema_version: downgradeTo } = spec;
  const restImage = chooseImage(
    rest.image || settings.REST_IMAGE,
    found["rest-container"],
    DEFAULT_IMAGES.mlmdRest,
  );
  const grpcImage = chooseImage(
    grpc.image || settings.GRPC_IMAGE,
    found["grpc-container"],
    DEFAULT_IMAGES.mlmd,
  );
  const upgrade = spec.enable_database_upgrade ?? downgradeTo === undefined;
  return {
    rest: apiOf(rest, restImage, SMALL),
    grpc: { ...apiOf(grpc, grpcImage, SMALL), upgrade, downgradeTo },
  };
}

function withBuiltInStore({ rest }: Spec, settings: Settings, found: Images): Pick<Registry, "rest"> {
  const asked = rest.image || settings.RELATED_IMAGE_ODH_MODEL_REGISTRY_IMAGE;
  const image = chooseImage(asked, found["rest-container"], DEFAULT_IMAGES.rest);
  return { rest: apiOf(rest, image, { memory: SMALL.memory }) };
}

function apiOf(
  { port, resources }: Pick<Spec["rest"], "port" | "resources">,
  image: ImageChoice,
  defaultLimits: Record<string, string>,
): Api {
  const { requests, limits } = resources ?? { requests: SMALL, limits: defaultLimits };
  return { port, ...image, resources: { requests, limits } };
}
