import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { ConfigMap, defineFunction, defineResource, Lease, Role, Route, ready, z } from "catnap";
import { startCluster } from "catnap/testing";
import { afterAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { chartFor, writeChart } from "../../../cli/chart/index.ts";
import { lenientCrd } from "../../../cli/fakes/stand-in.ts";
import { ApiServerSource, Crd, HOST_KINDS, KnativeService, PingSource } from "../../../cli/install/kinds.ts";
import { loadFunctions, readPackage } from "../../../cli/project/index.ts";
import { parseManifests } from "../../../cli/yaml/read.ts";
import { pathOf } from "../../../shared/kube/index.ts";
import { identityOf, refOf } from "../../../shared/kube/object.ts";
import { apisUsedBy, manifestsFor } from "../../../shared/manifests/index.ts";
import { database } from "../../support/database.ts";
import { findHelm, findPromtool } from "../../support/programs.ts";
import { hasUpstream } from "../../support/upstream.ts";
import { catnap, greeter, IMAGE, platformCrds } from "../install/support.ts";
import { folderWith, ROOT, run } from "../support.ts";

const CHART = join(ROOT, "chart");
const MONITORING = {
  podMonitor: { enabled: true },
  prometheusRule: { enabled: true },
  grafanaDashboard: { enabled: true },
};
const builtIn = (await loadFunctions([])).map(({ fn }) => fn);
const observed = greeter({
  name: "observed",
  resource: kindWith("Observed", {}),
  owns: [ConfigMap],
  reads: [],
});

const [helmPath, promtool, cluster] = await Promise.all([
  findHelm(),
  findPromtool(),
  startCluster({ functions: [observed], crds: [lenientCrd(Route), ...(hasUpstream ? platformCrds() : [])] }),
]);
afterAll(() => cluster.stop());

function kindWith(kind, fields) {
  return defineResource({ group: "example.com", version: "v1", kind, spec: z.object(fields) });
}

const home = folderWith({});
const env = { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home, KUBECACHEDIR: home };
const tryHelm = (args, values) =>
  run(helmPath, [...args, "--kubeconfig", cluster.kubeconfig, ...(values ? ["--values", "-"] : [])], {
    env,
    input: JSON.stringify(values),
  });

async function helm(args, values) {
  const { status, stdout, stderr } = await tryHelm(args, values);
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

async function render(values, { chart = CHART, namespace = "catnap-system", apis = [] } = {}) {
  const text = await helm(
    ["template", "release", chart, "-n", namespace, ...apis.flatMap((api) => ["-a", api])],
    values,
  );
  return parseManifests("the chart", text).map(({ object }) => object);
}

/** By identity, without the Namespace, which Helm makes, and without the annotations that make it keep a CRD. */
function comparable(objects) {
  const entries = objects
    .filter(({ kind }) => kind !== "Namespace")
    .map((object) => {
      const metadata = { ...object.metadata, ...(object.kind === Crd.kind && { annotations: undefined }) };
      return [identityOf(refOf(object)), { ...object, metadata }];
    });
  expect(new Map(entries).size).toBe(entries.length);
  return Object.fromEntries(entries);
}

function chartOf(functions, options = {}) {
  const folder = folderWith({});
  writeChart(folder, chartFor(functions, options, { name: "operators", version: "1.0.0" }));
  return folder;
}

describe("the committed chart", () => {
  test("is what `npm run generate` writes", () => {
    const committed = readdirSync(CHART, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name))
      .map((path) => [relative(CHART, path), readFileSync(path, "utf8")]);
    const generated = chartFor(builtIn, {}, { name: "catnap", version: readPackage().version });
    expect(Object.fromEntries(committed)).toEqual(Object.fromEntries(generated));
  });

  test("passes a strict lint, and by default renders what `catnap manifests` prints", async () => {
    await helm(["lint", "--strict", CHART], MONITORING);
    expect(comparable(await render({}))).toEqual(comparable(manifestsFor(builtIn)));
  });

  const settings = {
    settings: {
      REST_IMAGE: 'a: "$(HOST)" {{ x }}\n$$',
      CATNAP_TIMEOUT: "2m",
      OTEL_SERVICE_NAME: "no",
      LOG_LEVEL: "debug",
    },
    secretSettings: {
      AUTHENTIK_TOKEN: { name: "authentik", key: "token" },
      OTEL_EXPORTER_OTLP_HEADERS: { name: "otel", key: "h" },
    },
    fileSettings: {
      AUTHENTIK_CA_FILE: { name: "trust", key: "ca.crt" },
      NODE_EXTRA_CA_CERTS: { name: "trust", key: "all.pem" },
    },
  };
  test.each([
    ["chosen namespaces", { watchNamespaces: ["z", "1", "z"] }],
    ["its own among them", { watchNamespaces: ["z", "123"], inputs: "labelled", verifySenders: true }],
    ["only its own", { watchNamespaces: ["123"] }],
    ["chosen namespaces without Secrets", { watchNamespaces: ["a"], watchSecrets: false, resync: "8h" }],
    ["the whole cluster with Secrets", { watchSecrets: true, inputs: "all", ...settings }],
    ["KEDA", { scaler: "keda", kedaNamespace: "scaling", clusterDomain: "example.internal", ...settings }],
    ["the watcher with Serving", { source: "watcher", watchNamespaces: ["z", "1"], verifySenders: true }],
    ["the watcher alone", { scaler: "watcher", idle: "2m", ...settings }],
    [
      "the watcher in its own namespace too",
      { scaler: "watcher", watchNamespaces: ["z", "123"], resync: "45m" },
    ],
    ["functions that stay up", { scaler: "none", watchNamespaces: ["a"], inputs: "labelled" }],
  ])(
    "renders what `catnap manifests` prints for %s, in a namespace that looks like a number",
    async (_, values) => {
      const objects = await render({ ...values, crds: { enabled: false } }, { namespace: "123" });
      expect(comparable(objects)).toEqual(
        comparable(manifestsFor(builtIn, { ...values, crds: false, namespace: "123" })),
      );
    },
  );

  test.each([
    ["every API", () => true],
    ["only the kinds that replace others", ({ kind }) => kind.startsWith("Network")],
    [
      "older versions, and some optional kinds",
      ({ apiVersion, kind }) => /alpha|beta[12]/.test(apiVersion) && kind !== "ServingRuntime",
    ],
  ])("watches what is served where that is %s", async (_, serves) => {
    const apis = apisUsedBy(builtIn)
      .filter(serves)
      .map(({ apiVersion, kind }) => `${apiVersion}/${kind}`);
    const objects = await render({ crds: { enabled: false } }, { apis });
    expect(comparable(objects)).toEqual(comparable(manifestsFor(builtIn, { serves, crds: false })));
  });

  test.each(["knative", "keda", "watcher"])(
    "gives one function's pods and objects the usual values, on %s",
    async (scaler) => {
      const pod = {
        imagePullSecrets: [{ name: "one" }, { name: "two" }],
        nodeSelector: { pool: "system" },
        tolerations: [{ key: "system", operator: "Exists" }],
        affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [] } },
        priorityClassName: "high",
      };
      const objects = await render({
        ...pod,
        scaler,
        functions: Object.fromEntries(builtIn.map(({ name }) => [name, { enabled: name === "guardrails" }])),
        image: { repository: "example.com:5000/catnap", digest: "sha256:abc" },
        resources: { limits: { memory: "1Gi" } },
        commonLabels: { team: "ml", "catnap.dev/host": "other" },
        commonAnnotations: { note: "true" },
        podLabels: { tier: "1" },
        podAnnotations: { "autoscaling.knative.dev/min-scale": "1" },
      });
      const guardrails = builtIn.filter(({ name }) => name === "guardrails");
      expect(Object.keys(comparable(objects)).sort()).toEqual(
        Object.keys(comparable(manifestsFor(guardrails, { scaler }))).sort(),
      );
      for (const { metadata } of objects)
        expect(metadata).toMatchObject({ labels: { team: "ml" }, annotations: { note: "true" } });
      const resources = { requests: { cpu: "100m", memory: "128Mi" }, limits: { memory: "1Gi" } };
      expect(
        objects.find(({ spec, metadata }) => spec?.template && metadata.name === "guardrails").spec.template,
      ).toMatchObject({
        metadata: {
          labels: { team: "ml", tier: "1", "catnap.dev/host": "guardrails" },
          annotations: { "autoscaling.knative.dev/min-scale": "1" },
        },
        spec: { ...pod, containers: [{ image: "example.com:5000/catnap@sha256:abc", resources }] },
      });
    },
  );

  test.each([
    [{ watchNamespace: ["a"] }, "watchNamespace"],
    [{ watchNamespaces: ['a"'] }, "watchNamespaces"],
    [{ image: { tag: 1.1 } }, "tag"],
    [{ resync: "45m" }, "resync: with the source knative, use one of 5s,"],
    [{ resync: "25h", scaler: "watcher" }, "resync: use 5s to 24h"],
    [{ source: "watcher", scaler: "keda" }, "the source watcher does not work with the scaler keda"],
    [{ source: "knative", scaler: "none" }, "the source knative does not work with the scaler none"],
    [{ idle: "25h" }, "at most 24h"],
    [{ settings: { AUTHENTIK_ULR: "x" } }, "AUTHENTIK_ULR"],
    [{ settings: { AUTHENTIK_TOKEN: "hunter2" } }, "AUTHENTIK_TOKEN is secret"],
    [{ settings: { CATNAP_TIMEOUT: "5m" } }, "at most 190s"],
    [{ settings: { HOST: "::" }, secretSettings: { HOST: { name: "a", key: "b" } } }, "HOST is given twice"],
  ])("refuses %j", async (values, message) => {
    const { status, stderr } = await tryHelm(["template", CHART], values);
    expect(status).toBe(1);
    expect(stderr).toContain(message);
    expect(stderr).not.toContain("hunter2");
  });
});

