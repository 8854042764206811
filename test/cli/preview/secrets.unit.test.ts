import { inspect } from "node:util";
import { defineFunction, defineResource, ready, Secret, z } from "catnap";
import fc from "fast-check";
import { expect, test } from "vitest";
import { MemoryCluster } from "../../../cli/preview/memory-cluster.ts";
import { ObjectStore } from "../../../cli/preview/object-store.ts";
import { render } from "../../../cli/preview/render.ts";
import { resultOf } from "../../../cli/preview/result.ts";
import { Secrets } from "../../../cli/preview/secrets.ts";
import { parseManifests } from "../../../cli/yaml/read.ts";

const VALUE = "Zq7Xw";
const OWNER = "{apiVersion: example.com/v1, kind: Copy, metadata: {name: a}, spec: {}}";

const copier = defineFunction({
  name: "copier",
  resource: defineResource({ group: "example.com", version: "v1", kind: "Copy", spec: z.object({}) }),
  owns: [Secret],
  reads: [Secret],
  async reconcile(_, { apply, get }) {
    const source = await get(Secret, "s");
    const metadata = { name: "copy", annotations: source?.metadata.annotations };
    await apply(Secret.build({ metadata, data: source?.data }));
    return ready();
  },
});

const rendered = async (text) =>
  render([...parseManifests("in.yaml", text), ...parseManifests("owner.yaml", OWNER)], [copier], {
    namespace: "default",
    without: [],
    env: {},
  });

const HEAD = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n";
const indent = (text) => text.replaceAll("\n", "\n  ");

/** Documents that have a text where a Secret's value belongs. */
const LAYOUTS = [
  (field, text) => `${HEAD}${field}:\n  k: ${text}\n`,
  (field, text) => `${HEAD}${field}:\n  k:${text}\n`,
  (field, text) => `${HEAD}${field}:\n  k:\n    ${text}\n`,
  (field, text) => `${HEAD}${field}:\n  k: |\n  ${text}\n`,
  (field, text) => `${HEAD}${field}:\n  k: |\n${text}\n`,
  (field, text) => `${HEAD}${field}: ${text}\n`,
  (field, text) => `${HEAD}${field}: {k: ${text}}\n`,
  (field, text) => `${HEAD}${field}: {k:${text}}\n`,
  (field, text) => `${field}:\n  k: ${text}\n${HEAD}`,
  (field, text) => `${field}: {k:${text}}\n${HEAD.replace("kind: Secret\n", "")}`,
  (field, text) => `kind: List\nitems:\n- ${indent(`${field}:\n  k: ${text}\n${HEAD}`)}`,
  (field, text) => `apiVersion: v1\nkind: SecretList\nitems: [{metadata: {name: s}, ${field}: {k:${text}}}]`,
  (field, text) =>
    `{"${field}": {"k": "${text}"}, "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}`,
  (_, text) => `apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\n  annotations:\n    k: ${text}\n`,
];

const punctuation = fc
  .array(
    fc.constantFrom(
      ..."*&!|>%@`'\"\\#:,-?{}[]<= \t\n\u00a0",
      ...[": ", "!x!", "!!", "!<", "\\U", "\\x", "<<: ", "\n---\n", "\n...\n", "\n%YAML ", "\n  ", "a"],
      ...[": .inf", ": 1e99", ": *a"],
    ),
    { maxLength: 3 },
  )
  .map((parts) => parts.join(""));

test("however a Secret is mistyped, neither the error nor the output holds its value", async () => {
  let refused = 0;
  const property = fc.asyncProperty(
    fc.constantFrom(...LAYOUTS),
    fc.constantFrom("data", "stringData"),
    punctuation,
    punctuation,
    async (layout, field, before, after) => {
      const text = layout(field, before + VALUE + after);
      const result = await rendered(text).catch((error) => error);
      if (result instanceof Error) {
        refused++;
        expect(result.message).toMatch(/^in\.yaml:\d+(:\d+)?: \S/);
      }
      // Where the typos make a well-formed key of it, nothing can tell that it was meant as a value.
      fc.pre(!isKeyOfSecret(text));
      expect(inspect(result, { depth: null })).not.toContain(VALUE);
    },
  );
  await fc.assert(property, { numRuns: 2000, seed: 1 });
  expect(refused).toBeGreaterThan(500);
});

