import { existsSync, readFileSync } from "node:fs";
import type { Agent } from "node:http";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import * as z from "zod";
import { messageOf } from "./errors.ts";
import { optionalFlag, optionalText, text } from "./schema-parts.ts";

/** How to prove who we are, and whom to trust, for one request. */
export interface Credentials {
  headers: Record<string, string>;
  tls: {
    ca?: string | Buffer;
    cert?: string | Buffer;
    key?: string | Buffer;
    servername?: string;
    rejectUnauthorized?: boolean;
  };
  /** Set when the kubeconfig names a proxy. */
  agent?: Agent;
}

/** Where the API server is. `credentials` is asked before every request, because tokens rotate. */
export interface Connection {
  server: string;
  /** The ServiceAccount's namespace, in a pod. */
  podNamespace?: string;
  /** The namespace of the kubeconfig's context. */
  contextNamespace?: string;
  credentials(): Credentials | Promise<Credentials>;
}

export interface ConnectOptions {
  /** Wins over `KUBECONFIG`. */
  kubeconfig?: string;
  context?: string;
  env?: Record<string, string | undefined>;
}

/** No usable way to reach a cluster was given. */
export class KubeconfigError extends Error {
  override readonly name = "KubeconfigError";
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** Finds the cluster: the given kubeconfig, `KUBECONFIG`, the pod's ServiceAccount, then `~/.kube/config`. */
export async function connect({
  kubeconfig,
  context,
  env = process.env,
}: ConnectOptions = {}): Promise<Connection> {
  const named = kubeconfig ? [kubeconfig] : (env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  if (
    named.length === 0 &&
    !context &&
    env.KUBERNETES_SERVICE_HOST &&
    existsSync(`${SERVICE_ACCOUNT}/token`)
  ) {
    return inCluster(env.KUBERNETES_SERVICE_HOST, env.KUBERNETES_SERVICE_PORT ?? "443");
  }
  const wanted = named.length > 0 ? named : [join(env.HOME ?? homedir(), ".kube", "config")];
  const [first, ...others] = wanted.filter((file) => existsSync(file));
  if (!first) {
    throw new KubeconfigError(
      `no kubeconfig at ${wanted.join(" or ")}; set KUBECONFIG to the file of a cluster`,
    );
  }
  try {
    const plain = others.length === 0 ? await fromPlainFile(first, context) : undefined;
    return plain ?? (await (await import("./kubeconfig.ts")).fromKubeconfig([first, ...others], context));
  } catch (cause) {
    // A parser's message may quote the file, and with it a token.
    throw new KubeconfigError(`cannot use the kubeconfig ${first}: ${messageOf(cause).split("\n")[0]}`);
  }
}

export function inCluster(host: string, port: string, folder = SERVICE_ACCOUNT): Connection {
  const tls = { ca: readFileSync(`${folder}/ca.crt`) };
  return {
    server: `https://${host.includes(":") ? `[${host}]` : host}:${port}`,
    podNamespace: readFileSync(`${folder}/namespace`, "utf8").trim(),
    credentials: () => ({ tls, headers: bearer(readFileSync(`${folder}/token`, "utf8")) }),
  };
}

function bearer(token: string | undefined): Record<string, string> {
  return token ? { authorization: `Bearer ${token.trim()}` } : {};
}

/** The content of a kubeconfig with one context, whose cluster and user share its name. */
export function kubeconfigFor(name: string, cluster: object, user: object): object {
  return {
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster }],
    users: [{ name, user }],
  };
}

/**
 * Reads a kubeconfig that holds only an address, a token or a certificate. Loading client-node would
 * double our start-up, so it is kept for the rest: plugins, proxies, impersonation, merged files.
 */
async function fromPlainFile(file: string, contextName: string | undefined): Promise<Connection | undefined> {
  const named = z.array(z.looseObject({ name: text }));
  const source = readFileSync(file, "utf8");
  const config = z
    .object({ "current-context": optionalText, contexts: named, clusters: named, users: named })
    .safeParse(await parseConfig(source)).data;
  const context = z
    .object({ cluster: text, user: text, namespace: optionalText })
    .safeParse(
      config?.contexts.find(({ name }) => name === (contextName ?? config["current-context"]))?.context,
    ).data;
  const cluster = z
    .strictObject({
      server: text,
      "certificate-authority": optionalText,
      "certificate-authority-data": optionalText,
      "insecure-skip-tls-verify": optionalFlag,
      "tls-server-name": optionalText,
    })
    .safeParse(config?.clusters.find(({ name }) => name === context?.cluster)?.cluster).data;
  const user = z
    .strictObject({
      token: optionalText,
      tokenFile: optionalText,
      "client-certificate": optionalText,
      "client-certificate-data": optionalText,
      "client-key": optionalText,
      "client-key-data": optionalText,
    })
    .safeParse(config?.users.find(({ name }) => name === context?.user)?.user).data;
  if (!context || !cluster || !user) return undefined;

  const read = (path: string): Buffer => readFileSync(resolve(dirname(file), path));
  const pem = (data?: string, path?: string): Buffer | undefined =>
    data ? Buffer.from(data, "base64") : path ? read(path) : undefined;
  const tls = {
    ca: pem(cluster["certificate-authority-data"], cluster["certificate-authority"]),
    cert: pem(user["client-certificate-data"], user["client-certificate"]),
    key: pem(user["client-key-data"], user["client-key"]),
    servername: cluster["tls-server-name"],
    rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
  };
  return {
    server: cluster.server,
    contextNamespace: context.namespace,
    credentials: () => ({
      tls,
      headers: bearer(user.tokenFile ? read(user.tokenFile).toString() : user.token),
    }),
  };
}

/** JSON is YAML too, and needs no parser to be loaded. */
async function parseConfig(source: string): Promise<unknown> {
  try {
    return JSON.parse(source);
  } catch {
    return (await import("yaml")).parse(source);
  }
}
