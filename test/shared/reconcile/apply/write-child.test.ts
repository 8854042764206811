import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { ConfigMap, Deployment, defineKind, ready, Secret, Service, StatefulSet } from "catnap";
import { standInCrd, startCluster, waitFor } from "catnap/testing";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { lenientCrd } from "../../../../cli/fakes/stand-in.ts";
import {
  configMap,
  deployment,
  Gadget,
  inNamespace,
  ownedBy,
  service,
  widget,
  widgetFunction,
} from "../../../support/widget.ts";

const ScaledObject = defineKind({ group: "keda.sh", version: "v1alpha1", kind: "ScaledObject" });
const fn = widgetFunction({ owns: [ConfigMap, Secret, Service, Deployment, StatefulSet, Gadget] });

const free = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
const text = { type: "string" };
const gadgetSpec = {
  ...free,
  properties: {
    selector: {
      type: "object",
      "x-kubernetes-map-type": "atomic",
      properties: { app: text, version: text, mode: { ...text, default: "exact" } },
    },
    source: {
      type: "object",
      properties: { git: text, http: text, note: text },
      "x-kubernetes-validations": [{ rule: "has(self.git) != has(self.http)" }],
    },
    zone: { ...text, maxLength: 9, "x-kubernetes-validations": [{ rule: "self == oldSelf" }] },
  },
};

let cluster;
let running;
let namespace;

beforeAll(async () => {
  cluster = await startCluster({
    functions: [fn],
    crds: [lenientCrd(Gadget, { spec: gadgetSpec }), standInCrd(ScaledObject)],
    pingSource: false,
  });
  running = await cluster.run(fn);
});
afterAll(() => cluster?.stop());
beforeEach(async () => {
  namespace = await cluster.namespace();
  // A rollout would change the Deployments under the tests' edits.
  cluster.kubelet.pause(namespace);
});

async function settled(children, spec = {}) {
  const object = await cluster.apply(widget(namespace, { children, ...spec }));
  await running.settle(object, "ready");
  return object;
}
const pass = async (object, host = running) => (await host.send(object)).objects[0];
const web = () => cluster.get(Deployment, "web", namespace);
const main = async () => (await web()).spec.template.spec.containers[0];
const editMain = async (fields) =>
  cluster.patch(await web(), {
    spec: { template: { spec: { containers: [{ ...(await main()), ...fields }] } } },
  });
const kubectl = (...args) =>
  promisify(execFile)(cluster.kubectl, ["--kubeconfig", cluster.kubeconfig, "-n", namespace, ...args]);
/** A strategic merge patch of the Deployment's pod. */
const editPod = (spec) =>
  kubectl("patch", "deployment/web", "-p", JSON.stringify({ spec: { template: { spec } } }));
const pod = async () => (await web()).spec.template.spec;
const namesOf = (items) => items?.map(({ name }) => name);
const gadget = (spec) => Gadget.build({ metadata: { name: "g" }, spec });
const editGadget = async (spec) => cluster.patch(await cluster.get(Gadget, "g", namespace), { spec });
const gadgetNow = async () => (await cluster.get(Gadget, "g", namespace)).spec;

function withPod(fields, container) {
  const child = deployment(container);
  Object.assign(child.spec.template.spec, fields);
  return child;
}
const statefulSet = ({ spec }, more) =>
  StatefulSet.build({ metadata: { name: "web" }, spec: { ...spec, ...more } });

const SIDECAR = {
  containers: [
    { name: "sidecar", image: "sidecar:1", volumeMounts: [{ name: "socket", mountPath: "/run" }] },
  ],
  volumes: [{ name: "socket", emptyDir: {} }],
};