describe("catnap chart", () => {
  test("makes its options the defaults, and on a second run replaces only its own files", async () => {
    const chart = join(folderWith({}), "chart");
    expect((await catnap("chart", chart, "model-registry")).status).toBe(0);
    writeFileSync(join(chart, "values-production.yaml"), "resync: 1h\n");
    const args = [
      "guardrails",
      "tcp-route",
      "--wiring",
      "compact",
      "--image",
      IMAGE,
      "--watch-namespaces",
      "a",
    ];
    args.push("--no-watch-secrets", "--image-pull-secret", "pull", "--set", "OTEL_SERVICE_NAME={{ x }}");
    expect((await catnap("chart", chart, args)).status).toBe(0);
    const printed = parseManifests("manifests", (await catnap("manifests", args)).stdout).map(
      ({ object }) => object,
    );
    expect(comparable(await render({}, { chart }))).toEqual(comparable(printed));
    expect(existsSync(join(chart, "values-production.yaml"))).toBe(true);
    expect(
      (await tryHelm(["template", chart], { functions: { guardrails: { enabled: false } } })).status,
    ).toBe(1);
  });

  test("offers only the watcher for a kind that Knative cannot watch", async () => {
    const functions = [greeter({ resource: kindWith("ApiKey", {}) })];
    const chart = chartOf(functions, { scaler: "watcher" });

    expect(comparable(await render({}, { chart }))).toEqual(
      comparable(manifestsFor(functions, { scaler: "watcher" })),
    );
    expect((await tryHelm(["template", chart], { source: "knative", scaler: "knative" })).stderr).toContain(
      "/source",
    );
  });

  test("writes nothing into a folder that holds something else, or with a bad option", async () => {
    const folder = folderWith({ "Chart.yaml": "name: mine\n" });
    expect(await catnap("chart", folder, "guardrails")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("is not empty"),
    });
    expect((await catnap("chart", join(folder, "new"), "--resync", "45m")).status).toBe(2);
    expect(readdirSync(folder)).toEqual(["Chart.yaml"]);
  });
});

