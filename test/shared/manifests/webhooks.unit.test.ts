import { ConfigMap, Namespace } from "catnap";
import { expect, test } from "vitest";
import { canonicalJson, identityOf, refOf } from "../../../shared/kube/index.ts";
import { manifestsFor } from "../../../shared/manifests/index.ts";
import { database } from "../../support/database.ts";
import { greeter } from "../../support/greeter.ts";

const WAYS = [
  ["knative", "knative", "database", 80],
  ["knative", "keda", "database-events", 8080],
  ["watcher", "knative", "database", 80],
  ["watcher", "watcher", "database-pods", 8080],
  ["watcher", "none", "database-pods", 8080],
];
const find = (objects, kind, name) =>
  objects.find((object) => object.kind === kind && (!name || object.metadata.name === name));
const webhookOf = (fn, options) =>
  find(manifestsFor([fn], options), "ValidatingWebhookConfiguration").webhooks[0];

test.each(WAYS)(
  "under source %s and scaler %s, the front has a way to the function",
  (source, scaler, service, port) => {
    const objects = manifestsFor([database()], { source, scaler, verifySenders: true });
    const { annotations } = find(objects, "Lease", "database.subscription").metadata;
    const subscription = JSON.parse(annotations["catnap.dev/subscription"]);
    expect(subscription).toMatchObject({
      service,
      port,
      audience: "catnap.dev/host/catnap-system/database",
      webhooks: { hooks: ["mutate", "validate", "convert"], crd: "databases.example.com" },
    });
    expect(subscription.watches.length > 0).toBe(source === "watcher" && scaler !== "none");
    expect(find(objects, "Service", service)).toBeDefined();
    if (scaler === "keda")
      expect(find(objects, "InterceptorRoute").spec.rules[0].hosts).toContain(`${service}.catnap-system.svc`);

    const [{ env }] = objects.find(({ spec, metadata }) => spec?.template && metadata.name === "database")
      .spec.template.spec.containers;
    expect(env.find(({ name }) => name === "CATNAP_SENDERS").value).toContain(
      ":catnap-system:catnap-watcher",
    );
    expect(JSON.stringify(objects)).toContain("serviceaccounts/token");
    expect(JSON.stringify(objects)).not.toContain("caBundle");
    expect(find(objects, "Deployment", "catnap-front").spec.replicas).toBe(2);
    expect(find(objects, "Deployment", "catnap-watcher")).toBeUndefined();
    expect(find(objects, "PodDisruptionBudget").spec.maxUnavailable).toBe(1);
  },
);

test.each(WAYS)(
  "under source %s and scaler %s, a project without webhooks changes nothing of the front's",
  (source, scaler) => {
    const byIdentity = (fn) =>
      new Map(
        manifestsFor([fn], { source, scaler }).map((each) => [identityOf(refOf(each)), canonicalJson(each)]),
      );
    const [fronted, plain] = [byIdentity(database()), byIdentity(greeter)];
    for (const [identity, text] of plain) expect(fronted.get(identity) ?? text).toBe(text);
    expect([...plain.values()].join()).not.toMatch(/front|webhook/i);
  },
);

test.each(WAYS)(
  "under source %s and scaler %s, the front has its own rights and those for a compact host",
  (source, scaler) => {
    const objects = manifestsFor([database()], { source, scaler, wiring: "compact", verifySenders: true });
    const resources = objects
      .filter(({ kind, subjects }) => kind === "RoleBinding" && subjects[0].name === "catnap-watcher")
      .flatMap(({ roleRef }) => find(objects, "Role", roleRef.name).rules.flatMap((rule) => rule.resources));
    expect(resources).toEqual(expect.arrayContaining(["secrets", "serviceaccounts/token"]));
  },
);

test("two installations share only the CRD", () => {
  const [a, b] = ["a", "b"].map((namespace) =>
    manifestsFor([database()], { namespace }).map((object) => identityOf(refOf(object))),
  );
  expect(a.filter((identity) => b.includes(identity))).toEqual([
    expect.stringContaining("databases.example.com"),
  ]);
});

test("a webhook covers the watched namespaces and, for a built-in kind, none that starting a pod depends on", () => {
  const namespaces = (fn, options) =>
    webhookOf(fn, options).namespaceSelector?.matchExpressions.map(
      ({ operator, values }) => `${operator} ${values}`,
    );
  const guard = (resource) => database({ resource, owns: [] });
  const options = { watchNamespaces: ["b", "a"], scaler: "keda" };
  const platform = "NotIn catnap-system,keda,kube-node-lease,kube-system";
  expect(namespaces(database())).toBeUndefined();
  expect(namespaces(database(), options)).toEqual(["In a,b"]);
  expect(namespaces(guard(ConfigMap), options)).toEqual(["In a,b", platform]);
  expect(namespaces(guard(Namespace), options)).toEqual([platform]);
  expect(webhookOf(database()).rules).toEqual([
    {
      operations: ["CREATE", "UPDATE"],
      apiGroups: ["example.com"],
      apiVersions: ["v1"],
      resources: ["databases"],
      scope: "Namespaced",
    },
  ]);
});
