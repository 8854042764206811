import { defineResource, type ObjectOf, z } from "catnap";
import { AGE, API, auth, httpUrl, nameRef, urlPath } from "./fields.ts";

const mode = z.enum(["chat", "embedding"]).default("chat").describe("What the model does.");
const MODE = { name: "Mode", jsonPath: ".spec.mode" };

export const ExternalModel = defineResource({
  ...API,
  kind: "ExternalModel",
  description: "A model that is served outside the stack.",
  columns: [
    { name: "Provider", jsonPath: ".spec.provider" },
    { name: "Model", jsonPath: ".spec.model" },
    MODE,
    AGE,
  ],
  spec: z.lazy(() =>
    z.object({
      provider: z
        .string()
        .min(1)
        .default("openai")
        .describe("LiteLLM's prefix for the provider. openai also covers any OpenAI-compatible server."),
      model: z.string().min(1).describe("The provider's name for the model."),
      baseURL: httpUrl.optional().describe("The API's address. Default: the provider's own."),
      auth: auth.optional().describe("The API key."),
      mode,
    }),
  ),
});
export type ExternalModel = ObjectOf<typeof ExternalModel>;

export const ManagedModel = defineResource({
  ...API,
  kind: "ManagedModel",
  description: "Points to a Component that serves a model through OpenAI's API. It creates nothing.",
  columns: [{ name: "Component", jsonPath: ".spec.componentRef.name" }, MODE, AGE],
  spec: z.lazy(() =>
    z.object({
      componentRef: nameRef.describe("The Component that serves the model."),
      model: z
        .string()
        .min(1)
        .optional()
        .describe("The server's name for the model. Default: the Component's."),
      path: urlPath.default("/v1").describe("Where the API is on that server."),
      auth: auth.optional().describe("The API key. Default: the Component's client key."),
      mode,
    }),
  ),
});
export type ManagedModel = ObjectOf<typeof ManagedModel>;
