import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as catnap from "catnap";
import { startCluster, waitFor } from "catnap/testing";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { bundleServer } from "../../../cli/build/index.ts";
import { diffStored, render } from "../../../cli/preview/index.ts";
import { loadFunctions } from "../../../cli/project/index.ts";
import { parseManifests } from "../../../cli/yaml/index.ts";
import { manifestsFor } from "../../../shared/manifests/index.ts";
import { watchSpecsOf } from "../../../shared/triggers/watcher/index.ts";
import { CACHE_CRD } from "../../cli/import/crds.ts";
import { folderWith, catnap as runCatnap } from "../../cli/support.ts";

const { ConfigMap, Deployment, defineFunction, defineKind, failed, ready, Secret } = catnap;

const MIRROR = folderWith({
  "index.ts": `import { ConfigMap, defineFunction, ready, Secret } from "catnap";
export default defineFunction({
  name: "mirror",
  resource: Secret,
  selector: { matchLabels: { mirror: "yes" } },
  owns: [{ kind: ConfigMap, where: "anywhere" }],
  async reconcile({ metadata: { name }, data }, { apply }) {
    await apply(ConfigMap.build({ metadata: { name, namespace: "elsewhere" }, data: { keys: Object.keys(data ?? {}).join() } }));
    return ready();
  },
});`,
});
const [{ fn: mirror }] = await loadFunctions([MIRROR]);

/** A second function of Secrets. It is careless with their values, and copies their metadata to a child beside them. */
const finalized = [];
const audit = defineFunction({
  name: "audit",
  resource: Secret,
  selector: { matchExpressions: [{ key: "audit", operator: "In", values: ["on", "leak"] }] },
  owns: [ConfigMap],
  async reconcile(secret, { apply, log }) {
    const { name, labels, annotations } = secret.metadata;
    await apply(ConfigMap.build({ metadata: { name, labels, annotations } }));
    if (labels.audit !== "leak") return ready();
    log.error({ secret }, "about to fail");
    throw new Error(`cannot use ${catnap.secretValue(secret, "password")}`);
  },
  async finalize({ metadata }, { effect }) {
    if (metadata.labels?.hold) return failed("Held", "not yet");
    await effect("close the audit", async () => finalized.push(metadata.name));
    return ready();
  },
});

const notes = defineFunction({
  name: "notes",
  resource: Deployment,
  selector: { matchLabels: { notes: "yes" } },
  reconcile: ({ metadata }) => ready({ status: metadata.labels.write ? { replicas: 9 } : undefined }),
});

/** Two functions that write the status of one kind, which someone else ships. */
const Cache = defineKind({ group: "example.com", version: "v1", kind: "Cache" });
const cacheFunction = (name, condition, selector) =>
  defineFunction({
    name,
    resource: Cache,
    selector,
    conditions: [condition],
    observedGeneration: "nowhere",
    owns: [ConfigMap],
    async reconcile({ metadata }, { apply }) {
      await apply(ConfigMap.build({ metadata: { name: `${metadata.name}-${name}` } }));
      return ready();
    },
  });
const functions = [
  mirror,
  audit,
  notes,
  cacheFunction("fill", "Filled"),
  cacheFunction("warm", "Warm", { matchLabels: { warm: "yes" } }),
];

const cluster = await startCluster({ functions, crds: [CACHE_CRD] });
afterAll(() => cluster.stop());
const [mirrors, audits, noting, filling, warming] = await Promise.all(functions.map((fn) => cluster.run(fn)));
await cluster.namespace("elsewhere");
const namespace = await cluster.namespace();

const PASSWORD = "correct-horse-battery";
const secretOf = (name, labels) =>
  Secret.build({ metadata: { name, namespace, labels }, stringData: { password: PASSWORD } });
const copyOf = (name) => cluster.find(ConfigMap, name, "elsewhere");
const relabel = (object, labels) => cluster.patch(object, { metadata: { labels } });
const cli = (args, options) => runCatnap([...args, "--kubeconfig", cluster.kubeconfig], options);

async function marksOn(object) {
  const { labels, annotations, finalizers = [] } = (await cluster.get(object)).metadata;
  return [...Object.keys({ ...labels, ...annotations }), ...finalizers].filter((key) =>
    key.includes("catnap"),
  );
}

