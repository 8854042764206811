import { expect, test } from "vitest";
import { canonicalJson } from "../../../shared/kube/index.ts";

// Children carry a hash of this text, so a change to it would have every child applied again.
test("canonical JSON has sorted keys, no spaces and no undefined members", () => {
  const value = { b: [{ z: 1, y: undefined }, undefined], a: undefined, 10: {}, 9: null, 'q"': "é\n" };
  expect(canonicalJson(value)).toBe('{"10":{},"9":null,"b":[{"z":1},null],"q\\"":"é\\n"}');
});