describe("applying", () => {
  test("any text arrives unchanged", async () => {
    const data = { a: 'x: y # z\n- \u0085\u007f\u2028\ufeff 😀 $(A) \\ "', b: "yes", c: "0o17" };
    await settled([configMap("a", data)]);
    expect((await cluster.get(ConfigMap, "a", namespace)).data).toEqual(data);
  });

  test("a field that the kind lacks is refused, not dropped", async () => {
    const report = await pass(
      await cluster.apply(widget(namespace, { children: [deployment({ imgae: "web:2" })] })),
    );
    expect(report).toMatchObject({
      state: "failed",
      message: expect.stringContaining("imgae: field not declared"),
    });
    expect(await cluster.list(Deployment, namespace)).toEqual([]);
  });

  test("empty maps and lists, and values that the server rewrites, cause no further write", async () => {
    const container = {
      env: [],
      args: [],
      securityContext: {},
      workingDir: "",
      resources: { limits: { cpu: "0.5", memory: "1024Mi" }, requests: {} },
    };
    const gadget = Gadget.build({
      metadata: { name: "g", labels: {} },
      spec: { list: [], map: {}, deep: { rules: [{}] } },
    });
    const object = await settled([
      deployment(container, { paused: false }),
      configMap("a", {}),
      service(),
      gadget,
    ]);
    expect((await main()).resources.limits).toEqual({ cpu: "500m", memory: "1Gi" });
    await running.assertAtRest(object);
  });

  test("a custom resource's map can be emptied", async () => {
    await settled([Gadget.build({ metadata: { name: "g" }, spec: { a: "1" } })]);
    await settled([Gadget.build({ metadata: { name: "g" }, spec: {} })]);
    expect((await cluster.get(Gadget, "g", namespace)).spec).toEqual({});
  });

  test("a repeated env name or port keeps its last entry", async () => {
    const env = [
      { name: "A", value: "1" },
      { name: "B", value: "2" },
      { name: "A", value: "3" },
    ];
    await settled([
      deployment({
        env,
        ports: [{ containerPort: 80 }, { containerPort: 80, protocol: "TCP", name: "http" }],
      }),
    ]);
    expect(await main()).toMatchObject({ env: env.slice(1), ports: [{ name: "http" }] });
  });

  test("a changed Service port replaces the old one", async () => {
    await settled([service(80)]);
    await settled([service(81)]);
    expect((await cluster.get(Service, "web", namespace)).spec.ports).toEqual([
      { name: "http", port: 81, targetPort: 81, protocol: "TCP" },
    ]);
  });

  test("server defaults block neither a new strategy nor a new probe handler", async () => {
    await settled([deployment({ readinessProbe: { httpGet: { port: 80 } } })]);
    const object = await settled([
      deployment({ readinessProbe: { tcpSocket: { port: 80 } } }, { strategy: { type: "Recreate" } }),
    ]);
    expect((await web()).spec.strategy).toEqual({ type: "Recreate" });
    expect((await main()).readinessProbe.httpGet).toBeUndefined();
    await running.assertAtRest(object);
  });

  test("a changed selector is reported, and nothing is deleted", async () => {
    await settled([deployment()]);
    const { uid } = (await web()).metadata;
    const other = deployment({}, { selector: { matchLabels: { app: "other" } } });
    other.spec.template.metadata.labels.app = "other";
    const object = await cluster.apply(widget(namespace, { children: [other] }));
    expect(await pass(object)).toMatchObject({
      state: "invalid",
      reason: "ImmutableField",
      message: expect.stringContaining("spec.selector"),
    });
    expect((await web()).metadata.uid).toBe(uid);
  });

  test.each([
    [
      "a StatefulSet's claim template",
      (size) => {
        const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: `${size}Gi` } } };
        return statefulSet(deployment(), {
          replicas: 0,
          volumeClaimTemplates: [{ metadata: { name: "data" }, spec }],
        });
      },
      "updates to statefulset spec",
    ],
    ["a field that a CRD's rule fixes", (size) => gadget({ zone: `zone-${size}` }), "spec.zone"],
  ])("a change to %s is reported as immutable", async (_, child, words) => {
    await running.assertAtRest(await settled([child(1)]));
    expect(await pass(await cluster.apply(widget(namespace, { children: [child(2)] })))).toMatchObject({
      reason: "ImmutableField",
      message: expect.stringContaining(words),
    });
  });

  test("a variable that refers to a repeated one keeps the value that the kubelet would give it", async () => {
    const env = (...pairs) => pairs.map(([name, value]) => ({ name, value }));
    await settled([deployment({ env: env(["A", "1"], ["B", "$(A)"], ["A", "2"]) })]);
    expect((await main()).env).toEqual(env(["B", "1"], ["A", "2"]));
  });

  test("an apply that is refused changes nothing, though part of it could have been made", async () => {
    await settled([deployment({ ports: [{ name: "http", containerPort: 80 }] })]);
    const { spec } = await web();
    const resources = { requests: { cpu: "2" }, limits: { cpu: "1" } };
    const children = [deployment({ ports: [{ name: "http", containerPort: 90 }], resources })];
    expect(await pass(await cluster.apply(widget(namespace, { children })))).toMatchObject({
      state: "failed",
    });
    expect((await web()).spec).toEqual(spec);
  });

  test("a Secret carries no hash, and its values are compared", async () => {
    const secret = (stringData) => Secret.build({ metadata: { name: "s" }, stringData });
    const read = () => cluster.get(Secret, "s", namespace);
    await settled([secret({ a: "first-value", b: "dropped" })]);
    await settled([secret({ a: "first-value" })]);
    expect((await read()).data).toEqual({ a: btoa("first-value") });
    const object = await settled([secret({ a: "second-value" })]);
    expect((await read()).data).toEqual({ a: btoa("second-value") });
    expect((await read()).metadata.annotations).toEqual({
      "catnap.dev/owner": `${namespace}/w`,
      "catnap.dev/place": `${namespace}/s`,
    });
    await running.assertAtRest(object);
  });
});

