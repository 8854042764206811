import { z } from "catnap";
import { expect, test } from "vitest";
import { checkSettings } from "../../../cli/install/checks/settings.ts";
import { hostsAmong } from "../../../cli/install/installed.ts";
import { manifestsFor } from "../../../shared/manifests/index.ts";
import { greeter } from "./support.ts";

test.each([[[]], [["USER"]]])("a refusal at the path %j quotes no other setting's value", async (path) => {
  const settings = z
    .object({ USER: z.string(), TOKEN: z.string() })
    .superRefine(({ TOKEN }, context) =>
      context.addIssue({ code: "custom", path, message: `${TOKEN} is not theirs` }),
    );
  const fn = greeter({ settings });
  const [host] = hostsAmong(manifestsFor([fn], { image: "example.com/greeter:1" }));
  const target = { get: async () => ({ data: { USER: btoa("tok"), TOKEN: btoa("tok-4f9a81c2") } }) };

  const [{ text }] = await checkSettings(target, host, [fn]);
  expect(text).toMatch(/would not start: [\w ]+: \[redacted\] is not theirs$/);
});
