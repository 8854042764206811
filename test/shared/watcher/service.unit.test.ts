import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { closeServer, listenOnLoopback } from "../../../cli/control-plane/index.ts";
import { UnreachableError } from "../../../shared/kube/index.ts";
import { sendToService } from "../../../shared/watcher/index.ts";

test("an event that a pod never answers ends at the subscription's timeout, and the pod counts as up", async () => {
  const frozen = createServer(() => {});
  const via = new URL(`http://127.0.0.1:${await listenOnLoopback(frozen)}`);
  onTestFinished(() => closeServer(frozen));
  const send = sendToService({ namespace: "system" }, "page", { service: "page", timeout: 0.05 }, via);

  const error = await send({ type: "ping", source: "test" }, new AbortController().signal).catch(
    (each) => each,
  );

  expect(error.message).toBe("page.system.svc: it did not answer in time");
  expect(error).not.toBeInstanceOf(UnreachableError);
});
