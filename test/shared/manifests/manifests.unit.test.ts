import {
  ConfigMap,
  defineKind,
  defineResource,
  Namespace,
  PersistentVolumeClaim,
  Route,
  Secret,
  z,
} from "catnap";
import { describe, expect, test } from "vitest";
import { loadFunctions } from "../../../cli/project/load.ts";
import { parseManifests } from "../../../cli/yaml/read.ts";
import { readConfig } from "../../../shared/api/config.ts";
import { isWatched } from "../../../shared/api/watch-plan.ts";
import { manifestsFor } from "../../../shared/manifests/index.ts";
import { catnap, greeter, IMAGE } from "../../cli/install/support.ts";

const builtIn = (await loadFunctions([])).map(({ fn }) => fn);
const find = (objects, kind) => objects.find((object) => object.kind === kind);
const podOf = (objects) => objects.find((object) => object.spec?.template).spec.template.spec;
const envOf = (objects) =>
  Object.fromEntries(podOf(objects).containers[0].env.map(({ name, value }) => [name, value]));
const watchesOf = (objects) =>
  find(objects, "ApiServerSource").spec.resources.map(({ apiVersion, kind, selector }) =>
    [apiVersion, kind, ...Object.entries(selector?.matchLabels ?? {}).map((pair) => pair.join("="))].join(
      " ",
    ),
  );

/** Lines such as `a secrets get,list`, where `*` is the whole cluster. */
const rightsOf = (objects, account) =>
  objects
    .filter(({ rules, metadata }) => rules && metadata.name.endsWith(`:${account}`))
    .flatMap(({ rules, metadata }) =>
      rules.flatMap(({ resources, verbs, resourceNames }) =>
        resources.map(
          (resource) =>
            `${metadata.namespace ?? "*"} ${resource}${resourceNames ? `[${resourceNames}]` : ""} ${verbs}`,
        ),
      ),
    )
    .sort();

async function printed(...args) {
  const { status, stdout, stderr } = await catnap("manifests", "--image", IMAGE, ...args);
  expect(status, stderr).toBe(0);
  return parseManifests("output", stdout).map(({ object }) => object);
}