describe("a function with a selector", () => {
  test("gets a source for what it selects, and no right to a status that is not its own", () => {
    const objects = manifestsFor([mirror, audit]);
    const watched = objects
      .filter(({ kind }) => kind === "ApiServerSource")
      .flatMap(({ spec }) => spec.resources.filter(({ kind }) => kind === "Secret"));
    expect(watched.map(({ selector }) => selector)).toEqual([mirror.selector, audit.selector]);
    const config = { inputs: "labelled", watchSecrets: false, namespace: "catnap-system" };
    expect(watchSpecsOf(audit, config).filter(({ kind }) => kind === "Secret")).toMatchObject([
      { labelSelector: "audit in (on,leak)" },
    ]);
    expect(JSON.stringify(objects)).not.toContain("/status");
  });

  test.each([
    { mirror: "yes" },
    { matchLabels: { a: "b,c" } },
    { matchLabels: { a: true } },
    { matchExpressions: [{ key: "a", operator: "Is", values: ["b"] }] },
    { matchExpressions: [{ key: "a", operator: "In" }] },
    { matchExpressions: [{ key: "a", operator: "Exists", values: ["b"] }] },
  ])("refuses the selector %j", (selector) => {
    expect(() => defineFunction({ name: "a", resource: Secret, selector, reconcile: ready })).toThrow(
      /its selector .* is not valid/,
    );
  });

  test("follows a label through its source, from on to off", async () => {
    const running = await cluster.run(mirror, { knative: true });
    onTestFinished(() => running.stop());
    const secret = await cluster.apply(secretOf("followed", { mirror: "yes" }));
    await waitFor(async () => (await copyOf("followed"))?.data.keys === "password");

    await relabel(secret, { mirror: null });

    await waitFor(async () => (await marksOn(secret)).length === 0);
    expect(await copyOf("followed")).toBeUndefined();
    await waitFor(async () => (await cluster.events(secret)).some(({ reason }) => reason === "NotSelected"));
  });

  test("writes nothing to another object, and a sweep does not even list it", async () => {
    const other = await cluster.apply(secretOf("other", { mirror: "no" }));
    await mirrors.settle(await cluster.apply(secretOf("listed", { mirror: "yes" })), "ready");
    expect(await mirrors.writes(() => mirrors.send(other))).toEqual([]);

    let report;
    const requests = await mirrors.requests(async () => (report = await mirrors.ping()));

    expect(report.objects.map(({ name }) => name)).toEqual(["listed"]);
    expect(
      requests
        .filter(({ resource }) => resource === "secrets")
        .map(({ verb, uri }) => [verb, new URL(uri, "http://a").searchParams.get("labelSelector")]),
    ).toEqual([
      ["list", "mirror=yes"],
      ["list", "catnap.dev/selected.mirror=true"],
    ]);
  });

  test.each([
    ["its label is removed", "unlabelled", { audit: null }],
    ["all its labels are removed", "wiped", null],
  ])("a sweep cleans up after an object when %s and the event is lost", async (_, name, labels) => {
    const secret = await cluster.apply(secretOf(name, { audit: "on" }));
    await audits.settle(secret, "ready");

    await relabel(secret, labels);
    await audits.ping();

    expect(await cluster.find(ConfigMap, name, namespace)).toBeUndefined();
    expect(await marksOn(secret)).toEqual([]);
    await audits.assertAtRest(secret);
    expect(finalized.filter((each) => each === name)).toHaveLength(1);
  });

  test("a sweep deletes the children of an object that was replaced by one without our marks", async () => {
    const secret = await cluster.apply(secretOf("replaced", { mirror: "yes" }));
    await mirrors.settle(secret, "ready");

    await cluster.patch(secret, { metadata: { labels: null, annotations: null, finalizers: null } });
    await mirrors.ping();

    expect(await copyOf("replaced")).toBeUndefined();
    expect(await marksOn(secret)).toEqual([]);
  });

  test("keeps the finalizer until finalize succeeds, and an object that matches again is taken up again", async () => {
    const secret = await cluster.apply(secretOf("held", { audit: "on", hold: "yes" }));
    await audits.settle(secret, "ready");

    await relabel(secret, { audit: null });
    expect(await audits.settle(secret)).toMatchObject({ state: "failed", reason: "Held" });
    expect(await marksOn(secret)).toContain("catnap.dev/audit");

    await audits.settle(await relabel(secret, { hold: null }), "ignored");
    expect(await marksOn(secret)).toEqual([]);
    await audits.settle(await relabel(secret, { audit: "on" }), "ready");
    expect(await cluster.find(ConfigMap, "held", namespace)).toBeDefined();
  });

  test("shows in render, diff and status", async () => {
    const secret = await cluster.apply(secretOf("shown", { mirror: "yes" }));
    await mirrors.settle(secret, "ready");
    const input = (labels) => JSON.stringify([secretOf("shown", labels), secretOf("bystander")]);

    const [rendered, unchanged, dropped, status] = await Promise.all([
      runCatnap(["render", MIRROR, "-f", "-", "-o", "json"], { input: input({ mirror: "yes" }) }),
      cli(["diff", MIRROR, "-f", "-"], { input: input({ mirror: "yes" }) }),
      cli(["diff", MIRROR, "-f", "-"], { input: input({ mirror: "no" }) }),
      cli(["status", MIRROR, "shown"]),
    ]);

    expect(rendered.stderr).toBe("");
    expect(JSON.parse(rendered.stdout).items).toMatchObject([
      { metadata: { name: "shown" }, data: { keys: "password" } },
    ]);
    expect(unchanged).toEqual({ status: 0, stdout: "", stderr: "Nothing would change.\n" });
    expect(dropped.stdout).toMatch(/^--- ConfigMap elsewhere\/shown\n\+\+\+ \/dev\/null/);
    expect(status.stdout).toContain(`└─ Secret ${namespace}/shown  ready\n   └─ ConfigMap elsewhere/shown\n`);
  });
});

