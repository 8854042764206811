import { ConfigMap } from "catnap";
import { expect, test } from "vitest";
import { Reader } from "../../../shared/reconcile/index.ts";

test("a copy leads back to the object as it was read, whatever the function did to it", () => {
  const stored = { metadata: { name: "a", resourceVersion: "1" }, data: { colour: "red" } };
  const before = structuredClone(stored);
  const reader = new Reader({});

  const given = reader.typed(ConfigMap, stored);
  given.data.colour = "blue";
  given.metadata.resourceVersion = "2";

  expect([reader.storedOf(given), reader.typed(ConfigMap, stored)]).toEqual([before, before]);
});