describe("drift", () => {
  const scale = (replicas) =>
    cluster.request({
      method: "PATCH",
      path: `/apis/apps/v1/namespaces/${namespace}/deployments/web/scale`,
      headers: { "content-type": "application/merge-patch+json" },
      body: { spec: { replicas } },
    });

  async function autoscale() {
    const spec = {
      maxReplicas: 9,
      scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
    };
    await cluster.apply({
      apiVersion: "autoscaling/v2",
      kind: "HorizontalPodAutoscaler",
      metadata: { name: "web", namespace },
      spec,
    });
  }

  test("a changed field, a removed field and a deleted child are repaired, and additions are kept", async () => {
    await settled([configMap("a", { changed: "1", removed: "2" }), configMap("b")]);
    const a = await cluster.patch(await cluster.get(ConfigMap, "a", namespace), {
      data: { changed: "x", removed: null, added: "3" },
    });
    await running.send(a);
    expect((await cluster.get(a)).data).toEqual({ changed: "1", removed: "2", added: "3" });
    const b = await cluster.get(ConfigMap, "b", namespace);
    await cluster.delete(b);
    await running.send(b, "delete");
    expect((await cluster.get(b)).data).toEqual({ a: "1" });
  });

  test("the last key of a map in a schemaless kind is repaired", async () => {
    const object = await settled([
      Gadget.build({ metadata: { name: "g" }, spec: { outer: { inner: "1" } } }),
    ]);
    for (const inner of ["2", null]) {
      await cluster.patch(await cluster.get(Gadget, "g", namespace), { spec: { outer: { inner } } });
      await running.send(object);
      expect((await cluster.get(Gadget, "g", namespace)).spec).toEqual({ outer: { inner: "1" } });
    }
  });

  test("reordered variables are put back, since one may refer to another", async () => {
    const env = [
      { name: "A", value: "1" },
      { name: "B", value: "$(A)" },
    ];
    const object = await settled([deployment({ env })]);
    await editMain({ env: env.toReversed() });
    await running.settle(object, "ready");
    expect((await main()).env).toEqual(env);
  });

  test("edits that would make our apply invalid are undone", async () => {
    const wanted = { env: [{ name: "A", value: "1" }], ports: [{ name: "http", containerPort: 80 }] };
    const object = await settled([service(), deployment(wanted)]);
    await cluster.patch(await cluster.get(Service, "web", namespace), {
      spec: {
        ports: [
          { name: "http", port: 9999 },
          { name: "extra", port: 1 },
        ],
      },
    });
    await editMain({
      env: [{ name: "A", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }],
      ports: [{ name: "http", containerPort: 81 }],
    });
    await running.settle(object, "ready");
    expect((await cluster.get(Service, "web", namespace)).spec.ports.map(({ port }) => port)).toEqual([
      80, 1,
    ]);
    expect((await main()).env).toEqual(wanted.env);
    expect((await main()).ports).toMatchObject(wanted.ports);
  });

  test("a replica count is ours until an autoscaler targets the Deployment", async () => {
    const object = await settled([deployment({}, { replicas: 2 })]);
    await scale(3);
    await running.settle(object);
    expect((await web()).spec.replicas).toBe(2);

    await autoscale();
    await settled([deployment({ image: "web:2" }, { replicas: 1 })]);
    expect((await web()).spec.replicas).toBe(2);
    await scale(4);
    await running.assertAtRest(object);
    await settled([deployment({ image: "web:3" }, { replicas: 1 })]);
    expect([(await web()).spec.replicas, (await main()).image]).toEqual([4, "web:3"]);
  });

  test("a paused ScaledObject, which has no HorizontalPodAutoscaler, keeps its count until it goes", async () => {
    await settled([deployment({}, { replicas: 1 })]);
    const metadata = { name: "any", namespace, annotations: { "autoscaling.keda.sh/paused-replicas": "4" } };
    const scaler = await cluster.apply(
      ScaledObject.build({ metadata, spec: { scaleTargetRef: { name: "web" } } }),
    );
    await scale(4);
    const object = await settled([deployment({ image: "web:2" }, { replicas: 1 })]);
    await running.assertAtRest(object);
    expect((await web()).spec.replicas).toBe(4);
    await cluster.delete(scaler);
    await running.settle(object);
    expect((await web()).spec.replicas).toBe(1);
  });

  test("a key that is added to an atomic map goes, in a custom resource too, and a default there is no drift", async () => {
    const object = await settled([service(), gadget({ selector: { app: "web" } })]);
    await running.assertAtRest(object);
    const selector = { version: "canary" };
    const edited = await cluster.patch(await cluster.get(Service, "web", namespace), { spec: { selector } });
    await editGadget({ selector });
    await running.settle(object, "ready");
    expect((await cluster.get(edited)).spec.selector).toEqual({ app: "web" });
    expect(await gadgetNow()).toEqual({ selector: { app: "web", mode: "exact" } });
    await running.assertAtRest(object);
  });

  test("a second variable with the name of ours goes", async () => {
    const env = [{ name: "A", value: "1" }];
    const object = await settled([deployment({ env })]);
    await editMain({ env: [...env, { name: "A", value: "2" }] });
    await running.settle(object, "ready");
    expect((await main()).env).toEqual(env);
    await running.assertAtRest(object);
  });

  test("adopting a Deployment under an autoscaler keeps its replica count", async () => {
    const object = await cluster.apply(widget(namespace, { children: [deployment({}, { replicas: 2 })] }));
    await cluster.create(inNamespace(namespace, ownedBy(object, deployment({}, { replicas: 5 }))), {
      fieldManager: "manager",
    });
    await autoscale();
    await running.settle(object, "ready");
    expect((await web()).spec.replicas).toBe(5);
  });

  test("what someone adds is kept even if they apply our labels with it", async () => {
    await settled([configMap("a")]);
    const {
      metadata: { name, labels },
    } = await cluster.get(ConfigMap, "a", namespace);
    await cluster.apply(ConfigMap.build({ metadata: { name, namespace, labels }, data: { mine: "1" } }), {
      fieldManager: "kubectl",
    });
    await settled([configMap("a", { a: "2" })]);
    expect((await cluster.get(ConfigMap, "a", namespace)).data).toEqual({ a: "2", mine: "1" });
  });

  test("a controller that keeps resetting our status is named too, and not answered", async () => {
    const object = await settled([]);
    const { conditions } = (await cluster.get(object)).status;
    const wrote = [];
    for (let round = 0; round < 8; round++) {
      await cluster.patchStatus(object, { conditions: [{ ...conditions[0], reason: "Theirs" }] });
      wrote.push((await pass(object)).wrote.length);
    }
    expect(wrote).toEqual([1, 1, 1, 1, 1, 1, 0, 0]);
    expect((await cluster.events(object)).filter(({ type }) => type === "Warning")).toMatchObject([
      { message: expect.stringContaining('"local-admin" keeps changing') },
    ]);
  });

  test("so is one that keeps deleting a shared object", async () => {
    const shared = inNamespace(namespace, configMap("shared"));
    const reconcile = async (_widget, { exists, create }) =>
      ((await exists(ConfigMap, "shared")) || (await create(shared))) && ready();
    const host = await cluster.run(widgetFunction({ owns: [], reads: [], shares: [ConfigMap], reconcile }));
    const object = await cluster.apply(widget(namespace));
    const reasons = [];
    for (let round = 0; round < 7; round++) {
      reasons.push((await pass(object, host)).reason);
      await cluster.delete(shared);
    }
    expect(reasons).toEqual([...Array(6).fill("Ready"), "FieldContested"]);
  });

  test("a controller that keeps undoing our write is named, and left until the next sweep", async () => {
    const host = await cluster.run(fn, { env: { CATNAP_WATCH_NAMESPACES: namespace } });
    const object = await settled([configMap("a")]);
    const undo = () =>
      cluster.apply(inNamespace(namespace, configMap("a", { a: "theirs" })), { fieldManager: "rival" });
    const reasons = [];
    for (let round = 0; round < 8; round++) reasons.push((await pass(await undo(), host)).reason);
    expect(reasons).toEqual([...Array(6).fill("Ready"), "FieldContested", "FieldContested"]);
    expect(await host.writes(() => host.send(object))).toEqual([]);
    expect((await cluster.events(object)).at(-1)).toMatchObject({
      type: "Warning",
      message: expect.stringContaining('"rival" keeps changing data.a'),
    });
    await host.ping();
    expect((await cluster.get(ConfigMap, "a", namespace)).data).toEqual({ a: "1" });
  });
});