describe("a source", () => {
  test("watches the kind, labelled children and inputs, and its own adapter", () => {
    expect(watchesOf(manifestsFor([greeter()]))).toEqual([
      "example.com/v1 Greeter",
      "apps/v1 Deployment catnap.dev/function=greeter",
      "apps/v1 Deployment eventing.knative.dev/sourceName=greeter",
      "v1 ConfigMap catnap.dev/watch=true",
    ]);
  });

  test("watches all inputs, Secrets too, in chosen namespaces, with Knative's check on", () => {
    const objects = manifestsFor([greeter({ owns: [ConfigMap] })], { watchNamespaces: ["b", "a"] });
    expect(watchesOf(objects).filter((line) => line.startsWith("v1"))).toEqual(["v1 ConfigMap", "v1 Secret"]);
    const { metadata, spec } = find(objects, "ApiServerSource");
    expect(spec.namespaceSelector.matchExpressions[0].values).toEqual(["a", "b"]);
    expect(metadata.annotations).toBeUndefined();
  });

  test.each([
    ["reads Secrets", [Secret], {}, { own: false, secrets: ["a"] }],
    ["reads Secrets anywhere", [{ kind: Secret, where: "anywhere" }], {}, { own: false, secrets: ["a"] }],
    ["may not watch Secrets", [Secret], { watchSecrets: false }, { own: true, secrets: [] }],
    [
      "reads only its own Secrets",
      [{ kind: Secret, where: "own-namespace" }],
      {},
      { own: true, secrets: [] },
    ],
    [
      "is told to watch there",
      [Secret],
      { watchNamespaces: ["catnap-system"] },
      { own: true, secrets: ["catnap-system"] },
    ],
  ])(
    "and its function agree on what is watched in their own namespace, where it %s",
    (_, reads, options, expected) => {
      const fn = greeter({ reads: [{ kind: ConfigMap, where: "own-namespace" }, ...reads] });
      const objects = manifestsFor([fn], { watchNamespaces: ["a"], ...options });
      const [{ values }] = find(objects, "ApiServerSource").spec.namespaceSelector.matchExpressions;
      const secrets = rightsOf(objects, "greeter-source").flatMap(
        (line) => /^(\S+) secrets/.exec(line)?.[1] ?? [],
      );
      expect({ own: values.includes("catnap-system"), secrets }).toEqual(expected);
      expect(watchesOf(objects).join().includes("sourceName")).toBe(expected.own);
      const config = readConfig(envOf(objects));
      expect(
        fn.inputs.map((input) => isWatched({ fn, config }, [input], { namespace: "catnap-system" })),
      ).toEqual([expected.own, secrets.includes("catnap-system")]);
    },
  );

  test("neither watches nor may read Secrets without being told to, even its own children", () => {
    const fn = greeter({ owns: [Secret] });
    const about = (options) => {
      const objects = manifestsFor([fn], options);
      return [...watchesOf(objects), ...rightsOf(objects, "greeter-source")].filter((line) =>
        /secret/i.test(line),
      );
    };
    expect(about({})).toEqual([]);
    expect(about({ watchNamespaces: ["a"], watchSecrets: false })).toEqual([]);
    expect(about({ watchSecrets: true })).toHaveLength(3);
  });

  test("lists an optional kind only where it is served, in the version that is", () => {
    const Thing = defineKind({ group: "example.org", version: ["v2", "v1"], kind: "Thing" });
    const fn = greeter({ reads: [Thing] });
    const foreign = (serves) =>
      watchesOf(manifestsFor([fn], { serves })).filter((line) => /Thing|Route/.test(line));
    expect(foreign(undefined)).toEqual(["example.org/v2 Thing"]);
    expect(foreign(({ apiVersion }) => apiVersion.endsWith("/v1"))).toEqual([
      `${Route.apiVersion} Route catnap.dev/function=greeter`,
      "example.org/v1 Thing",
    ]);
  });

  test("in compact wiring selects the children of all functions with one watch", () => {
    const objects = manifestsFor([greeter(), greeter({ name: "other" })], { wiring: "compact" });
    expect(find(objects, "ApiServerSource").spec.resources[1].selector).toEqual({
      matchExpressions: [{ key: "catnap.dev/function", operator: "In", values: ["greeter", "other"] }],
    });
    const pings = objects.filter(({ kind }) => kind === "PingSource");
    expect(pings.map(({ spec: { sink } }) => sink.ref.name + sink.uri)).toEqual([
      "catnap/greeter",
      "catnap/other",
    ]);
  });

  test("behind KEDA sends to a name that leads to the interceptor, and that a route takes to the pods", () => {
    const objects = manifestsFor([greeter()], { scaler: "keda", kedaNamespace: "scaling" });
    const sink = new URL(find(objects, "ApiServerSource").spec.sink.uri);
    const service = (name) =>
      objects.find(({ kind, metadata }) => kind === "Service" && metadata.name === name).spec;
    const route = find(objects, "InterceptorRoute").spec;
    expect(service(sink.hostname.split(".")[0]).externalName).toBe(
      "keda-add-ons-http-interceptor-proxy.scaling.svc.cluster.local",
    );
    expect([sink.port, route.rules[0].hosts]).toEqual(["8080", [sink.hostname]]);
    expect(find(objects, "Deployment").spec.template.metadata.labels).toMatchObject(
      service(route.target.service).selector,
    );
    expect(Object.keys(route.scalingMetric)).toEqual(["concurrency", "requestRate"]);
    expect(find(objects, "Deployment").spec).not.toHaveProperty("replicas");
  });
});

