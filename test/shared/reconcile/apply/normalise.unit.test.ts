import fc from "fast-check";
import { expect, test } from "vitest";
import { normalise } from "../../../../shared/reconcile/apply/normalise.ts";
import { deployment } from "../../../support/widget.ts";

const normalised = (container) => normalise(deployment(container)).spec.template.spec.containers[0];

/** The variables as the kubelet gives them to a container: in order, each seeing those before it. */
function expanded(env) {
  const values = {};
  for (const { name, value = "", valueFrom } of env) {
    let text = "";
    for (let at = 0; at < value.length; at++) {
      const end = value.startsWith("$(", at) ? value.indexOf(")", at) : -1;
      text += end < 0 ? value[at] : (values[value.slice(at + 2, end)] ?? value.slice(at, end + 1));
      if (end >= 0) at = end;
      else if (value.startsWith("$$", at)) at++;
    }
    values[name] = valueFrom ? `<${valueFrom.fieldRef.fieldPath}>` : text;
  }
  return values;
}

const name = fc.constantFrom("A", "B", "C");
const value = fc
  .array(fc.constantFrom("1", "2", "$(A)", "$(B)", "$(C)", "$(D)", "$$", "$", "(A)", "$(", ")"), {
    maxLength: 3,
  })
  .map((parts) => parts.join(""));
const valueFrom = fc
  .constantFrom("metadata.name", "spec.nodeName")
  .map((fieldPath) => ({ fieldRef: { fieldPath } }));
const envs = fc.array(
  fc.oneof({ weight: 4, arbitrary: fc.record({ name, value }) }, fc.record({ name, valueFrom })),
  { maxLength: 7 },
);

test("variables come out without repeats, and with the values that the kubelet would have given them", () => {
  fc.assert(
    fc.property(envs, (given) => {
      const { env } = normalised({ env: given });
      expect(new Set(env.map(({ name }) => name)).size).toBe(env.length);
      expect(expanded(env)).toMatchObject(expanded(given));
    }),
    { numRuns: 3000 },
  );
});

test("variables without repeats are left as they are, and normalising twice changes nothing", () => {
  fc.assert(
    fc.property(envs, (given) => {
      const distinct = given.filter(
        ({ name }, index) => given.findIndex((each) => each.name === name) === index,
      );
      expect(normalised({ env: distinct }).env).toEqual(distinct);
      const once = normalise(deployment({ env: given }));
      expect(normalise(once)).toEqual(once);
    }),
  );
});

test.each([
  [{ image: "web" }, "Always"],
  [{ image: "web:latest" }, "Always"],
  [{ image: "registry:5000/web" }, "Always"],
  [{ image: "web:latest@sha256:abc" }, "Always"],
  [{ image: "registry:5000/web:1" }, "IfNotPresent"],
  [{ image: "web@sha256:abc" }, "IfNotPresent"],
  [{ image: "web", imagePullPolicy: "Never" }, "Never"],
])(
  "the container %j is applied with the pull policy %s, whatever its image was before",
  (container, policy) => {
    expect(normalised(container).imagePullPolicy).toBe(policy);
  },
);

test("a field that is null goes at any depth, a list keeps its length, and the given child is not changed", () => {
  const spec = { gone: null, rules: [{ gone: null, port: 0 }, null], at: new Date(0) };
  const child = { apiVersion: "example.com/v1", kind: "Gadget", metadata: { name: "g", labels: null }, spec };
  const before = structuredClone(child);

  expect(normalise(child)).toStrictEqual({
    ...child,
    metadata: { name: "g" },
    spec: { rules: [{ port: 0 }, null], at: "1970-01-01T00:00:00.000Z" },
  });
  expect(child).toEqual(before);
});
