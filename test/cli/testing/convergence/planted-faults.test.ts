import { ClusterRole } from "catnap";
import { checkConvergence, startCluster } from "catnap/testing";
import { afterAll, describe, expect, test, vi } from "vitest";
import { cases, note, startTickets } from "./planted.ts";
import { pageFunction, pageScenario, watcherCases } from "./planted-watcher.ts";

const [cluster, tickets] = await Promise.all([
  startCluster({ functions: [note(), ...["page", ...Object.keys(watcherCases)].map(pageFunction)] }),
  startTickets(),
]);
afterAll(() => Promise.all([cluster.stop(), tickets.stop()]));

// Most of a case's time goes in waiting to see that a wrong state lasts.
vi.setConfig({ maxConcurrency: 12, testTimeout: process.env.SOAK ? 3_600_000 : 600_000 });

const FAILURES = ["crash", "answer", "recreate", "delivery"];

const failureOf = (checking) =>
  checking.then(
    () => "it passed",
    (error) => error.message,
  );

describe.concurrent("behind the watcher", () => {
  const check = (name, runs) =>
    checkConvergence(cluster, pageFunction(name), pageScenario, { only: ["watcher"], runs });

  test("a sound function converges under every kind of fault", async ({ expect }) => {
    const [runs, least] = process.env.SOAK ? [undefined, 50] : [12, 25];
    expect((await check("page", runs)).watcherFaults).toBeGreaterThan(least);
  });

  for (const [name, { shows }] of Object.entries(watcherCases)) {
    test(`the check catches a watcher that ${name.replaceAll("-", " ")}`, async ({ expect }) => {
      expect(await failureOf(check(name))).toMatch(shows);
    });
  }
});

describe.concurrent("the check catches a function that", () => {
  for (const [fault, { scenario, options, by, build, shows }] of Object.entries(cases(tickets))) {
    test(fault, async ({ expect }) => {
      const check = (planted, more) => checkConvergence(cluster, note(build(planted)), scenario, more);

      const failure = await failureOf(check(true, { only: by ? [by] : FAILURES, ...options }));

      expect(failure).toMatch(/^note does not converge \(seed 1\)/);
      expect(failure).toMatch(shows);
      // These runs take long, and a replay is the same for every kind of fault.
      if (options?.only && !process.env.SOAK) return;
      const [, replay] = /{ replay: "(.*)" }$/.exec(failure);
      expect(await failureOf(check(true, { replay }))).toMatch(shows);
      expect(await failureOf(check(false, { replay }))).toBe("it passed");
      if (process.env.SOAK) await check(false, { only: FAILURES, ...options });
    });
  }
});

describe("a check that could prove nothing is refused", () => {
  const { scenario } = cases(tickets)["writes something new on every pass"];
  const role = ClusterRole.build({ metadata: { name: "everyone" } });

  test.each([
    ["no steps", { steps: {} }, {}, /at least one of "steps"/],
    [
      "an object that runs would share",
      { objects: () => [role] },
      {},
      /runs would share ClusterRole everyone/,
    ],
    [
      "no object of the function's kind",
      { objects: () => [] },
      {},
      /no step of the scenario leaves a Note ready/,
    ],
    [
      "an outside system with no URL",
      { outside: { setting: "TICKETS_URL", read() {} } },
      {},
      /holds no http/,
    ],
    ["an unknown kind of fault", {}, { only: ["edits"] }, /"only" takes crash, /],
    ["a negative number of runs", {}, { runs: -1 }, /"runs" must be a whole number/],
    [
      "a replay that was cut off",
      {},
      { replay: "eyJuYW1l" },
      /the whole text that a failure of note printed/,
    ],
  ])("%s", async (_, change, options, message) => {
    await expect(checkConvergence(cluster, note(), { ...scenario, ...change }, options)).rejects.toThrow(
      message,
    );
  });
});
