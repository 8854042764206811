/** The objects that hold a CA bundle for the front, and how to keep one current. */
import { type Api, isRecord, pathOf, type Stored, valueAt } from "../../kube/index.ts";
import type { WatcherContext } from "../context.ts";
import { configurationNameOf, FRONT_NAME, type Webhooks } from "../subscription.ts";

/** A webhook configuration or a CRD. */
export interface BundleHolder {
  group: string;
  kind: string;
  plural: string;
  name: string;
}

const CRD = "CustomResourceDefinition";

export function bundleHoldersOf(fn: string, namespace: string, { hooks, crd }: Webhooks): BundleHolder[] {
  const holder = (group: string, kind: string, name: string): BundleHolder => ({
    group: `${group}.k8s.io`,
    kind,
    plural: `${kind.toLowerCase()}s`,
    name,
  });
  return hooks.flatMap((hook) => {
    if (hook === "convert") return crd ? holder("apiextensions", CRD, crd) : [];
    const kind = `${hook === "mutate" ? "Mutating" : "Validating"}WebhookConfiguration`;
    return holder("admissionregistration", kind, configurationNameOf(fn, namespace));
  });
}

/** Each `clientConfig` that names this namespace's front, by its JSON pointer. A CRD may name another installation's. */
export function clientConfigsIn(object: object, namespace: string): [string, Record<string, unknown>][] {
  const webhooks = valueAt(object, "webhooks");
  const all: [string, unknown][] = Array.isArray(webhooks)
    ? webhooks.map((webhook, index) => [`/webhooks/${index}`, webhook])
    : [["/spec/conversion/webhook", valueAt(object, "spec", "conversion", "webhook")]];
  return all.flatMap(([pointer, webhook]) => {
    const config = valueAt(webhook, "clientConfig");
    const isOurs =
      valueAt(config, "service", "name") === FRONT_NAME &&
      valueAt(config, "service", "namespace") === namespace;
    return isOurs && isRecord(config) ? [[`${pointer}/clientConfig`, config]] : [];
  });
}

export function apiOf({ group, kind, plural }: BundleHolder): Api {
  return { apiVersion: `${group}/v1`, kind, plural, scope: "Cluster" };
}

/** Puts the bundle in an object, unless that has changed since it was read. True if it was there already. */
export async function writeBundle(
  { client, namespace, log, count }: WatcherContext,
  holder: BundleHolder,
  live: Stored,
  bundle: string,
): Promise<boolean> {
  const { kind, name } = holder;
  const { resourceVersion, managedFields = [] } = live.metadata;
  const patch = (operations: object[]): Promise<unknown> =>
    client.request({
      method: "PATCH",
      path: pathOf(apiOf(holder), { name }),
      query: { fieldManager: FRONT_NAME },
      headers: { "content-type": "application/json-patch+json" },
      body: [{ op: "replace", path: "/metadata/resourceVersion", value: resourceVersion }, ...operations],
      action: `write the CA bundle of ${kind} ${name}`,
    });
  const value = btoa(bundle);
  const configs = clientConfigsIn(live, namespace);
  const stale = configs.filter(([, { caBundle }]) => caBundle !== value);
  if (stale.length > 0) {
    await patch(stale.map(([pointer]) => ({ op: "add", path: `${pointer}/caBundle`, value })));
    count?.("bundle_writes", { kind, name });
    log.info({ kind, name }, "wrote a CA bundle");
    return false;
  }
  // A bundle that we own would outlive the conversion around it, and the API server would refuse to drop that.
  const others = managedFields.filter(({ manager }) => manager !== FRONT_NAME);
  if (kind === CRD && others.length > 0 && others.length < managedFields.length)
    await patch([{ op: "add", path: "/metadata/managedFields", value: others }]);
  return true;
}
