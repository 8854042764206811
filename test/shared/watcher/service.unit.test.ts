import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { closeServer, listenOnLoopback } from "../../../cli/control-plane/index.ts";
import { UnreachableError } from "../../../shared/kube/index.ts";
import { sendToService } from "../../../shared/watcher/index.ts";
import { loopbackServer } from "../kube/loopback.ts";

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

test("no event is sent if the watcher stops while it waits for a token", async () => {
  const pod = await loopbackServer((_request, _response, reply) => reply(200, {}));
  onTestFinished(pod.close);
  const stop = new AbortController();
  const client = {
    async request() {
      stop.abort(new Error("stopped"));
      return { status: { token: "t" } };
    },
  };
  const subscription = { service: "page", timeout: 30, audience: "page" };
  const send = sendToService({ namespace: "system", client }, "page", subscription, new URL(pod.url));

  await expect(send({ type: "ping", source: "test" }, stop.signal)).rejects.toThrow("stopped");

  expect(pod.requests).toEqual([]);
});
