import { expect, test, vi } from "vitest";
import { Snapshot } from "../../../shared/controller/snapshot/snapshot.ts";
import { Gadget, widgetFunction } from "../../support/widget.ts";

test("a snapshot keeps discovery's answer, but asks again after a failure", async () => {
  const serves = vi.fn().mockRejectedValueOnce(new Error("discovery is down")).mockResolvedValue(false);
  const cluster = new Snapshot({ fn: widgetFunction(), cluster: { serves } }).readOnly(() => {});

  await expect(cluster.serves(Gadget)).rejects.toThrow("discovery is down");

  expect([await cluster.serves(Gadget), await cluster.serves(Gadget)]).toEqual([false, false]);
  expect(serves).toHaveBeenCalledTimes(2);
});
