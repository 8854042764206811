import { defineResource, type ObjectOf, z } from "catnap";
import { AGE, API, auth, checked, MODEL_KINDS, nameRef, refTo, urlOf } from "./fields.ts";

const common = {
  collection: z
    .string()
    .min(1)
    .optional()
    .describe("Qdrant's collection (default: this object's name) or Neo4j's database (default: neo4j)."),
  embeddingModelRef: refTo(MODEL_KINDS).optional().describe("The model that made the stored embeddings."),
};
const COLLECTION = { name: "Collection", jsonPath: ".spec.collection" };

export const ExternalKnowledgeBase = defineResource({
  ...API,
  kind: "ExternalKnowledgeBase",
  description: "A Qdrant collection or a Neo4j database outside the stack.",
  columns: [
    { name: "Type", jsonPath: ".spec.type" },
    { name: "URL", jsonPath: ".spec.url" },
    COLLECTION,
    AGE,
  ],
  spec: z.lazy(() =>
    checked(
      z.object({
        type: z.enum(["qdrant", "neo4j"]).describe("The kind of server."),
        url: urlOf(
          "https?|bolt|neo4j|neo4j\\+s",
          "http://, https://, bolt://, neo4j:// or neo4j+s://",
        ).describe("The server's address."),
        username: z.string().min(1).optional().describe("The user, where the server has users."),
        auth: auth.optional().describe("The API key, or that user's password."),
        ...common,
      }),
      {
        rule: "self.type == 'neo4j' || self.url.startsWith('http')",
        message: "Qdrant's url starts with http:// or https://",
      },
      ({ type, url }) => type === "neo4j" || url.startsWith("http"),
    ),
  ),
});
export type ExternalKnowledgeBase = ObjectOf<typeof ExternalKnowledgeBase>;

export const ManagedKnowledgeBase = defineResource({
  ...API,
  kind: "ManagedKnowledgeBase",
  description: "Points to a collection or a database in a qdrant or neo4j Component. It creates nothing.",
  columns: [{ name: "Component", jsonPath: ".spec.componentRef.name" }, COLLECTION, AGE],
  spec: z.lazy(() => z.object({ componentRef: nameRef.describe("A qdrant or neo4j Component."), ...common })),
});
export type ManagedKnowledgeBase = ObjectOf<typeof ManagedKnowledgeBase>;
