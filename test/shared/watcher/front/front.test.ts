import { execFile } from "node:child_process";
import { randomUUID, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { request } from "node:https";
import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import { connect as connectTls, createServer as createTlsServer } from "node:tls";
import { promisify } from "node:util";
import { ConfigMap, Deployment, defineFunction, ready, Secret } from "catnap";
import { startCluster, waitFor } from "catnap/testing";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { Admin, CRD, closeServer, listenOnLoopback } from "../../../../cli/control-plane/index.ts";
import { startController, startServices } from "../../../../cli/fakes/index.ts";
import { connect, visit } from "../../../../shared/kube/index.ts";
import { crdsToInstall } from "../../../../shared/manifests/index.ts";
import { CALL_AGAIN } from "../../../../shared/watcher/front/front.ts";
import { startWatcher } from "../../../../shared/watcher/main.ts";
import { Database, database } from "../../../support/database.ts";

const OWN = "catnap-system";
const SOAK = Boolean(process.env.SOAK);
const OLD = { apiVersion: "example.com/v1alpha1", kind: "Database" };
const SECRET = Secret.build({ metadata: { name: "catnap-front", namespace: OWN } });
const DATABASES = { ...CRD, name: "databases.example.com" };
const configuration = (type) => ({
  apiVersion: "admissionregistration.k8s.io/v1",
  kind: `${type}WebhookConfiguration`,
  name: "database.catnap-system.catnap.dev",
});

/** A test can hold `validate` up. */
let beforeValidate;
/** A test can send calls elsewhere than to the pod. */
let divert;
const databases = database({
  selector: { matchExpressions: [{ key: "bulk", operator: "DoesNotExist" }] },
  async validate({ spec }) {
    await beforeValidate?.(spec);
    return [spec.owner === "root" && "root may not own a database"];
  },
  reconcile: () => ready(),
});
/** Its kind is built in, and it never gets a pod. */
const guard = defineFunction({
  name: "guard",
  resource: ConfigMap,
  selector: { matchLabels: { guarded: "true" } },
  validate: () => [],
  reconcile: () => ready(),
});

let cluster, namespace, services, pod;
const fronts = new Set();
const over = new AbortController();

beforeAll(async () => {
  cluster = await startCluster({
    functions: [databases, guard],
    scaler: "watcher",
    idle: "1s",
    front: false,
  });
  services = await startServices((name, _, hook) => {
    if (name === "guard" && hook) throw new Error("the guard was called");
    return name === "database" ? pod && (divert?.(hook) || pod.url) : undefined;
  });
  // The kubelet: the function runs while its Deployment has a replica.
  const onChange = async ({ spec }) => {
    const before = pod;
    pod = spec.replicas > 0 ? (pod ?? (await cluster.run(databases))) : undefined;
    if (!pod) await before?.stop();
  };
  await startController(
    { kind: Deployment, selector: "catnap.dev/host=database", onChange },
    { admin: cluster, signal: over.signal, onError: () => {} },
  );
  await Promise.all([startFront(), startFront()]);
  await cluster.frontService.untilServing(OWN);
  await untilCrdSeen();
});
afterAll(async () => {
  over.abort();
  await Promise.all([...fronts].map((front) => front.stop()));
  await services?.close();
  await cluster?.stop();
});
beforeEach(async () => {
  namespace = await cluster.namespace();
  beforeValidate = divert = undefined;
});

const frontsKubeconfig = async () =>
  cluster.kubeconfigWith(await cluster.token({ namespace: OWN, name: "catnap-watcher" }));

/** A replica under its generated roles. */
async function startFront(env) {
  const logs = [];
  const running = await startWatcher(
    {
      KUBECONFIG: await frontsKubeconfig(),
      PORT: "0",
      CATNAP_SERVICES_VIA: services.url,
      CATNAP_WEBHOOK_PORT: "0",
      CATNAP_DRAIN_SECONDS: "0",
      ...env,
    },
    (line) => logs.push(line),
  );
  const get = (path) => fetch(running.url + path);
  await waitFor(async () => (await get("/readyz")).ok);
  const front = {
    ...running,
    logs,
    get,
    leaveService: cluster.frontService.add({ namespace: OWN, port: running.webhookPort }),
    async stop() {
      front.leaveService();
      if (fronts.delete(front)) await running.close();
    },
  };
  fronts.add(front);
  return front;
}

/** One replica, trusting only what the API server trusts. */
async function addressOf(front) {
  const ca = atob((await cluster.get(SECRET)).data["ca.crt"]);
  return { host: "127.0.0.1", port: front.webhookPort(), servername: "catnap-front.catnap-system.svc", ca };
}

async function call(front, path, body) {
  const options = { ...(await addressOf(front)), agent: false };
  const [response] = await once(request({ ...options, method: "POST", path }).end(body), "response");
  const { fingerprint256 } = response.socket.getPeerCertificate();
  return { status: response.statusCode, fingerprint256, text: await text(response) };
}

const db = (owner, name = "db") => Database.build({ metadata: { name, namespace }, spec: { owner } });
const review = (object) =>
  JSON.stringify({
    apiVersion: "admission.k8s.io/v1",
    kind: "AdmissionReview",
    request: { uid: "1", operation: "CREATE", namespace, userInfo: { username: "ann" }, object },
  });
const untilAsleep = () =>
  waitFor(async () => (await cluster.get(Deployment, "database", OWN)).spec.replicas === 0 && !pod);
const replica = (leads) =>
  waitFor(() => [...fronts].find(({ watcher }) => watcher.election.isLeader === leads));

/** Writes in the old version, through all three hooks, until the work is done. Gives the writes that failed. */
async function failuresDuring(work) {
  const [failures, stop] = [[], new AbortController()];
  const written = { a: 0, b: 0 };
  const write = async (name) => {
    while (!stop.signal.aborted) {
      const object = { ...OLD, metadata: { name, namespace }, spec: { user: `U${written[name]}` } };
      await cluster.apply(object).then(
        ({ spec }) => spec.user === object.spec.user.toLowerCase() || failures.push("not mutated"),
        ({ message }) => failures.push(message),
      );
      written[name]++;
    }
  };
  const more = () => {
    const { a, b } = written;
    return waitFor(() => written.a > a + 1 && written.b > b + 1);
  };
  const writers = ["a", "b"].map(write);
  await more()
    .then(() => work(more))
    .then(more)
    .finally(() => stop.abort());
  await Promise.all(writers);
  return failures;
}

test("from zero pods a bad object is refused in the hook's words, another converts, and the function sleeps again", async () => {
  await untilAsleep();
  await expect(cluster.apply(db("ROOT"))).rejects.toThrow(
    /denied the request: .*root may not own a database/,
  );
  await untilAsleep();
  await cluster.apply(db("Ann"));
  expect((await cluster.get(OLD, "db", namespace)).spec).toEqual({ user: "ann" });
  await untilAsleep();
  const metrics = await Promise.all([...fronts].map(async ({ get }) => (await get("/metrics")).text()));
  expect(metrics.join()).toContain('webhook_calls_total{function="database",hook="validate",code="200"}');
  expect(metrics.join()).toMatch(/certificate_expiry_timestamp_seconds \d{10}/);
});

test("the replica that does not lead wakes the function, and its call survives the loss of the pod", async () => {
  const follower = await replica(false);
  await untilAsleep();
  // The first pod is draining, and the second dies under the call.
  const fates = [(response) => response.writeHead(503).end(), (response) => response.destroy()];
  const server = createServer((incoming, response) =>
    incoming.resume().on("end", () => fates.shift()(response)),
  );
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  onTestFinished(() => closeServer(server));
  divert = (hook) => hook === "validate" && fates.length > 0 && url;
  const answer = await call(follower, "/database/validate", review(db("root")));
  expect(JSON.parse(answer.text).response.status.message).toContain("root may not own a database");
  expect(fates).toEqual([]);
  await untilAsleep();
});

test("it forwards only subscribed hooks and bounded bodies, and logs no object", async () => {
  const [front] = fronts;
  for (const path of ["/database", "/guard/mutate", "/database/validate/../..", "/other/validate"])
    expect((await call(front, path, "{}")).status).toBe(404);
  expect(await call(front, "/database/validate", Buffer.alloc(16 * 2 ** 20 + 1))).toMatchObject({
    status: 413,
    text: "the review is over 16 MiB",
  });
  expect((await call(front, "/database/validate", '{"password": hunter2')).status).toBe(502);
  expect(front.logs.join()).toContain("a webhook call failed");
  expect(front.logs.join()).not.toContain("hunter2");
});

test("its account reads no other Secret, and writes no other configuration", async () => {
  const other = await cluster.apply(Secret.build({ metadata: { name: "other", namespace: OWN } }));
  const front = new Admin(await connect({ kubeconfig: await frontsKubeconfig() }));
  const standIns = { ...configuration("Mutating"), name: "catnap-stand-ins" };
  for (const attempt of [
    () => front.get(other),
    () => front.list(Secret, OWN),
    () => front.patch(standIns, {}),
  ])
    await expect(attempt()).rejects.toMatchObject({ code: 403 });
  front.client.close();
});

test("a broken hook stops no bookkeeping, finalizer removal or deletion, and nothing that the front needs", async () => {
  const labels = { guarded: "true" };
  const map = (where, metadata) =>
    ConfigMap.build({ metadata: { name: "m", namespace: where, ...metadata } });
  await expect(cluster.apply(map(namespace, { labels }))).rejects.toThrow("the guard was called");
  await cluster.apply(map(namespace));
  await cluster.apply(map("kube-system", { labels }));
  await cluster.apply(map(OWN, { labels }));

  // It gets its label while the webhook selects another one.
  const guarding = { ...configuration("Validating"), name: "guard.catnap-system.catnap.dev" };
  const { webhooks } = await cluster.get(guarding);
  await cluster.patch(guarding, { webhooks: [] });
  const stored = await waitFor(() =>
    cluster.apply(map(namespace, { labels, annotations: { a: "1" }, finalizers: ["example.com/a"] })),
  );
  await cluster.patch(guarding, { webhooks });
  await cluster.frontService.untilServing(OWN);

  for (const change of [
    { data: { a: "1" } },
    { metadata: { labels: { a: "1" } } },
    { metadata: { annotations: { a: null } } },
    { metadata: { ownerReferences: [{ apiVersion: "v1", kind: "Secret", name: "s", uid: "1" }] } },
  ])
    await expect(cluster.patch(stored, change)).rejects.toThrow("the guard was called");
  await cluster.patch(stored, {
    metadata: {
      labels: { "catnap.dev/selected.guard": "true" },
      annotations: { "catnap.dev/status.guard": "{}", "catnap.dev/paused": "true" },
      finalizers: ["example.com/a", "catnap.dev/guard"],
    },
  });
  await cluster.delete(stored);
  await cluster.patch(stored, { metadata: { finalizers: null } });
  expect(await cluster.find(stored)).toBeUndefined();
});

test("applying the manifests again keeps the bundles, and one that is reset comes back", async () => {
  const holders = [DATABASES, configuration("Mutating"), configuration("Validating")];
  const bundles = () =>
    Promise.all(
      holders.map(async (holder) => {
        const { spec, webhooks } = await cluster.get(holder);
        return (spec?.conversion.webhook ?? webhooks[0]).clientConfig.caBundle;
      }),
    );
  const writes = () =>
    [...fronts].flatMap(({ logs }) => logs).filter((line) => /wrote a CA bundle/.test(line));
  const [bundle, before] = [(await cluster.get(SECRET)).data["ca.crt"], writes().length];
  await cluster.installCrds(...crdsToInstall([databases], OWN));
  expect(await bundles()).toEqual([bundle, bundle, bundle]);
  expect(writes().length).toBe(before);

  await cluster.patch(DATABASES, { spec: { conversion: { webhook: { clientConfig: { caBundle: null } } } } });
  for (const holder of holders.slice(1)) {
    const [webhook] = (await cluster.get(holder)).webhooks;
    await cluster.patch(holder, {
      webhooks: [{ ...webhook, clientConfig: { service: webhook.clientConfig.service } }],
    });
  }
  await waitFor(async () => (await bundles()).every((each) => each === bundle));
  await cluster.frontService.untilServing(OWN);
  await untilCrdSeen();
  await cluster.apply(db("ann"));

  // The bundle does not keep a later release from dropping the conversion.
  const [{ spec, ...crd }] = crdsToInstall([databases], OWN);
  const dropped = await waitFor(() =>
    cluster.request({
      method: "PATCH",
      path: `/apis/${CRD.apiVersion}/customresourcedefinitions/${DATABASES.name}`,
      query: { fieldManager: "local-admin", dryRun: "All" },
      headers: { "content-type": "application/apply-patch+yaml" },
      body: { ...crd, spec: { ...spec, conversion: undefined } },
    }),
  );
  expect(dropped.spec.conversion).toEqual({ strategy: "None" });
});

test("the API server repeats a call that crosses a replica's last words on a connection", async () => {
  const { data } = await cluster.get(SECRET);
  let replaced;
  const server = createTlsServer({ cert: atob(data["tls.crt"]), key: atob(data["tls.key"]) }, (socket) =>
    socket
      .on("error", () => {})
      .once("data", async () => {
        leave();
        // A conversion for the API server's cache may come beside the write's own call.
        replaced ??= Promise.all([startFront(), startFront()]);
        await replaced;
        socket.end(CALL_AGAIN);
      }),
  );
  const port = await listenOnLoopback(server.unref());
  for (const front of fronts) await front.stop();
  const leave = cluster.frontService.add({ namespace: OWN, port: () => port });
  // The API server may still hold a connection to a stopped replica. A call on that never reaches this server.
  const isOnOldConnection = (error) => !replaced && error.message.endsWith(": EOF");
  const write = () =>
    cluster.apply(db("Ann")).catch((error) => (isOnOldConnection(error) ? write() : Promise.reject(error)));
  expect((await write()).spec.owner).toBe("ann");
  expect(await replaced).toHaveLength(2);
  server.close();
});

async function replaceFronts(settings) {
  for (const front of fronts) await front.stop();
  await cluster.patch(SECRET, { data: null });
  await Promise.all([startFront(settings), startFront(settings)]);
  await cluster.frontService.untilServing(OWN);
  await untilCrdSeen();
}

/** Changes the CRD, and waits until the API server has that and so all earlier changes. */
async function untilCrdSeen() {
  const name = `db${randomUUID().slice(0, 8)}`;
  await cluster.patch(DATABASES, { spec: { names: { shortNames: [name] } } });
  await waitFor(async () =>
    JSON.stringify(await cluster.request({ path: "/apis/example.com/v1" })).includes(name),
  );
}

/** Waits until both replicas serve a certificate other than the one in this Secret, and gives the new Secret. */
async function untilRenewed(before) {
  const secret = await cluster.until(SECRET, ({ data }) => data["tls.crt"] !== before.data["tls.crt"]);
  const { fingerprint256 } = new X509Certificate(atob(secret.data["tls.crt"]));
  for (const front of fronts)
    await waitFor(async () => (await call(front, "/", "")).fingerprint256 === fingerprint256);
  return secret;
}

if (SOAK)
  test("certificates are renewed by the clock with no failed write", async () => {
    await replaceFronts({ CATNAP_CERTIFICATE_SECONDS: "80" });
    const twice = async () => untilRenewed(await untilRenewed(await cluster.get(SECRET)));
    expect(await failuresDuring(twice)).toEqual([]);
  });

test("a certificate is renewed, and the leader is stopped, with no failed write", async () => {
  await replaceFronts({ CATNAP_DRAIN_SECONDS: "0.5" });
  await replica(true);
  const now = Date.now;
  let skipped = 0;
  const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + skipped);
  onTestFinished(() => clock.mockRestore());
  const failures = await failuresDuring(async (moreWrites) => {
    /** Skips the five minutes in which a step reaches everyone, once it has. */
    const settle = async ({ metadata: { resourceVersion } }) => {
      await waitFor(() =>
        [...fronts].every(({ logs }) => logs.join().includes(`"secretVersion":"${resourceVersion}"`)),
      );
      await untilCrdSeen();
      await cluster.frontService.untilServing(OWN);
      await moreWrites();
      skipped += 300_000;
      await cluster.patch(configuration("Mutating"), {
        metadata: { annotations: { look: resourceVersion } },
      });
    };
    const first = await cluster.get(SECRET);
    await cluster.patch(SECRET, { data: null });
    const trusting = await cluster.until(SECRET, ({ data }) => data?.["next.crt"]);
    expect(trusting.data["tls.crt"]).toBe(first.data["tls.crt"]);
    await settle(trusting);
    await settle(await untilRenewed(first));
    await cluster.until(SECRET, ({ data }) => data["ca.crt"] === trusting.data["next.crt"]);
    await cluster.frontService.untilServing(OWN);
    skipped = 0;
    await moreWrites();

    const leader = await replica(true);
    // It stops under a call, which is answered only after it has ended an idle connection.
    const idle = connectTls(await addressOf(leader));
    let stopped;
    beforeValidate = async ({ owner }) => {
      if (owner !== "slow") return;
      stopped = leader.stop();
      expect(await text(idle)).toMatch(/^HTTP\/1.1 503 .*retry-after: 0/s);
      expect((await leader.get("/readyz")).status).toBe(503);
    };
    const answer = await call(leader, "/database/validate", review(db("slow")));
    expect(JSON.parse(answer.text).response.allowed).toBe(true);
    await stopped;
  });
  expect(failures).toEqual([]);
  await untilAsleep();
});

