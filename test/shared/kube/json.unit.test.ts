import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalJson, sameJson } from "../../../shared/kube/index.ts";

// Children carry a hash of this text, so a change to it would have every child applied again.
test("canonical JSON has sorted keys, no spaces and no undefined members", () => {
  const value = { b: [{ z: 1, y: undefined }, undefined], a: undefined, 10: {}, 9: null, 'q"': "é\n" };
  expect(canonicalJson(value)).toBe('{"10":{},"9":null,"b":[{"z":1},null],"q\\"":"é\\n"}');
});

test("two values are the same JSON exactly if their canonical texts are equal", () => {
  // Few choices, so that many pairs are equal or nearly so.
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(undefined, null, 0, "0"),
      fc.array(tie("value"), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom("a", "constructor", "__proto__"), tie("value"), { maxKeys: 2 }),
    ),
  }));
  const examples = [
    [
      { a: 1, b: [2] },
      { b: [2], a: 1, c: undefined },
    ],
    [{ a: null }, { b: null }],
    [{ a: null }, {}],
    [[undefined], [null]],
  ];
  fc.assert(
    fc.property(value, value, (a, b) => sameJson(a, b) === (canonicalJson(a) === canonicalJson(b))),
    { seed: 1, numRuns: 5000, examples },
  );
});
