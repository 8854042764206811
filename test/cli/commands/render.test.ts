import { expect, test } from "vitest";
import { thing, thingFunction } from "../sample-functions.ts";
import { catnap, listen } from "../support.ts";

test("optional APIs are assumed, and said to be, unless --without leaves them out", async () => {
  const args = ["render", "model-registry", "-f", "examples/model-registry/plain.yaml", "-o", "json"];
  const [all, plain] = await Promise.all([catnap(args), catnap([...args, "--without", "all"])]);
  const kindsIn = ({ stdout }) => JSON.parse(stdout).items.map(({ kind }) => kind);

  expect(kindsIn(all)).toContain("Group");
  expect(all.stderr).toContain("user.openshift.io");
  expect(plain).toMatchObject({ status: 0, stderr: "" });
  expect(kindsIn(plain)).toContain("Deployment");
  expect(kindsIn(plain)).not.toContain("Group");
});

test("applying a kind that was not declared fails the command, and says what to change", async () => {
  const fn = thingFunction(
    `owns: [ConfigMap], async reconcile(_, { apply }) { await apply(deployment("a")); }`,
  );
  const { status, stdout, stderr } = await catnap(["render", fn, "-f", "-"], {
    input: JSON.stringify(thing()),
  });

  expect({ status, stdout }).toEqual({ status: 1, stdout: "" });
  expect(stderr).toContain('applies a Deployment; add that kind to "owns"');
});

test("a bug in the function is shown with its line, and its console stays out of the data", async () => {
  const fn = thingFunction(
    `owns: [ConfigMap], reconcile({ spec }) { console.log("debugging"); return spec.a.b; }`,
  );
  const { status, stdout, stderr } = await catnap(["render", fn, "-f", "-"], {
    input: JSON.stringify(thing()),
  });

  expect({ status, stdout }).toEqual({ status: 1, stdout: "" });
  expect(stderr).toContain("debugging");
  expect(stderr).toContain(`${fn}:12:`);
});

test("it opens no connection, even for a reconciler that tries, and makes no outside change", async () => {
  let requests = 0;
  const url = await listen((_, response) => response.end(String(++requests)));
  const fn = thingFunction(`owns: [ConfigMap], async reconcile({ spec }, { effect }) {
    if (spec.by === "effect") await effect("ring the bell", () => fetch("${url}"));
    if (spec.by === "fetch") await fetch("${url}");
    await new Promise((resolve, reject) => require("node:http").get("${url}", resolve).on("error", reject));
    return ready();
  }`);
  const input = JSON.stringify(["effect", "fetch", "http"].map((by) => thing({ by }, by)));
  const { status, stderr } = await catnap(["render", fn, "-f", "-"], { input });

  expect(requests).toBe(0);
  expect(status).toBe(1);
  expect(stderr).toContain("Thing effect/one would ring the bell");
  expect(stderr).toMatch(/Thing fetch\/one has failed .*fetch failed: render is offline.*index\.ts:14:/);
  expect(stderr).toMatch(/Thing http\/one has failed .*render is offline/);
});

test("an effect's description hides what the pass has concealed, however short", async () => {
  const fn = thingFunction(`owns: [ConfigMap], async reconcile(_, { conceal, effect }) {
    conceal("hunter");
    await effect("set the password to hunter", async () => {});
    return ready();
  }`);
  const { stderr } = await catnap(["render", fn, "-f", "-"], { input: JSON.stringify(thing()) });

  expect(stderr).toContain("would set the password to (hidden)");
});
