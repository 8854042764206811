import { HorizontalPodAutoscaler } from "../../api/index.ts";
import type { Api, Cluster } from "../../kube/index.ts";
import { groupOf, isRecord, type KubeObject, type Manifest, type Stored, valueAt } from "../../kube/index.ts";

/** KEDA scales through an HPA, but deletes that while its ScaledObject is paused. */
const SCALED_OBJECT: Api = {
  apiVersion: "keda.sh/v1alpha1",
  kind: "ScaledObject",
  plural: "scaledobjects",
  scope: "Namespaced",
};

export function scales({ apiVersion, kind }: Pick<KubeObject, "apiVersion" | "kind">): boolean {
  return groupOf(apiVersion) === "apps" && (kind === "Deployment" || kind === "StatefulSet");
}

/**
 * The child with the replica count to send, and whether that count is a change. Under an autoscaler
 * the count is not ours; but dropping the field while we alone own it would reset it to 1, so the
 * live count is sent until the autoscaler has written one. Without one, a `kubectl scale` is undone
 * like any other edit.
 */
export async function settleReplicas(
  cluster: Cluster,
  desired: Manifest,
  live: Stored,
): Promise<{ desired: Manifest; rescaled: boolean }> {
  const { spec } = desired;
  const replicas = valueAt(live.spec, "replicas");
  if (!scales(desired) || !isRecord(spec) || spec.replicas === undefined || spec.replicas === replicas) {
    return { desired, rescaled: false };
  }
  const autoscaled =
    (await isTargetOf(HorizontalPodAutoscaler, cluster, live)) ||
    ((await cluster.serves(SCALED_OBJECT)) && (await isTargetOf(SCALED_OBJECT, cluster, live)));
  if (!autoscaled) return { desired, rescaled: true };
  const shared = live.metadata.managedFields?.some(
    ({ subresource, fieldsV1 }) =>
      subresource === "scale" && valueAt(fieldsV1, "f:spec", "f:replicas") !== undefined,
  );
  return {
    desired: { ...desired, spec: { ...spec, replicas: shared ? undefined : replicas } },
    rescaled: false,
  };
}

async function isTargetOf(api: Api, cluster: Cluster, { kind, metadata }: Stored): Promise<boolean> {
  return (await cluster.list(api, { namespace: metadata.namespace })).some(({ spec }) => {
    const target = valueAt(spec, "scaleTargetRef");
    // A ScaledObject may leave the kind out.
    return (valueAt(target, "kind") ?? "Deployment") === kind && valueAt(target, "name") === metadata.name;
  });
}