describe("rights", () => {
  test("in chosen namespaces are Roles, but for what the declaration needs elsewhere", () => {
    const fn = greeter({
      owns: [{ kind: PersistentVolumeClaim, retained: true }],
      reads: [
        Namespace,
        { kind: Secret, where: "anywhere" },
        { kind: ConfigMap, where: "own-namespace", names: ["images"] },
      ],
    });
    expect(rightsOf(manifestsFor([fn], { watchNamespaces: ["a"] }), "greeter")).toEqual([
      "* namespaces get,list",
      "* secrets get,list",
      "a events create",
      "a greeters get,list,patch",
      "a greeters/finalizers update",
      "a greeters/status patch",
      "a persistentvolumeclaims get,list,create,patch",
      "catnap-system configmaps[images] get",
      "catnap-system deployments get",
      "catnap-system pingsources[greeter] get,patch",
    ]);
  });

  test("of a cluster-scoped kind include Events in the default namespace", () => {
    const resource = defineResource({
      group: "example.com",
      version: "v1",
      kind: "Team",
      scope: "Cluster",
      spec: z.object({}),
    });
    expect(rightsOf(manifestsFor([greeter({ resource })], { watchNamespaces: ["a"] }), "greeter")).toEqual(
      expect.arrayContaining(["* teams get,list,patch", "default events create"]),
    );
  });

  test("are never granted by an empty list of names, which RBAC reads as all", () => {
    const objects = manifestsFor([greeter({ reads: [{ kind: Secret, names: [] }] })]);
    expect(rightsOf(objects, "greeter").join()).not.toContain("secrets");
  });

  test("that are extra come with their reason, and may have no wildcard", () => {
    const permission = {
      reason: "It scales its siblings",
      group: "apps",
      resources: ["replicasets/scale"],
      verbs: ["patch"],
    };
    expect(
      find(manifestsFor([greeter({ permissions: [permission] })]), "ClusterRole").metadata.annotations[
        "catnap.dev/reasons"
      ],
    ).toContain("patch replicasets/scale: It scales its siblings\n");
    expect(() => manifestsFor([greeter({ permissions: [{ ...permission, verbs: ["*"] }] })])).toThrow(
      /has a wildcard/,
    );
  });

  test.each(["direct", "compact"])(
    "of the built-in functions in %s wiring have no wildcard, and sources only read",
    (wiring) => {
      const objects = manifestsFor(builtIn, { wiring, serves: () => true, watchSecrets: true });
      const roles = objects.filter(({ rules }) => rules);
      expect(JSON.stringify(roles.map(({ rules }) => rules))).not.toContain("*");
      const verbs = roles
        .filter(({ metadata }) => metadata.name.endsWith("-source"))
        .flatMap(({ rules }) => rules.flatMap((rule) => rule.verbs));
      expect(new Set(verbs)).toEqual(new Set(["get", "list", "watch"]));
      const kinds = objects.flatMap(({ spec }) => spec?.resources ?? []).map(({ kind }) => kind);
      expect(kinds).toContain("VirtualService");
      expect(kinds.filter((kind) => kind === "Gateway" || kind === "Pod")).toEqual([]);
    },
  );
});

describe("settings", () => {
  test("tell the runtime what its source watches", async () => {
    const objects = await printed(
      "guardrails",
      "-n",
      "ops",
      "--watch-namespaces",
      "b, a",
      "--inputs",
      "labelled",
      "--no-watch-secrets",
      "--resync",
      "120m",
    );
    expect(readConfig(envOf(objects))).toMatchObject({
      namespace: "ops",
      watchNamespaces: ["a", "b"],
      inputs: "labelled",
      watchSecrets: false,
      resync: 7200,
      allowReport: false,
      senders: undefined,
    });
  });

  test("name the accounts that Knative gives to the sources, and the audience of their sinks", async () => {
    const objects = await printed("model-registry", "--verify-senders");
    const { senders } = readConfig(envOf(objects));
    // A long name gets the MD5 of NAME-oidc-sources.knative.dev-ApiServerSource, before it is put in lower case.
    const long = manifestsFor([greeter({ name: "authentik-application-long" })], { verifySenders: true });
    expect(senders.subjects).toEqual([
      "system:serviceaccount:catnap-system:model-registry-oidc-sources.knative.dev-apiserversource",
      "system:serviceaccount:catnap-system:model-registry-oidc-sources.knative.dev-pingsource",
    ]);
    expect(readConfig(envOf(long)).senders.subjects[0]).toBe(
      "system:serviceaccount:catnap-system:authentik-application-long078a73113ab22fe23e2a02cf07172e5e-oidc",
    );
    const sinks = objects.filter(({ spec }) => spec?.sink).map(({ spec }) => spec.sink.audience);
    expect(sinks).toEqual([senders.audience, senders.audience]);
  });

  test("of OpenTelemetry reach every function", async () => {
    const objects = await printed("--set", "OTEL_EXPORTER_OTLP_ENDPOINT=http://collector:4318");
    for (const { name } of builtIn) {
      const env = envOf(objects.filter(({ metadata }) => metadata.name === name));
      expect(env.OTEL_EXPORTER_OTLP_ENDPOINT).toBe("http://collector:4318");
    }
  });

  test("reach only the function that declares them, as text, from a Secret or as a file", async () => {
    const objects = await printed(
      ["authentik-application", "model-registry", "--set", "REST_IMAGE=a=$(HOST)$$"],
      ["--set-secret", "AUTHENTIK_TOKEN=authentik/token", "--set-file", "AUTHENTIK_CA_FILE=trust/ca.crt"],
    );
    const of = (host) => objects.filter(({ metadata }) => metadata.name === host);
    expect(envOf(of("model-registry")).REST_IMAGE).toBe("a=$$(HOST)$$$$");
    expect(JSON.stringify(of("model-registry"))).not.toMatch(/authentik|trust/i);
    const {
      containers: [container],
      volumes,
    } = podOf(of("authentik-application"));
    expect(container.env).toContainEqual({
      name: "AUTHENTIK_TOKEN",
      valueFrom: { secretKeyRef: { name: "authentik", key: "token" } },
    });
    expect(envOf(of("authentik-application")).AUTHENTIK_CA_FILE).toBe(
      `${container.volumeMounts[0].mountPath}/ca.crt`,
    );
    expect(volumes).toEqual([
      {
        name: container.volumeMounts[0].name,
        secret: { secretName: "trust", items: [{ key: "ca.crt", path: "ca.crt" }] },
      },
    ]);
  });
});

