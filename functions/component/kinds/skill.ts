import { defineResource, type ObjectOf, z } from "catnap";
import { AGE, API, exactlyOneOf, nameRef } from "./fields.ts";

export const Skill = defineResource({
  ...API,
  kind: "Skill",
  description: "Instructions that an agent loads when it needs them, given to it as a SKILL.md file.",
  columns: [{ name: "Description", jsonPath: ".spec.description" }, AGE],
  rules: [
    {
      rule: "size(self.metadata.name) <= 64 && self.metadata.name.matches('^[a-z0-9]+(-[a-z0-9]+)*$')",
      message: "a Skill's name is at most 64 lower-case letters, digits and single hyphens",
    },
  ],
  spec: z.lazy(() =>
    exactlyOneOf(
      z.object({
        description: z.string().min(1).max(1024).describe("When to use the skill. An agent chooses by this."),
        content: z.string().optional().describe("The instructions, in Markdown."),
        configMapRef: nameRef
          .optional()
          .describe(
            "A ConfigMap with the instructions under SKILL.md. Its other keys become files beside that.",
          ),
      }),
      "content",
      "configMapRef",
    ),
  ),
});
export type Skill = ObjectOf<typeof Skill>;
