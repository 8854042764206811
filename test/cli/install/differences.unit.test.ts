import { expect, test } from "vitest";
import { differencesOf } from "../../../cli/install/differences.ts";
import { hostsAmong } from "../../../cli/install/installed.ts";
import { manifestsFor } from "../../../shared/manifests/index.ts";
import { greeter } from "./support.ts";

const hostWith = (options) => hostsAmong(manifestsFor([greeter()], options))[0];

test("a duration is the same in any unit", () => {
  const options = { scaler: "watcher", idle: "60s", resync: "120m" };
  expect(differencesOf(hostWith(options), options)).toEqual([]);
});

test("the watcher takes a resync period that no cron schedule has, and an upgrade must repeat it", () => {
  expect(differencesOf(hostWith({ scaler: "watcher", resync: "45m" }), { scaler: "watcher" })).toEqual([
    { installed: "--resync 45m", asked: false },
  ]);
});
