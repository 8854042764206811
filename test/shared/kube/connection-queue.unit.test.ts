import { expect, onTestFinished, test, vi } from "vitest";
import { ConnectionQueue } from "../../../shared/kube/connection-queue.ts";

test("quick reads share one connection, and a write never waits for it", async () => {
  const queue = new ConnectionQueue();
  const entered = [];
  const enter = (name, mayWait) => queue.enter({ mayWait }).then(() => entered.push(name));
  const [first, second] = [enter("first", true), enter("second", true)];
  await Promise.all([first, enter("write", false)]);
  expect(entered).toEqual(["first", "write"]);
  queue.leave();
  // Unlike a timer, this comes before the read can have given up waiting.
  await new Promise((resolve) => process.nextTick(resolve));
  expect(entered).toEqual(["first", "write", "second"]);
  await second;
});

test("reads wait in a short queue while it moves, however long that takes in all", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const queue = new ConnectionQueue();
  const entered = [];
  for (const read of [1, 2, 3, 4, 5, 6]) void queue.enter({ mayWait: true }).then(() => entered.push(read));
  for (const _ of [2, 3]) {
    await vi.advanceTimersByTimeAsync(7);
    queue.leave();
  }
  await vi.advanceTimersByTimeAsync(7);
  expect(entered).toEqual([1, 6, 2, 3]);
  await vi.advanceTimersByTimeAsync(1);
  expect(entered).toEqual([1, 6, 2, 3, 4, 5]);
});

test("a read waits longer for the first connection, but not for ever", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const queue = new ConnectionQueue();
  const entered = [];
  for (const read of [1, 2]) void queue.enter({ mayWait: true }).then(() => entered.push(read));
  await vi.advanceTimersByTimeAsync(79);
  expect(entered).toEqual([1]);
  await vi.advanceTimersByTimeAsync(1);
  expect(entered).toEqual([1, 2]);
});