describe("an edit that our apply cannot stand beside", () => {
  const mounted = { volumeMounts: [{ name: "data", mountPath: "/data" }] };
  const withVolume = (source, container) =>
    withPod({ volumes: [{ name: "data", ...source }] }, { ...mounted, ...container });
  const CLAIM = { persistentVolumeClaim: { claimName: "data" } };
  const swapVolume = (source) =>
    editPod({ volumes: [{ name: "data", ...source, $retainKeys: ["name", ...Object.keys(source)] }] });

  test.each([
    ["a claim", CLAIM, { emptyDir: {} }],
    ["an emptyDir", { emptyDir: {} }, { hostPath: { path: "/tmp" } }],
  ])(
    "%s that is replaced comes back in one change, and a sidecar with its volume stays",
    async (_, ours, theirs) => {
      const object = await settled([withVolume(ours)]);
      await editPod(SIDECAR);
      const { spec } = await web();
      await swapVolume(theirs);
      const { generation } = (await web()).metadata;
      await running.settle(object, "ready");
      expect(await web()).toMatchObject({ metadata: { generation: generation + 1 } });
      expect((await web()).spec).toEqual(spec);
      await running.assertAtRest(object);
    },
  );

  test("a field that only conflicts with a new value of ours goes, and its neighbour stays", async () => {
    const requesting = (cpu) => deployment({ resources: { requests: { cpu } } });
    await settled([requesting("1")]);
    await editPod({ containers: [{ name: "main", resources: { limits: { cpu: "1", memory: "1Gi" } } }] });
    await running.assertAtRest(await settled([requesting("2")]));
    expect((await main()).resources).toEqual({ requests: { cpu: "2" }, limits: { memory: "1Gi" } });
  });

  test("it is undone in a Service, a ConfigMap and a custom resource", async () => {
    const internal = service();
    internal.spec.type = "ClusterIP";
    const object = await settled([internal, configMap("a"), gadget({ source: { git: "a" } })]);
    const before = await cluster.get(Service, "web", namespace);
    await cluster.patch(before, { spec: { type: "LoadBalancer", loadBalancerSourceRanges: ["10.0.0.0/8"] } });
    const a = await cluster.patch(await cluster.get(ConfigMap, "a", namespace), {
      data: null,
      binaryData: { a: "eA==", b: "eA==" },
    });
    await editGadget({ source: { git: null, http: "b", note: "mine" } });
    await running.settle(object, "ready");
    expect((await cluster.get(before)).spec).toEqual(before.spec);
    expect(await cluster.get(a)).toMatchObject({ data: { a: "1" } });
    expect((await cluster.get(a)).binaryData).toEqual({ b: "eA==" });
    expect(await gadgetNow()).toEqual({ source: { git: "a", note: "mine" } });
    await running.assertAtRest(object);
  });

  test("it stays, like all else, while the desired child is invalid by itself", async () => {
    await settled([withVolume(CLAIM)]);
    await swapVolume({ emptyDir: {} });
    const before = await web();
    const children = [withVolume(CLAIM, { image: "web:2", ports: [{ containerPort: 70_000 }] })];
    expect(await pass(await cluster.apply(widget(namespace, { children })))).toMatchObject({
      state: "failed",
      message: expect.stringContaining("70000"),
    });
    const theirs = ({ metadata }) => metadata.managedFields.filter(({ subresource }) => !subresource);
    expect([(await web()).spec, theirs(await web())]).toEqual([before.spec, theirs(before)]);
  });
});

