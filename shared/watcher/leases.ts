import { pathOf } from "../kube/index.ts";
import type { WatcherContext } from "./context.ts";
import { follow, type Listener, type Metadata } from "./follow.ts";
import { LEASES } from "./subscription.ts";

/** Keeps the metadata of the namespace's Leases, or of the one of this name, and calls back after every change. */
export function followLeases(
  context: WatcherContext,
  name: string | undefined,
  onUpdate: (leases: ReadonlyMap<string, Metadata>) => void,
  signal: AbortSignal,
): void {
  let leases = new Map<string, Metadata>();
  const listener: Listener = {
    onStart(all) {
      leases = new Map(all.map((lease) => [lease.name, lease]));
      onUpdate(leases);
    },
    onChange(type, _api, lease) {
      if (type === "DELETED") leases.delete(lease.name);
      else leases.set(lease.name, lease);
      onUpdate(leases);
    },
  };
  const kind = { group: "coordination.k8s.io", versions: ["v1"], kind: "Lease" };
  void follow(context, { ...kind, namespace: context.namespace, name, listsAll: true }, listener, signal);
}

/** Merges annotations into a Lease. With a `resourceVersion`, it fails with a conflict if the Lease has changed since. */
export function annotateLease(
  { client, namespace }: WatcherContext,
  { name, resourceVersion }: { name: string; resourceVersion?: string },
  annotations: object,
): Promise<unknown> {
  return client.request({
    method: "PATCH",
    path: pathOf(LEASES, { namespace, name }),
    headers: { "content-type": "application/merge-patch+json" },
    body: { metadata: { resourceVersion, annotations } },
    action: `write Lease ${name}`,
  });
}
