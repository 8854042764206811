/** Changing who converts a CRD's objects. */
import { isOfKind } from "../../shared/api/index.ts";
import { isRecord, type Manifest, type Stored, sameJson, valueAt } from "../../shared/kube/index.ts";
import { converterOf, crdSchema, versionsMissingFrom } from "./crd.ts";
import { isGenerated } from "./installed.ts";
import { Crd } from "./kinds.ts";
import type { Target } from "./target.ts";

/** Annotations that would make cert-manager or OpenShift go on writing the other operator's CA bundle. */
const INJECTORS = [
  "cert-manager.io/inject-ca-from",
  "cert-manager.io/inject-ca-from-secret",
  "cert-manager.io/inject-apiserver-ca",
  "service.beta.openshift.io/inject-cabundle",
];

/** Whether a CRD is another operator's, and needs a webhook that will go with that operator. */
export function needsOtherOperator(live: Stored): boolean {
  return (
    !isGenerated(live) && converterOf(live) !== undefined && crdSchema.parse(live).spec.versions.length > 1
  );
}

/** Whether our CRD replaces a live one that needs another operator. Ours must have every version that is in use. */
export function takesOver(live: Stored, desired: Manifest): boolean {
  return (
    needsOtherOperator(live) &&
    versionsMissingFrom(crdSchema.parse(desired), crdSchema.parse(live)).length === 0
  );
}

/** Whether this CRD would at once send existing objects to a conversion that the running function cannot do. */
export function awaitsConverter(desired: Manifest, live: Stored | undefined): boolean {
  if (!live || !isOfKind(Crd, desired) || !converterOf(desired)) return false;
  const added = versionsMissingFrom(crdSchema.parse(live), crdSchema.parse(desired));
  return added.length > 0 || !sameJson(converterOf(live), converterOf(desired));
}

/**
 * Applies a generated object. An apply cannot remove what others wrote, so a CRD's conversion webhook
 * that is not the wanted one is first replaced, in the same write as the schemas that go with it.
 */
export async function putOver(
  target: Target,
  desired: Manifest,
  live: Stored | undefined,
  { dryRun = false } = {},
): Promise<void> {
  if (live && converterOf(live) && !sameJson(converterOf(live), converterOf(desired))) {
    await target.merge(desired, replacementOf(desired), { dryRun });
    if (dryRun) return;
  }
  await target.put(desired, { dryRun });
}

function replacementOf(desired: Manifest): object {
  const webhook = valueAt(desired, "spec", "conversion", "webhook");
  const clientConfig = valueAt(webhook, "clientConfig");
  return {
    metadata: {
      labels: desired.metadata.labels,
      annotations: Object.fromEntries(INJECTORS.map((key) => [key, null])),
      // The other operator may own the CRD. Deleting that owner would delete the CRD, and every object with it.
      ownerReferences: null,
    },
    spec: {
      versions: valueAt(desired, "spec", "versions"),
      conversion:
        isRecord(webhook) && isRecord(clientConfig)
          ? { webhook: { ...webhook, clientConfig: { url: null, caBundle: null, ...clientConfig } } }
          : null,
    },
  };
}
