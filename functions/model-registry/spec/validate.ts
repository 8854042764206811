import { isServiceName } from "catnap";
import { type Database, GENERATED, type Postgres } from "./database.ts";
import { type GatewayConfig, type Mesh, TLS_MODES } from "./istio.ts";
import { PROXY_HEALTH_PORT } from "./proxy.ts";
import type { Spec } from "./resource.ts";

/** The Role's name, `registry-user-NAME`, is also a label value, and those end at 63 characters. */
const LONGEST_NAME = 49;

/** The parts of a registry that are checked with their defaults filled in. */
interface Resolved {
  name: string;
  grpc?: { port: number };
  mesh?: Mesh;
  gateway?: GatewayConfig;
  proxy?: { port: number };
}

/** A check gives its mistake, or something falsy. */
type Checks = (string | false | undefined)[];

/** What the CRD admits and yet cannot work, or would have no effect. Each line begins with its field. */
export function mistakesIn(spec: Spec, registry: Resolved, database: Database | undefined): string[] {
  const { name, grpc, mesh, gateway } = registry;
  return [
    !isServiceName(name) &&
      "metadata.name: must start with a letter and hold only letters, digits and hyphens",
    name.length > LONGEST_NAME && `metadata.name: must have at most ${LONGEST_NAME} characters`,
    ...checkPorts(spec, registry),
    ...checkProxy(spec),
    ...(grpc ? checkMlmd(spec) : checkBuiltInStore(spec, database)),
    ...checkDatabase(database),
    ...(mesh ? checkMesh(mesh) : []),
    ...(gateway ? checkGateway(gateway) : []),
  ].filter((mistake): mistake is string => Boolean(mistake));
}

/** The containers share one network, so each needs a port of its own. */
function checkPorts({ rest, oauthProxy }: Spec, { grpc, proxy }: Resolved): Checks {
  const taken = new Map(proxy && [[PROXY_HEALTH_PORT, "the proxy's health port"]]);
  const ports = { rest, grpc, [oauthProxy ? "oauthProxy" : "kubeRBACProxy"]: proxy };
  return Object.entries(ports).map(([block, server]) => {
    if (!server) return false;
    const field = `spec.${block}.port`;
    const other = taken.get(server.port);
    taken.set(server.port, field);
    if (server.port === 0) return `${field}: must not be 0`;
    return other && `${field}: must differ from ${other}, but both are ${server.port}`;
  });
}

function checkProxy({ istio, kubeRBACProxy, oauthProxy }: Spec): Checks {
  const [first, second] = Object.entries({ istio, kubeRBACProxy, oauthProxy }).filter(([, block]) => block);
  return [
    second && `spec.${second[0]}: must not be set together with spec.${first?.[0]}`,
    ...Object.entries({ kubeRBACProxy, oauthProxy }).map(
      ([block, proxy]) =>
        !proxy?.tlsCertificateSecret !== !proxy?.tlsKeySecret &&
        `spec.${block}: needs both tlsCertificateSecret and tlsKeySecret, or neither`,
    ),
  ];
}

function checkMlmd(spec: Spec): Checks {
  return [
    spec.enable_database_upgrade &&
      (spec.downgrade_db_schema_version ?? -1) >= 0 &&
      "spec.enable_database_upgrade: must not be true while downgrade_db_schema_version is set",
    spec.postgres?.generateDeployment &&
      "spec.postgres.generateDeployment: needs the built-in store; use v1beta1, without spec.grpc",
  ];
}

function checkBuiltInStore(spec: Spec, database: Database | undefined): Checks {
  const mysql = database?.type === "mysql" ? database : undefined;
  const directories = ["sslRootCertificatesSecretName", "sslRootCertificatesConfigMapName"] as const;
  return [
    spec.istio && "spec.istio: needs ML Metadata; with the built-in store, use spec.kubeRBACProxy",
    spec.enable_database_upgrade === false &&
      "spec.enable_database_upgrade: must not be false, since the built-in store always upgrades its schema",
    spec.downgrade_db_schema_version !== undefined &&
      "spec.downgrade_db_schema_version: must not be set, since the built-in store cannot downgrade",
    mysql?.username.includes(":") && "spec.mysql.username: the built-in store cannot use one with a colon",
    ...directories.map(
      (field) =>
        mysql?.[field] &&
        `spec.mysql.${field}: the built-in store reads one CA file; put the certificates in sslRootCertificateConfigMap`,
    ),
  ];
}

function checkDatabase(database: Database | undefined): Checks {
  if (!database) {
    return [
      "spec: needs a database; set spec.postgres.host, spec.mysql.host or spec.postgres.generateDeployment",
    ];
  }
  const postgres = database.type === "postgres" ? database : undefined;
  if (postgres?.generateDeployment) return checkGenerated(postgres);
  // Each of the first three makes the server exit when it starts.
  return [
    !database.database && `spec.${database.type}.database: must not be empty`,
    postgres && !postgres.username && "spec.postgres.username: is required",
    postgres?.host &&
      postgres.hostAddress &&
      "spec.postgres.hostAddress: must not be set together with host; remove one of them",
    postgres?.image && "spec.postgres.image: has no effect without generateDeployment",
  ];
}

/** The generated database is always set up alike, so any field that says otherwise would be ignored. */
function checkGenerated({
  generateDeployment: _,
  image: _image,
  skipDBCreation: _skip,
  ...given
}: Postgres): Checks {
  const fixed: Record<string, unknown> = { ...GENERATED, type: "postgres", sslMode: "disable" };
  return Object.entries(given).map(([field, value]) => {
    if (!value || value === fixed[field]) return false;
    const allowed = field in fixed ? `be ${fixed[field]} or unset` : "not be set";
    return `spec.postgres.${field}: must ${allowed} with generateDeployment`;
  });
}

function checkMesh({ authProvider, tlsMode }: Mesh): Checks {
  return [
    !authProvider && "spec.istio.authProvider: is required, unless the function has DEFAULT_AUTH_PROVIDER",
    !TLS_MODES.includes(tlsMode) && `spec.istio.tlsMode: must be one of ${TLS_MODES.join(", ")}`,
  ];
}

function checkGateway({ domain, servers }: GatewayConfig): Checks {
  return [
    !domain && "spec.istio.gateway.domain: is required, unless the function has DEFAULT_DOMAIN",
    ...servers.flatMap(({ api, port, tls }) => [
      port === 0 && `spec.istio.gateway.${api}.port: must not be 0`,
      tls &&
        tls.mode !== "ISTIO_MUTUAL" &&
        !tls.credentialName &&
        `spec.istio.gateway.${api}.tls.credentialName: is required in mode ${tls.mode}`,
    ]),
  ];
}