function isKeyOfSecret(text) {
  const isKey = ([key, value]) => /^[-\w.]+$/.test(key) && key.includes(VALUE) && value !== null;
  try {
    return parseManifests("", text).some(
      ({ object: { data, stringData, metadata } }) =>
        [data, stringData].some((map) => Object.entries(map ?? {}).some(isKey)) ||
        Object.keys(metadata.annotations ?? {}).some((key) => isKey([key, ""])),
    );
  } catch {
    return false;
  }
}

test.each([
  [
    `stringData: {password:${VALUE}}`,
    "in.yaml:4: stringData: a key may hold only letters, digits, -, _ and .; is a space",
  ],
  [`stringData:\n  k: *${VALUE}`, "in.yaml:5:6: this alias has no anchor before it; put it in quotes"],
  [`stringData:\n  k: !x!${VALUE}`, "in.yaml:5:6: not valid YAML or JSON: ! starts a tag"],
  [`stringData:\n  k: {${VALUE}: 1e99}`, "in.yaml:5: stringData.k: must be text"],
  [`stringData: {k:${VALUE}, k:${VALUE}}`, "in.yaml:4:23: this key is given twice"],
])("the error gives the place and the cause: %j", async (rest, message) => {
  await expect(rendered(HEAD + rest)).rejects.toThrow(message);
});

test("a Secret's annotations are hidden, with or without data, and a change to one is marked", () => {
  const secret = (annotations) => Secret.build({ metadata: { name: "s", annotations } });
  const before = secret({ same: "a", other: "b" });
  const after = secret({ same: "a", other: "c", added: "d", "catnap.dev/owner": "shop/one" });

  expect(new Secrets().hide(after, before).metadata.annotations).toEqual({
    same: "(hidden)",
    other: "(hidden, changed)",
    added: "(hidden)",
    "catnap.dev/owner": "shop/one",
  });
});

test("a Secret's manifest in an annotation stays hidden when a function copies it to another kind", () => {
  const annotations = { "kapp.k14s.io/original": '{"data":{"k":"b2xk"}}', release: "shop-release-1" };
  const secrets = new Secrets();
  secrets.learn(Secret.build({ metadata: { name: "s", annotations } }));

  const copy = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c", annotations } };
  expect(secrets.hide(copy).metadata.annotations).toEqual({
    "kapp.k14s.io/original": "(hidden)",
    release: "shop-release-1",
  });
});

test("a binary value stays hidden when a function copies it to another kind", () => {
  const data = { keystore: Buffer.from("feedfeed0000000280c1ff9a7b", "hex").toString("base64") };
  const secrets = new Secrets();
  secrets.learn(Secret.build({ metadata: { name: "s" }, data }));

  const copy = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c" }, binaryData: data };
  expect(secrets.hide(copy).binaryData).toEqual({ keystore: "(hidden)" });
});

test.each(["finalize", "onFailure"])(
  "what %s conceals is hidden in a change outside the cluster",
  async (handler) => {
    const fn = defineFunction({
      name: "copier",
      resource: copier.resource,
      reconcile: () => Promise.reject(new Error("down")),
      async [handler](...args) {
        const { conceal, effect } = args.at(-1);
        conceal("tok-4f9a81c2");
        await effect("revoke tok-4f9a81c2", async () => {});
        return ready();
      },
    });
    const deleting = handler === "finalize" && {
      deletionTimestamp: "2030-01-01T00:00:00Z",
      finalizers: [fn.finalizer],
    };
    const store = new ObjectStore();
    const object = store.put({
      apiVersion: "example.com/v1",
      kind: "Copy",
      metadata: { name: "a", namespace: "default", ...deleting },
      spec: {},
    });
    const clusterFor = () => new MemoryCluster(store, fn.fieldManager);
    const { effects } = await resultOf([{ fn, kind: fn.resource, object, placeOf: () => "" }], {
      store,
      secrets: new Secrets(),
      env: {},
      now: 0,
      clusterFor,
    });
    expect(effects).toEqual(["Copy default/a would revoke (hidden)"]);
  },
);
