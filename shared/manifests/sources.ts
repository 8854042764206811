import type { Manifest } from "../kube/index.ts";
import { type Host, metadataOf } from "./host.ts";
import type { Plan } from "./options.ts";
import { audienceOf } from "./senders.ts";
import { sourceNamespaces, watchesOf } from "./watches.ts";
import { addressOf } from "./workload.ts";

const SOURCES = "sources.knative.dev/v1";
const SKIP_PERMISSION_CHECK = "features.knative.dev/apiserversource-skip-permissions-check";

/** A host's ApiServerSource, and the PingSource of each of its functions. */
export function sourcesFor(host: Host, plan: Plan): Manifest[] {
  const namespaces = sourceNamespaces(host, plan);
  const sinkAt = (path: string): object => ({
    ...addressOf(host, plan, path),
    audience: audienceOf(host, plan),
  });
  const source: Manifest = {
    apiVersion: SOURCES,
    kind: "ApiServerSource",
    metadata: {
      ...metadataOf(host, plan),
      // Cluster-wide, the check costs 3 x kinds x namespaces reviews at every change of a namespace.
      // Skipping it also makes the adapter exit when any watch fails.
      annotations: namespaces ? undefined : { [SKIP_PERMISSION_CHECK]: "true" },
    },
    spec: {
      mode: "Reference",
      serviceAccountName: host.sourceAccount,
      namespaceSelector: namespaces
        ? { matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "In", values: namespaces }] }
        : {},
      resources: watchesOf(host, plan).map(({ apiVersion, kind, selector }) => ({
        apiVersion,
        kind: kind.kind,
        selector,
      })),
      sink: sinkAt(plan.wiring === "compact" ? "/" : `/${host.name}`),
    },
  };
  // No schedule: the function owns that field, so applying this again leaves its alarm alone.
  const pingSources = host.functions.map(
    ({ name }): Manifest => ({
      apiVersion: SOURCES,
      kind: "PingSource",
      metadata: metadataOf(host, plan, name),
      spec: { sink: sinkAt(`/${name}`) },
    }),
  );
  return [source, ...pingSources];
}