test("Helm installs, upgrades, rolls back and uninstalls, and keeps the alarm, the CRD and users' objects", async () => {
  const [namespace, watched] = [await cluster.namespace(), await cluster.namespace()];
  const [first, second] = [{}, { colour: z.string().optional() }].map((fields, index) => {
    const folder = folderWith({});
    const fn = greeter({ resource: kindWith("Greeter", fields) });
    writeChart(
      folder,
      chartFor([fn], { image: `${IMAGE}.${index}` }, { name: "greeter", version: `1.${index}.0` }),
    );
    return folder;
  });
  const release = ["greeter", "-n", namespace];
  const source = async () => (await cluster.get(ApiServerSource, "greeter", namespace)).spec;
  const selected = async () => (await source()).namespaceSelector.matchExpressions?.[0]?.values ?? "all";
  const image = async () =>
    (await cluster.get(KnativeService, "greeter", namespace)).spec.template.spec.containers[0].image;

  await helm(["install", ...release, first], { grafanaDashboard: { enabled: true } });
  expect((await source()).resources.map(({ kind }) => kind)).toContain("Route");
  const alarm = {
    metadata: { annotations: { "catnap.dev/alarm": "{}" } },
    spec: { schedule: "7 3/30 * * * *", timezone: "UTC" },
  };
  const ping = await cluster.patch(await cluster.get(PingSource, "greeter", namespace), alarm);

  await helm(["upgrade", ...release, second], {
    watchNamespaces: [watched],
    commonAnnotations: { changed: "yes" },
  });
  expect([await image(), await selected()]).toEqual([`${IMAGE}.1`, [watched]]);
  expect(await cluster.list(Role, watched)).toHaveLength(2);
  expect(await cluster.get(ping)).toMatchObject(alarm);
  const mine = {
    apiVersion: "example.com/v1",
    kind: "Greeter",
    metadata: { name: "mine", namespace: watched },
  };
  await expect
    .poll(() => cluster.apply({ ...mine, spec: { colour: "red" } }), { timeout: 60_000 })
    .toBeDefined();

  await helm(["rollback", ...release, "1"]);
  expect([await image(), await selected()]).toEqual([`${IMAGE}.0`, "all"]);
  expect(await cluster.list(Role, watched)).toEqual([]);
  expect(await cluster.get(ping)).toMatchObject(alarm);

  await helm(["uninstall", ...release]);
  for (const kind of HOST_KINDS) {
    if (await cluster.discover(kind))
      expect(await cluster.list(kind, undefined, `catnap.dev/installation=${namespace}`)).toEqual([]);
  }
  expect((await cluster.get(Crd, "greeters.example.com")).metadata.deletionTimestamp).toBeUndefined();
  await helm(["install", ...release, first]);
  expect(await cluster.find(mine)).toBeDefined();
});