describe("catnap manifests", () => {
  test("prints what kubectl reads back as the generated objects, and its guesses apart", async () => {
    const { stdout, stderr } = await catnap("manifests");
    expect(parseManifests("output", stdout).map(({ object }) => object)).toEqual(manifestsFor(builtIn));
    expect(stderr).toMatch(
      /placeholder[\s\S]*not watched.*route.openshift.io\/v1\/Route[\s\S]*several versions.*TCPRoute/,
    );
  });

  test("takes served APIs by version or by kind, and can leave out the CRDs", async () => {
    const gateway = "gateway.networking.k8s.io";
    expect(
      watchesOf(
        await printed("tcp-route", "--api-versions", `${gateway}/v1alpha2/TCPRoute,${gateway}/v1beta1`),
      ),
    ).toEqual(expect.arrayContaining([`${gateway}/v1alpha2 TCPRoute`, `${gateway}/v1beta1 ReferenceGrant`]));
    expect(find(await printed("component", "--no-crds"), "CustomResourceDefinition")).toBeUndefined();
  });

  test.each([
    ["--resync 45m", "cannot repeat every 45m; use 30m or 1h"],
    ["--resync 25h --scaler watcher", '--resync: "25h" is not a duration from 5s to 24h'],
    ["--idle 1m", "--idle has an effect only with --scaler watcher"],
    ["--namespace Ops", '--namespace: "Ops" is not the name of a namespace'],
    ["--watch-namespaces ,", "It names nothing"],
    ["--wiring mesh", "direct, compact"],
    ["--image $(x)", "is not an image reference"],
    ["--set AUTHENTIK_ULR=x", "no chosen function has the setting AUTHENTIK_ULR"],
    ["--set AUTHENTIK_URL=hunter2", "--set AUTHENTIK_URL: expected a URL"],
    ["--set AUTHENTIK_TOKEN=hunter2", "use --set-secret AUTHENTIK_TOKEN=SECRET/KEY"],
    ["--set OTEL_EXPORTER_OTLP_HEADERS=hunter2", "OTEL_EXPORTER_OTLP_HEADERS is secret"],
    ["--set-secret AUTHENTIK_TOKEN=hunter2", "as SECRET/KEY"],
    ["--set-secret hunter2", "needs a setting's name"],
    ["--set LOG_LEVEL=info --set LOG_LEVEL=debug", "given twice"],
    ["--set LOG_LEVEL=loud", "--set LOG_LEVEL"],
    ["--set CATNAP_REPORT=1", "no chosen function has the setting"],
    ["--set CATNAP_TIMEOUT=5m", "at most 190s"],
    ["--context prod", "only with --discover"],
  ])("refuses %s as wrong usage", async (line, message) => {
    const { status, stdout, stderr } = await catnap("manifests", line.split(" "));
    expect({ status, stdout }).toEqual({ status: 2, stdout: "" });
    expect(stderr).toContain(message);
    expect(stderr).not.toContain("hunter2");
  });

  test("refuses two functions whose objects would share a name", () => {
    expect(() => manifestsFor([greeter(), greeter({ name: "greeter-source" })])).toThrow(
      /share ServiceAccount/,
    );
  });
});

test("a function is told which optional kinds its source leaves out", () => {
  const tcpRoute = builtIn.filter(({ name }) => name === "tcp-route");
  const unwatched = (serves) => readConfig(envOf(manifestsFor(tcpRoute, { serves }))).unwatchedKinds;
  expect(unwatched(() => false)).toEqual([
    "NetworkResource.netbird.io",
    "NetworkRouter.netbird.io",
    "ReferenceGrant.gateway.networking.k8s.io",
  ]);
  expect(unwatched(() => true)).toEqual([]);
});
