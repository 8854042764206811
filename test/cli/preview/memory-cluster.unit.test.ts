import { ConfigMap } from "catnap";
import { expect, test } from "vitest";
import { MemoryCluster } from "../../../cli/preview/memory-cluster.ts";
import { ObjectStore } from "../../../cli/preview/object-store.ts";

test("a list heeds its selector, so diff does not give one function the objects of another", async () => {
  const store = new ObjectStore();
  for (const name of ["a", "b"])
    store.put(ConfigMap.build({ metadata: { name, namespace: "default", labels: { for: name } } }));

  const listed = await new MemoryCluster(store, "test").list(ConfigMap, {
    selector: { matchLabels: { for: "b" } },
  });
  expect(listed.map(({ metadata }) => metadata.name)).toEqual(["b"]);
});