describe("a chart with webhooks", () => {
  const guard = defineFunction({
    name: "guard",
    resource: ConfigMap,
    selector: { matchLabels: { guarded: "yes" } },
    validate: () => [],
    reconcile: () => ready(),
  });
  const functions = [database(), guard, greeter()];
  const chart = chartOf(functions);
  const only = (...names) =>
    Object.fromEntries(functions.map(({ name }) => [name, { enabled: names.includes(name) }]));

  test.each([
    [{}],
    [{ scaler: "keda", kedaNamespace: "a", verifySenders: true, watchNamespaces: ["z", "ops"] }],
    [{ scaler: "watcher", watchNamespaces: ["z", "a"], settings: { CATNAP_TIMEOUT: "1m" } }],
    [{ scaler: "none", verifySenders: true }],
  ])("renders what `catnap manifests` prints for %j, in the release's namespace", async (values) => {
    expect(comparable(await render(values, { chart, namespace: "ops" }))).toEqual(
      comparable(manifestsFor(functions, { ...values, namespace: "ops" })),
    );
  });

  test("has no front once the functions with webhooks are disabled", async () => {
    expect(comparable(await render({ scaler: "watcher", functions: only("greeter") }, { chart }))).toEqual(
      comparable(manifestsFor([greeter()], { scaler: "watcher" })),
    );
  });

  test("keeps through an upgrade what the function and the front write, and tells Flux to ignore just that", async () => {
    const namespace = await cluster.namespace();
    const values = { scaler: "watcher", functions: only("database") };
    await helm(["install", "operators", chart, "-n", namespace], values);
    const caBundle = parse(readFileSync(cluster.kubeconfig, "utf8")).clusters[0].cluster[
      "certificate-authority-data"
    ];
    const VALUES = { replicas: 0, data: { "ca.crt": caBundle }, caBundle };
    const { ignore } = parse(readFileSync(join(chart, "gitops/flux.yaml"), "utf8")).spec.driftDetection;
    const rendered = await render(values, { chart, namespace });
    const written = [];
    for (const object of rendered) {
      const paths = ignore
        .filter(
          ({ target: { kind, name = object.metadata.name } }) =>
            kind === object.kind && name === object.metadata.name,
        )
        .flatMap(({ paths }) => paths);
      if (paths.length === 0) continue;
      const patchWith = async (op) =>
        cluster.request({
          method: "PATCH",
          path: pathOf(await cluster.apiOf(object), object.metadata),
          headers: { "content-type": "application/json-patch+json" },
          body: paths.map((path) => ({ op, path, value: VALUES[path.split("/").at(-1)] ?? "set" })),
        });
      await patchWith("add");
      written.push([`${object.kind} ${object.metadata.name.replace(namespace, "NS")}`, patchWith]);
    }

    await helm(["upgrade", "operators", chart, "-n", namespace], { ...values, image: { tag: "2" } });

    for (const [, patchWith] of written) await patchWith("test");
    expect(
      written
        .map(([name]) => name)
        .filter((name) => !name.startsWith("Lease"))
        .sort(),
    ).toEqual([
      "CustomResourceDefinition databases.example.com",
      "Deployment database",
      "MutatingWebhookConfiguration database.NS.catnap.dev",
      "Secret catnap-front",
      "ValidatingWebhookConfiguration database.NS.catnap.dev",
    ]);
    // A function that sleeps must be woken for its new image.
    const { metadata } = rendered.find(({ metadata }) => metadata.name === "database.subscription");
    expect((await cluster.get(Lease, metadata.name, namespace)).metadata.annotations).not.toMatchObject(
      metadata.annotations,
    );
    await helm(["uninstall", "operators", "-n", namespace]);
  });
});

