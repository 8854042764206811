import { defineKind, defineResource, z } from "catnap";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ignoredFields } from "../../../shared/reconcile/ignored-fields.ts";
import { copyOf, typed } from "../../../shared/reconcile/parse.ts";

const port = z.object({ port: z.number() });
const extra = { port: 1, tls: {} };

test.each([
  [z.object({ db: port.optional() }), { db: extra, unset: null }, ["spec.db.tls"]],
  [z.array(port).default([]), [{ port: 1 }, extra], ["spec[1].tls"]],
  [z.record(z.string(), port), { a: extra }, ["spec.a.tls"]],
  [port.transform(({ port }) => ({ renamed: port })), extra, ["spec.tls"]],
  [z.union([z.object({ tls: z.string() }), port]), extra, ["spec.tls"]],
  [z.lazy(() => port).and(z.object({ tls: z.object({}) })), { ...extra, more: 1 }, ["spec.more"]],
  [port, { port: 1, constructor: 1 }, ["spec.constructor"]],
  [port.loose(), extra, []],
  [z.object({ any: z.unknown() }), { any: extra }, []],
])("the fields that a schema would drop are named: %#", (schema, value, fields) => {
  expect(ignoredFields(schema, value, "spec")).toEqual(fields);
});

test("a lazy schema is built once, however many objects are checked", () => {
  let built = 0;
  const schema = z.lazy(() => ++built && port);
  for (const value of [extra, extra]) expect(ignoredFields(schema, value, "spec")).toEqual(["spec.tls"]);
  expect(built).toBe(1);
});

test("an input is refused for such a field only if we ship its CRD", () => {
  const options = { group: "example.com", version: "v1", kind: "Port", spec: port };
  const stored = { apiVersion: "example.com/v1", kind: "Port", metadata: { name: "p" }, spec: extra };
  expect(() => typed(defineResource(options), stored, { whole: true })).toThrow("spec.tls");
  expect(typed(defineKind(options), stored, { whole: true }).spec).toEqual({ port: 1 });
});

test("a change to what one reader was given reaches neither the next reader nor the stored object", () => {
  const kind = defineKind({ group: "example.com", version: "v1", kind: "Port", spec: port });
  const stored = { metadata: { name: "p", labels: { a: "1" } }, spec: { port: 1 } };
  const before = structuredClone(stored);
  const given = typed(kind, stored);
  given.spec.port = 2;
  given.metadata.labels.a = "2";
  expect([typed(kind, stored), stored]).toEqual([before, before]);
});

test("a copy of any JSON is equal to it, and shares nothing with it", () => {
  const shares = (a, b) =>
    typeof a === "object" && a !== null && (a === b || Object.keys(a).some((key) => shares(a[key], b[key])));
  fc.assert(
    fc.property(fc.json(), (text) => {
      const value = JSON.parse(text);
      const copy = copyOf(value);
      expect([JSON.stringify(copy), shares(value, copy)]).toEqual([JSON.stringify(value), false]);
    }),
    { seed: 1, examples: [['{"__proto__":{"a":[1]}}']] },
  );
});