test("diff with no file looks only at what is selected, and at what a narrower selector would let go", async () => {
  const home = await cluster.namespace();
  for (const [name, labels] of [
    ["kept", { mirror: "yes", tier: "a" }],
    ["dropped", { mirror: "yes" }],
    ["bystander", {}],
  ])
    await mirrors.settle(await cluster.apply(Secret.build({ metadata: { name, namespace: home, labels } })));
  const narrower = { ...mirror, selector: { matchLabels: { mirror: "yes", tier: "a" } } };

  const result = await diffStored([narrower], { client: cluster.client, namespace: home, env: {} });

  expect(result).toMatchObject({ count: 2, differences: [{ ref: { name: "dropped" }, after: undefined }] });
  expect(await copyOf("dropped")).toBeDefined();
});

describe("a kind whose status is not ours", () => {
  test("is told through Events, and none of a Secret's values gets out", async () => {
    const secret = await cluster.apply(secretOf("leaky", { audit: "leak" }));

    const report = await audits.send(secret);

    const events = await cluster.events(secret);
    expect(events).toMatchObject([
      { type: "Warning", reason: "ReconcileFailed", message: "cannot use [redacted]" },
    ]);
    const said = JSON.stringify([report, events, audits.logs, (await cluster.get(secret)).metadata]);
    expect(said).toContain("about to fail");
    for (const value of [PASSWORD, btoa(PASSWORD)]) expect(said).not.toContain(value);
    await audits.settle(await relabel(secret, { audit: "on" }), "ready");
  });

  test("comes to rest though each annotation raises the generation, and its status is never written", async () => {
    const labels = { app: "web" };
    const template = { metadata: { labels }, spec: { containers: [{ name: "web", image: "web:1" }] } };
    const web = await cluster.apply(
      Deployment.build({
        metadata: { name: "web", namespace, labels: { notes: "yes" } },
        spec: { selector: { matchLabels: labels }, template },
      }),
    );
    await noting.settle(web, "ready");
    await noting.assertAtRest(web);

    const { message } = await noting.settle(await relabel(web, { write: "yes" }));

    expect(message).toContain("sets status.replicas, but the status of a Deployment is not its to write");
    expect((await noting.writes()).filter(({ resource }) => resource.includes("status"))).toEqual([]);
  });
});

describe("two functions of one object", () => {
  test("both come to rest, and one that lets go leaves the other's children and marks", async () => {
    const secret = await cluster.apply(secretOf("both", { mirror: "yes", audit: "on" }));
    for (const running of [mirrors, audits, mirrors]) await running.settle(secret, "ready");
    for (const running of [audits, mirrors]) await running.assertAtRest(secret);
    // The function copies its object's metadata, but what we keep there must not follow.
    expect(await marksOn(await cluster.get(ConfigMap, "both", namespace))).not.toContainEqual(
      expect.stringMatching(/mirror|audit/),
    );

    await audits.settle(await relabel(secret, { audit: null }), "ignored");

    expect((await marksOn(secret)).filter((key) => !key.endsWith("mirror"))).toEqual([]);
    expect(await copyOf("both")).toBeDefined();
    await mirrors.assertAtRest(secret);
  });

  test("both write their conditions to a kind from defineKind, and one that lets go takes only its own", async () => {
    const spec = { size: 2, host: "a.b" };
    const cache = await cluster.apply(
      Cache.build({ metadata: { name: "one", namespace, labels: { warm: "yes" } }, spec }),
    );
    const types = async () => (await cluster.get(cache)).status.conditions.map(({ type }) => type).sort();
    for (const running of [filling, warming]) await running.settle(cache, "ready");
    for (const running of [filling, warming]) await running.assertAtRest(cache);
    expect(await types()).toEqual(["Filled", "Warm"]);

    await warming.settle(await relabel(cache, { warm: null }), "ignored");

    expect(await types()).toEqual(["Filled"]);
    expect(await marksOn(cache)).toEqual(["catnap.dev/children"]);
    expect(await cluster.find(ConfigMap, "one-warm", namespace)).toBeUndefined();
    await filling.assertAtRest(cache);
  });
});