test("with Argo CD's values it renders no Lease, and its Job applies them and deletes those of a disabled function", async () => {
  const namespace = await cluster.namespace();
  const { valuesObject } = parse(readFileSync(join(CHART, "gitops/argo-cd.yaml"), "utf8")).spec.source.helm;
  const shapeOf = ({ metadata }) => [metadata.name, metadata.annotations];
  for (const functions of [{}, { guardrails: { enabled: false } }]) {
    const values = { scaler: "watcher", crds: { enabled: false }, functions };
    const [plain, objects] = await Promise.all(
      [values, { ...values, ...valuesObject }].map((each) => render(each, { namespace })),
    );
    expect(objects.filter(({ kind }) => kind === "Lease")).toEqual([]);
    const parts = objects.filter(({ metadata }) => metadata.name === "release-leases");
    for (const object of parts) await cluster.apply(object);

    // The container's command, with the files and settings that the kubelet would give it.
    const pod = parts.find(({ kind }) => kind === "Job").spec.template.spec;
    const { server, "certificate-authority-data": ca } = parse(readFileSync(cluster.kubeconfig, "utf8"))
      .clusters[0].cluster;
    const folder = folderWith({
      ...parts.find(({ kind }) => kind === "ConfigMap").data,
      token: await cluster.token({ namespace, name: pod.serviceAccountName }),
      "ca.crt": Buffer.from(ca, "base64"),
    });
    const local = (text) => text.replace(/^\/.*\//, `${folder}/`);
    const [
      {
        command,
        args,
        env: [setting],
      },
    ] = pod.containers;
    const { hostname, port } = new URL(server);
    const env = {
      [setting.name]: local(setting.value),
      KUBERNETES_SERVICE_HOST: hostname,
      KUBERNETES_SERVICE_PORT: port,
    };
    await expect
      .poll(() => run(process.execPath, [...command.slice(1), ...args].map(local), { env }), {
        timeout: 60_000,
      })
      .toMatchObject({ status: 0 });

    expect((await cluster.list(Lease, namespace)).map(shapeOf).sort()).toEqual(
      plain
        .filter(({ kind }) => kind === "Lease")
        .map(shapeOf)
        .sort(),
    );
  }
  expect(comparable(await render(valuesObject))).toEqual(comparable(manifestsFor(builtIn)));
});

describe("monitoring", async () => {
  const functions = Object.fromEntries(builtIn.map(({ name }) => [name, { enabled: name === "guardrails" }]));
  const objects = await render({ ...MONITORING, functions }, { namespace: "ops" });
  const ofKind = (name) => objects.find(({ kind }) => kind === name);
  const rules = ofKind("PrometheusRule").spec;
  const dashboard = JSON.parse(ofKind("ConfigMap").data["catnap.json"]);
  const panelQueries = dashboard.panels.flatMap(({ targets }) =>
    targets.map(({ expr }) => expr.replaceAll("$__interval", "1m").replace(/\$\w+/g, ".+")),
  );

  const expecting = (input_series, names, times) => ({
    interval: "1m",
    input_series,
    promql_expr_test: times.map((eval_time) => ({
      eval_time,
      expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
      exp_samples: names.map((name) => ({ labels: `{alertname="${name}"}`, value: 1 })),
    })),
  });

  async function promtoolWith(files, ...args) {
    const texts = Object.entries(files).map(([name, value]) => [name, JSON.stringify(value)]);
    const { status, stdout, stderr } = await run(promtool, args, {
      cwd: folderWith(Object.fromEntries(texts)),
    });
    expect(status, stdout + stderr).toBe(0);
  }

  test("names only metrics and labels that a function has, and its PodMonitor selects the pods' port", async () => {
    const running = await cluster.run(observed);
    await running.settle(
      await cluster.apply(observed.resource.build({ metadata: { name: "one" }, spec: {} })),
    );
    await running.ping();
    const scraped = await (await fetch(`${running.url}/metrics`)).text();
    const text = [
      ...panelQueries,
      ...rules.groups[0].rules.map(({ expr }) => expr),
      ...dashboard.templating.list.map(({ query }) => query),
    ];
    const selectors = [...text.join("\n").matchAll(/\b(catnap_(?!dev_host)\w+)(?:\{(.*?)\})?/g)];
    expect(new Set(selectors.map(([, name]) => name)).size).toBe(6);
    for (const [, name, matchers = ""] of selectors) {
      const series = scraped.split("\n").find((line) => line.startsWith(`${name}{`));
      expect(series, name).toBeDefined();
      // Prometheus adds the namespace.
      for (const [, label] of matchers.matchAll(/(\w+)[=!]/g))
        if (label !== "namespace") expect(series).toContain(`${label}=`);
    }

    const { selector, podTargetLabels, podMetricsEndpoints } = ofKind("PodMonitor").spec;
    const { metadata, spec } = ofKind("Service").spec.template;
    expect(metadata.labels).toMatchObject({ ...selector.matchLabels, [podTargetLabels[0]]: "guardrails" });
    expect(podMetricsEndpoints[0].portNumber).toBe(spec.containers[0].ports[0].containerPort);
  });

  test("has rules and panels that promtool accepts", async () => {
    const panels = {
      groups: [
        { name: "panels", rules: panelQueries.map((expr, index) => ({ record: `panel:${index}`, expr })) },
      ],
    };
    await promtoolWith({ rules, panels }, "check", "rules", "rules", "panels");
  });

  test("under the watcher alerts by its metrics, and not on a pod that was never scraped", async () => {
    const found = await render({ ...MONITORING, functions, scaler: "watcher" }, { namespace: "ops" });
    const series = (name, values, labels = "") => ({
      series: `catnap_watcher_${name}{namespace="ops"${labels}}`,
      values,
    });
    const leader = series("leader", "1x150");
    const restarts = (reason) => series("watch_restarts_total", "0+4x150", `, reason="${reason}"`);
    const tests = [
      [[leader, restarts("expired"), series("oldest_wait_seconds", "0 60 0x150")], []],
      [[series("leader", "0x150")], ["CatnapHasNoWatcher"]],
      [[leader, series("oldest_wait_seconds", "0+60x150")], ["CatnapEventsAreWaiting"]],
      [[leader, restarts("403")], ["CatnapCannotWatch"]],
      [[leader, series("invalid_subscriptions", "1x150")], ["CatnapCannotWatch"]],
    ].map(([input, names]) => expecting(input, names, ["20m", "140m"]));
    const rules = found.find(({ kind }) => kind === "PrometheusRule").spec;
    await promtoolWith({ rules, tests: { rule_files: ["rules"], tests } }, "test", "rules", "tests");
  });

  test("alerts on a fault that lasts, though each pod lives two minutes, and not on one that happens once", async () => {
    /** A new pod at each of these minutes, whose series never changes while it lives. */
    const wakes = (name, labels, minutes, valueAt = () => 1) =>
      minutes.map((minute) => ({
        series: `${name}{namespace="ops", pod="pod-${minute}", ${labels}}`,
        values: `${"_ ".repeat(minute)}${valueAt(minute)} ${valueAt(minute)} stale`,
      }));
    const always = [0, 30, 60, 90, 120];
    const fn = 'function="guardrails"';
    const sweeps = (minutes) =>
      wakes("catnap_last_sweep_timestamp_seconds", fn, minutes, (minute) => minute * 60);
    const faults = (minutes) => [
      ...wakes("catnap_passes_total", `${fn}, outcome="failed"`, minutes),
      ...wakes("catnap_api_calls_total", `${fn}, code="403"`, minutes),
      ...wakes("catnap_events_total", 'catnap_dev_host="guardrails", code="503"', minutes),
    ];
    const throughout = Array.from({ length: 29 }, (_, index) => `${index * 5}m`);
    const tests = [
      expecting([...sweeps(always), ...faults([30])], [], throughout),
      expecting(sweeps([0, 60, 90, 120]), [], throughout),
      expecting(sweeps([0]), ["CatnapIsNotSweeping"], ["70m", "140m"]),
      expecting(
        [...sweeps(always), ...faults(always)],
        ["CatnapPassesKeepFailing", "CatnapIsForbidden", "CatnapRefusesEvents"],
        ["40m", "140m"],
      ),
    ];
    await promtoolWith({ rules, tests: { rule_files: ["rules"], tests } }, "test", "rules", "tests");
  });
});