const MANY = SOAK ? 1000 : 50;

test(`a list of ${MANY} objects converts from zero pods`, async () => {
  const names = Array.from({ length: MANY }, (_, index) => `db-${index}`).sort();
  await visit(names, 16, (name) =>
    cluster.create(
      Database.build({ metadata: { name, namespace, labels: { bulk: "true" } }, spec: { owner: name } }),
    ),
  );
  await untilAsleep();
  // A change to the CRD empties the API server's cache, so each object is converted anew.
  await untilCrdSeen();
  const get = ["get", "databases.v1alpha1.example.com", "-n", namespace, "-o", "json"];
  const flags = ["--kubeconfig", cluster.kubeconfig, "--cache-dir", dirname(cluster.kubeconfig)];
  const { stdout } = await promisify(execFile)(cluster.kubectl, [...flags, ...get], { maxBuffer: 2 ** 24 });
  expect(JSON.parse(stdout).items.map(({ spec }) => spec.user)).toEqual(names);
  await untilAsleep();
});

if (SOAK)
  test("with two versions stored, a new API server lists both and garbage is collected, from zero pods", async () => {
    const [{ spec }] = crdsToInstall([databases], OWN);
    const storeAs = (name) =>
      cluster.patch(DATABASES, {
        spec: { versions: spec.versions.map((version) => ({ ...version, storage: version.name === name })) },
      });
    const parent = await cluster.apply(ConfigMap.build({ metadata: { name: "parent", namespace } }));
    const ownerReferences = [
      { apiVersion: "v1", kind: "ConfigMap", name: "parent", uid: parent.metadata.uid },
    ];
    const child = (name) =>
      Database.build({
        metadata: { name, namespace, ownerReferences, labels: { bulk: "true" } },
        spec: { owner: name },
      });
    await cluster.apply(child("new"));
    await storeAs("v1alpha1");
    // Only a new API server is certain to have seen that.
    await cluster.restartApiServer();
    await cluster.apply(child("old"));
    await storeAs("v1");
    expect((await cluster.get(DATABASES)).status.storedVersions).toEqual(["v1", "v1alpha1"]);
    await waitFor(() => cluster.list(OLD, namespace));
    await untilAsleep();

    await cluster.restartApiServer();
    const specsIn = async (kind) =>
      (await waitFor(() => cluster.list(kind, namespace))).map(({ spec }) => spec);
    expect(await specsIn(Database)).toEqual([{ owner: "new" }, { owner: "old" }]);
    expect(await specsIn(OLD)).toEqual([{ user: "new" }, { user: "old" }]);
    await untilAsleep();
    await cluster.delete(parent);
    await waitFor(async () => (await cluster.list(Database, namespace)).length === 0, { timeout: 150_000 });
    await untilAsleep();
  }, 400_000);
