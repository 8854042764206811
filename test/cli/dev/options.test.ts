import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { project, startDev } from "./dev-process.ts";

test.each([
  [["--port=http"], "Use 0 to 65535"],
  [["--idle=soon"], "Use a duration such as 10s"],
  [["--watch-namespaces=Team", "--watch-namespaces=b"], '"Team" is not the name of a namespace'],
  [["--resync=7m"], "use 6m or 10m"],
  [["--kubeconfig="], "--kubeconfig is empty"],
  [["--kubeconfig=none", "--context="], "--context is empty"],
  [["--inspect", "--once"], "cannot be used with option '--once'"],
  [["--inspect-port=0", "--once"], "cannot be used with option '--once'"],
  [["--source=knative", "--scaler=none"], "--source knative does not work with --scaler none"],
  [["--install-crds"], "--install-crds needs --kubeconfig"],
])("dev %s is wrong usage, and makes no folder", async (args, message) => {
  const { folder } = project();
  const { how, output } = await startDev({ folder }, "tcp-route", ...args).result();
  expect(output).toContain(message);
  expect(how).toBe("status 2");
  expect(readdirSync(folder)).toEqual(["package.json"]);
});