describe("render", () => {
  test("lets two functions write one object's status and inventory", async () => {
    const cache = Cache.build({ metadata: { name: "one", labels: { warm: "yes" } } });
    const files = parseManifests("in.json", JSON.stringify(cache));
    const { children } = await render(files, functions, { namespace, without: [], env: {} });
    expect(children.map(({ metadata }) => metadata.name)).toEqual(["one-fill", "one-warm"]);
  });
});

describe("a CRD in the cluster", () => {
  test("is imported by its name, and a mistyped name is corrected", async () => {
    const [byName, byFile, mistyped] = await Promise.all([
      cli(["import", "caches.example.com"]),
      runCatnap(["import", "-"], { input: JSON.stringify(CACHE_CRD) }),
      cli(["import", "cache.example.com"]),
    ]);
    expect(byName.status).toBe(0);
    expect(byName).toEqual(byFile);
    expect(mistyped).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('did you mean "caches.example.com"?'),
    });
  });

  test("starts a port that ships no CRD, and makes its own sample ready", async () => {
    const folder = folderWith({});
    expect(await cli(["init", folder, "--from", "caches.example.com"])).toMatchObject({ status: 0 });
    const [{ fn }] = await loadFunctions([folder]);
    expect(manifestsFor([fn]).map(({ kind }) => kind)).not.toContain("CustomResourceDefinition");

    // The rights of a function of the same kind will do.
    const running = await cluster.run({ ...fn, name: "fill" });
    await cluster.applyFile(join(folder, "examples/cache/crd.yaml"));
    const [sample] = await cluster.applyFile(join(folder, "examples/cache/sample.yaml"), namespace);
    await running.settle(sample, "ready");

    await running.assertAtRest(sample);
    expect((await cluster.get(sample)).status.conditions).toMatchObject([{ type: "Ready", status: "True" }]);
  });
});

describe("the built-in kinds", () => {
  const exported = Object.entries(catnap).filter(
    ([name, value]) => value?.kind === name && !value.group.endsWith("openshift.io"),
  );

  test("are all the stable ones that the API server stores", async () => {
    const { groups } = await cluster.request({ path: "/apis" });
    const versions = ["v1", ...groups.map(({ preferredVersion }) => preferredVersion.groupVersion)].filter(
      // The second has the core group's Events in another shape. The rest are the stand-ins' CRDs.
      (version) => /(^|\/)v\d+$/.test(version) && !/^events\.k8s\.io|knative|example/.test(version),
    );
    const served = [];
    for (const apiVersion of versions) {
      const { resources } = await cluster.request({
        path: apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`,
      });
      for (const { kind, name, namespaced, verbs } of resources) {
        if (verbs.includes("watch"))
          served.push([kind, apiVersion, name, namespaced ? "Namespaced" : "Cluster"]);
      }
    }

    expect(
      exported.map(([, { kind, apiVersion, plural, scope }]) => [kind, apiVersion, plural, scope]).sort(),
    ).toEqual(served.sort());
  });

  test("are in a bundle only if it uses them", async () => {
    const folder = folderWith({
      "index.ts": `import { defineFunction, Namespace, ready, StorageClass } from "catnap";
        export default defineFunction({ name: "one", resource: Namespace, reads: [StorageClass], reconcile: () => ready() });`,
    });
    await bundleServer({ functions: { one: join(folder, "index.ts") }, outDir: join(folder, "dist") });

    const bundle = readFileSync(join(folder, "dist/bundle.cjs"), "utf8");
    const built = [...bundle.matchAll(/builtIn\([^,()]+,\s*"(\w+)"/g)].map(([, kind]) => kind);
    expect(built).toEqual(expect.arrayContaining(["Namespace", "StorageClass"]));
    // The runtime itself names a few, such as Secret.
    expect(built.length).toBeLessThan(10);
    expect(bundle).not.toMatch(/ValidatingAdmissionPolicy|flowcontrol/);
    // So are the handlers of webhooks.
    expect(bundle).not.toMatch(/function (answerConversion|takeKeptFields)\(/);
  });
});
