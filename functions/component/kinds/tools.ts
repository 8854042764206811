import { defineResource, type ObjectOf, z } from "catnap";
import { AGE, API, auth, httpUrl, nameRef, urlPath } from "./fields.ts";

const common = {
  transport: z.enum(["http", "sse"]).default("http").describe("Streamable HTTP, or server-sent events."),
  description: z.string().optional().describe("What the tool is for. It is not passed on."),
};
const TRANSPORT = { name: "Transport", jsonPath: ".spec.transport" };

export const ExternalTool = defineResource({
  ...API,
  kind: "ExternalTool",
  description: "An MCP server outside the stack.",
  columns: [{ name: "URL", jsonPath: ".spec.url" }, TRANSPORT, AGE],
  spec: z.lazy(() =>
    z.object({
      url: httpUrl.describe("The server's MCP endpoint."),
      auth: auth.optional().describe("A bearer token."),
      ...common,
    }),
  ),
});
export type ExternalTool = ObjectOf<typeof ExternalTool>;

export const ManagedTool = defineResource({
  ...API,
  kind: "ManagedTool",
  description: "Points to a Component that is an MCP server. It creates nothing.",
  columns: [{ name: "Component", jsonPath: ".spec.componentRef.name" }, TRANSPORT, AGE],
  spec: z.lazy(() =>
    z.object({
      componentRef: nameRef.describe("The Component that serves the tool."),
      path: urlPath.default("/mcp").describe("Where the MCP endpoint is on that server."),
      auth: auth.optional().describe("A bearer token. Default: the Component's client key."),
      ...common,
    }),
  ),
});
export type ManagedTool = ObjectOf<typeof ManagedTool>;
