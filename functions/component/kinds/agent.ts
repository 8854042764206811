import { defineResource, type ObjectOf, z } from "catnap";
import { AGE, API, KNOWLEDGE_BASE_KINDS, MODEL_KINDS, objectName, refTo, TOOL_KINDS } from "./fields.ts";

export const Agent = defineResource({
  ...API,
  kind: "Agent",
  description: "A prompt with its model, tools, skills and knowledge. A Component that lists it runs it.",
  columns: [
    { name: "Model", jsonPath: ".spec.modelRef.name" },
    { name: "Description", jsonPath: ".spec.description" },
    AGE,
  ],
  spec: z.lazy(() =>
    z.object({
      description: z.string().min(1).describe("What the agent is for."),
      prompt: z.string().min(1).describe("Its system prompt."),
      modelRef: refTo(MODEL_KINDS).describe("The chat model that it runs on."),
      tools: z.array(refTo(TOOL_KINDS)).max(64).optional().describe("The MCP servers that it may call."),
      skills: z.array(objectName).max(64).optional().describe("The Skills that it may load, by name."),
      knowledgeBases: z.array(refTo(KNOWLEDGE_BASE_KINDS)).max(64).optional().describe("What it may search."),
    }),
  ),
});
export type Agent = ObjectOf<typeof Agent>;
