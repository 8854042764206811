import { join } from "node:path";
import { Deployment, Lease } from "catnap";
import { startCluster } from "catnap/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { standInCrd } from "../../../cli/fakes/index.ts";
import { Crd, KnativeService, PingSource } from "../../../cli/install/kinds.ts";
import { loadFunctions } from "../../../cli/project/load.ts";
import { manifestsFor } from "../../../shared/manifests/index.ts";
import { folderWith } from "../support.ts";
import { catnap, commandsAgainst, IMAGE } from "./support.ts";

let cluster;
beforeAll(async () => {
  cluster = await startCluster({ crds: [standInCrd(KnativeService)] });
});
afterAll(() => cluster?.stop());

const { run, succeed, namesOf } = commandsAgainst(() => cluster);

test("an installation moves between sources with its alarm, and leaves nothing behind", async () => {
  const [namespace, watched] = [await cluster.namespace(), await cluster.namespace()];
  const [{ fn }] = await loadFunctions(["guardrails"]);
  const install = (...args) =>
    succeed(
      "install",
      "guardrails",
      "--image",
      IMAGE,
      "--no-wait",
      "-n",
      namespace,
      "--watch-namespaces",
      watched,
      args,
    );
  const alarm = JSON.stringify({
    version: 1,
    due: [{ key: `${watched}/a`, at: 2e9, attempt: 3 }],
    nextSweep: 2e9,
  });
  await install();
  await cluster.patch(await cluster.get(PingSource, "guardrails", namespace), {
    metadata: { annotations: { "catnap.dev/alarm": alarm } },
  });

  for (const [source, scaler] of [
    ["watcher", "watcher"],
    ["watcher", "knative"],
    ["watcher", "none"],
    ["knative", "knative"],
  ]) {
    await install("--source", source, "--scaler", scaler);
    const holder = await cluster.get(source === "knative" ? PingSource : Lease, "guardrails", namespace);
    expect(holder.metadata.annotations["catnap.dev/alarm"]).toBe(alarm);
    const wanted = manifestsFor([fn], {
      namespace,
      watchNamespaces: [watched],
      source,
      scaler,
      crds: false,
    }).slice(1);
    expect(await namesOf(namespace)).toEqual(
      wanted.map(({ kind, metadata }) => `${kind} ${metadata.name}`).sort(),
    );
  }
  await succeed("uninstall", "guardrails", "-n", namespace);
});

test("without Knative, install names the flag that works; the watcher is then shared, checked, and goes with the last function", async () => {
  for (const name of ["pingsources.sources", "apiserversources.sources", "services.serving"]) {
    const crd = await cluster.get(Crd, `${name}.knative.dev`);
    await cluster.delete(crd);
    await cluster.untilGone(crd);
  }
  const namespace = await cluster.namespace(undefined, {
    "pod-security.kubernetes.io/enforce": "restricted",
  });
  const options = ["--image", IMAGE, "-n", namespace];
  const refused = await run("install", "guardrails", options);
  expect([refused.status, refused.stderr]).toEqual([1, expect.stringContaining("use --scaler watcher")]);

  // It waits for the pods, which the namespace admits only if they are restricted.
  await succeed(
    "install",
    "guardrails",
    "model-registry",
    options,
    "--scaler",
    "watcher",
    "--idle",
    "1m",
    "--verify-senders",
  );
  expect((await cluster.get(Deployment, "catnap-watcher", namespace)).status.availableReplicas).toBe(1);
  expect(
    (await run("install", "guardrails", options, "--scaler", "watcher", "--verify-senders")).stderr,
  ).toContain("--idle 1m");
  const { stdout } = await succeed("doctor", "-n", namespace);
  expect(stdout).toContain("the ServiceAccount catnap-watcher has every right that is needed");
  expect(stdout).toMatch(/model-registry\.subscription watches .*Gateway/);

  const subscription = await cluster.get(Lease, "guardrails.subscription", namespace);
  await cluster.patch(subscription, { metadata: { annotations: { "catnap.dev/subscription": "{" } } });
  const now = Math.floor(Date.now() / 1000);
  const alarm = { version: 1, due: [], lastSweep: now - 900, nextSweep: now + 900, ringAt: now - 600 };
  await cluster.patch(await cluster.get(Lease, "guardrails", namespace), {
    metadata: { annotations: { "catnap.dev/alarm": JSON.stringify(alarm) } },
  });
  await cluster.patch(await cluster.get(Deployment, "catnap-watcher", namespace), { spec: { replicas: 0 } });
  const broken = (await run("doctor", "-n", namespace)).stdout;
  expect(broken).toContain("guardrails.subscription cannot be read");
  expect(broken).toMatch(/guardrails should have been woken 1\dm ago/);
  expect(broken).toContain("catnap-watcher is scaled to zero");

  await succeed("uninstall", "guardrails", "-n", namespace);
  expect(await namesOf(namespace)).toContain("Deployment catnap-watcher");
  await succeed("uninstall", "model-registry", "-n", namespace);
  expect(await namesOf(namespace)).toEqual([]);
});

test("--delete-crds keeps a CRD that another function uses", async () => {
  const namespace = await cluster.namespace();
  const source = (name) => `
    import { defineFunction, defineResource, ready, z } from "catnap";
    const resource = defineResource({ group: "example.com", version: "v1", kind: "Plan", spec: z.object({}) });
    export default defineFunction({ name: "${name}", resource, reconcile: () => ready() });`;
  const folder = folderWith({ "one.ts": source("one"), "two.ts": source("two") });
  const [one, two] = [join(folder, "one.ts"), join(folder, "two.ts")];
  await succeed("install", one, two, "--image", IMAGE, "--scaler", "none", "--no-wait", "-n", namespace);

  const refused = await run("uninstall", one, "-n", namespace, "--delete-crds");
  expect(refused.stderr).toContain(`two in ${namespace} also uses plans.example.com`);
  expect((await cluster.get(Crd, "plans.example.com")).metadata.deletionTimestamp).toBeUndefined();
  await succeed("uninstall", one, two, "-n", namespace, "--delete-crds");
  expect(await cluster.find(Crd, "plans.example.com")).toBeUndefined();
});

test.each(["--kubeconfig", "--context"])("an empty %s does not fall back to the default", async (flag) => {
  const refused = await catnap("uninstall", "--kubeconfig", cluster.kubeconfig, "--dry-run", flag, "");
  expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining("It is empty") });
});

test.each([
  [["--source", "knative", "--scaler", "watcher"], "use --scaler knative or keda"],
  [["--source", "watcher", "--scaler", "keda"], "use --scaler knative, watcher or none"],
  [["--scaler", "watcher", "--idle", "0s"], "above 0s"],
])("%j is wrong usage", async (args, message) => {
  expect(await catnap("manifests", args)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(message),
  });
});
