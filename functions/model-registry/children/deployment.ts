import { type Container, Deployment, type Labels, type Probe } from "catnap";
import { inheritedImagesAnnotation } from "../spec/images.ts";
import type { Api, Mlmd, Registry } from "../spec/registry.ts";
import { builtInConnection, type Connection, mlmdConnection } from "./connection.ts";
import { metadataOf, NAME_LABEL, selectorOf, serverSelectorOf } from "./metadata.ts";
import { proxyContainer, proxyVolumes } from "./proxy.ts";
import { podSecurityContext, RESTRICTED } from "./security.ts";

/** The group `nobody`. Any group will do, since the kubelet adds it to each container's user. */
const FILE_GROUP = 65534;

/** One pod: the REST server, with ML Metadata behind it or a proxy in front of it where the registry has those. */
export function deploymentFor(registry: Registry): Deployment {
  const { name, database, mesh, rest, grpc, proxy, openShift } = registry;
  const connection = grpc ? mlmdConnection(database) : builtInConnection(database);
  const servers = grpc
    ? [grpcContainer(grpc, connection), restOverMlmd(registry, grpc)]
    : [restWithBuiltInStore(registry, connection)];
  const volumes = [...connection.volumes, ...(proxy ? proxyVolumes(registry, proxy) : [])];
  const selector = deploymentSelector(registry);

  return Deployment.build({
    metadata: {
      ...metadataOf(registry),
      annotations: inheritedImagesAnnotation({ "grpc-container": grpc, "rest-container": rest }),
    },
    spec: {
      replicas: 1,
      revisionHistoryLimit: 0,
      selector: { matchLabels: selector },
      template: {
        metadata: {
          labels: {
            ...selector,
            ...serverSelectorOf(registry),
            ...(grpc && { "sidecar.istio.io/inject": mesh ? "true" : "false" }),
          },
          annotations: {
            "openshift.io/required-scc": "restricted-v2",
            // The server connects to its database at once, which may be before the sidecar is up.
            ...(mesh && { "traffic.sidecar.istio.io/excludeOutboundPorts": String(database.port) }),
          },
        },
        spec: {
          serviceAccountName: name,
          securityContext: podSecurityContext(openShift, volumes.length > 0 ? FILE_GROUP : undefined),
          containers: proxy ? [...servers, proxyContainer(registry, proxy)] : servers,
          volumes: unlessEmpty(volumes),
        },
      },
    },
  });
}

/** A selector cannot change, so an existing Deployment keeps its own, with or without the name label. */
function deploymentSelector(registry: Registry): Labels {
  const { name, existingSelector = serverSelectorOf(registry) } = registry;
  return { ...selectorOf(registry), ...(NAME_LABEL in existingSelector && { [NAME_LABEL]: name }) };
}

function grpcContainer(grpc: Mlmd, connection: Connection): Container {
  const { port, upgrade, downgradeTo } = grpc;
  return {
    ...container("grpc-container", "grpc-api", grpc, connection),
    command: ["/bin/metadata_store_server"],
    args: [
      `--grpc_port=${port}`,
      ...connection.args,
      `--enable_database_upgrade=${upgrade}`,
      ...(downgradeTo === undefined ? [] : [`--downgrade_db_schema_version=${downgradeTo}`]),
    ],
    ...mlmdProbes({ tcpSocket: { port: "grpc-api" } }),
  };
}

function restOverMlmd(registry: Registry, grpc: Mlmd): Container {
  const { rest, proxy } = registry;
  return {
    ...restContainer(registry, ["--mlmd-hostname=localhost", `--mlmd-port=${grpc.port}`]),
    ...mlmdProbes(proxy ? curl(`http://127.0.0.1:${rest.port}/`) : { tcpSocket: { port: "http-api" } }),
  };
}

function restWithBuiltInStore(registry: Registry, connection: Connection): Container {
  const { rest, proxy } = registry;
  const probe = (path: string, initialDelaySeconds: number): Probe => ({
    ...(proxy
      ? curl("--fail", `http://127.0.0.1:${rest.port}${path}`)
      : { httpGet: { path, port: "http-api" } }),
    initialDelaySeconds,
    periodSeconds: 10,
    timeoutSeconds: 5,
    failureThreshold: 3,
  });
  return {
    ...restContainer(registry, connection.args, connection),
    startupProbe: { ...probe("/readyz/isDirty", 10), periodSeconds: 5, failureThreshold: 6 },
    livenessProbe: probe("/readyz/isDirty", 30),
    readinessProbe: probe("/readyz/health", 5),
  };
}

function restContainer({ rest, proxy }: Registry, storeArgs: string[], connection?: Connection): Container {
  return {
    ...container("rest-container", "http-api", rest, connection),
    command: ["/model-registry", "proxy"],
    // On any other address, other pods could go around the proxy.
    args: [`--hostname=${proxy ? "127.0.0.1" : "0.0.0.0"}`, `--port=${rest.port}`, ...storeArgs],
  };
}

function container(
  name: string,
  portName: string,
  { image, port, resources }: Api,
  connection?: Connection,
): Container {
  return {
    name,
    image,
    resources,
    ports: [{ name: portName, containerPort: port, protocol: "TCP" }],
    env: unlessEmpty(connection?.env),
    volumeMounts: unlessEmpty(connection?.volumeMounts),
    securityContext: RESTRICTED,
  };
}

function mlmdProbes(handler: Probe): Pick<Container, "livenessProbe" | "readinessProbe"> {
  const probe = { ...handler, periodSeconds: 5, timeoutSeconds: 2 };
  return {
    livenessProbe: { ...probe, initialDelaySeconds: 30 },
    readinessProbe: { ...probe, initialDelaySeconds: 15 },
  };
}

/** The kubelet cannot reach a pod's loopback address, so this asks from inside the container. */
function curl(...args: string[]): Probe {
  return {
    exec: {
      command: ["curl", "--silent", "--show-error", "--noproxy", "*", "--output", "/dev/null", ...args],
    },
  };
}

function unlessEmpty<Item>(items: Item[] | undefined): Item[] | undefined {
  return items?.length ? items : undefined;
}