describe("what we have dropped", () => {
  const withProxy = () => {
    const child = withPod(
      { volumes: [{ name: "config", configMap: { name: "proxy" } }] },
      { args: ["--behind-proxy"], livenessProbe: { httpGet: { port: 80 } } },
    );
    const volumeMounts = [{ name: "config", mountPath: "/config" }];
    child.spec.template.spec.containers.push({ name: "proxy", image: "proxy:1", volumeMounts });
    child.spec.template.metadata.annotations = { proxy: "on" };
    return child;
  };
  const observed = (kind) =>
    waitFor(async () => {
      const { metadata, status } = await cluster.get(kind, "web", namespace);
      return status.observedGeneration === metadata.generation;
    });

  test.each([
    ["Deployment", Deployment, (child) => child],
    ["StatefulSet", StatefulSet, statefulSet],
  ])("goes again after a rollback of a %s, and what others added stays", async (name, kind, as) => {
    const target = `${name.toLowerCase()}/web`;
    const template = async () => (await cluster.get(kind, "web", namespace)).spec.template;
    await settled([as(withProxy())]);
    await kubectl("patch", target, "-p", JSON.stringify({ spec: { template: { spec: SIDECAR } } }));
    await kubectl("rollout", "restart", target);
    await observed(kind);
    const object = await settled([as(deployment())]);
    await observed(kind);
    const before = await template();
    expect(namesOf(before.spec.containers)).toEqual(["sidecar", "main"]);
    expect(Object.keys(before.metadata.annotations)).toEqual(["kubectl.kubernetes.io/restartedAt"]);

    await kubectl("rollout", "undo", target);
    expect(namesOf((await template()).spec.containers)).toContain("proxy");
    const restarted = await cluster.run(fn);
    await restarted.settle(object, "ready");

    expect(await template()).toEqual(before);
    await restarted.assertAtRest(object);
  });

  test("goes after a rollback of a Deployment that has no record of it, as an earlier release left it", async () => {
    await settled([withProxy()]);
    await observed(Deployment);
    const object = await settled([deployment()]);
    await cluster.patch(await web(), { metadata: { annotations: { "catnap.dev/dropped": null } } });
    await observed(Deployment);
    await running.assertAtRest(object);
    const before = await pod();
    await kubectl("rollout", "undo", "deployment/web");
    await running.settle(object, "ready");
    expect(await pod()).toEqual(before);
  });

  test("goes if it is added by hand, unless it has a value of the other's own", async () => {
    await settled([configMap("a", { a: "1", same: "1", other: "1" })]);
    const object = await settled([configMap("a")]);
    const a = await cluster.patch(await cluster.get(ConfigMap, "a", namespace), {
      data: { same: "1", other: "2" },
    });
    await running.settle(object, "ready");
    expect((await cluster.get(a)).data).toEqual({ a: "1", other: "2" });
    await running.assertAtRest(object);
  });

  test("comes to rest if it is the server's default and someone else has applied it too", async () => {
    const child = deployment({}, { revisionHistoryLimit: 10, minReadySeconds: 5, replicas: 3 });
    await settled([child]);
    await cluster.apply(inNamespace(namespace, child), { fieldManager: "gitops" });
    await running.assertAtRest(await settled([deployment()]));
    const { revisionHistoryLimit, minReadySeconds, replicas } = (await web()).spec;
    expect([revisionHistoryLimit, minReadySeconds, replicas]).toEqual([10, undefined, 3]);
  });
});
