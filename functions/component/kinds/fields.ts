import { keyRefSchema, type Rule, withRules, z } from "catnap";

// Every start loads all ten kinds, and a pass reads few of them. So the inputs' schemas are lazy.

/** The API group and version of Component and its inputs. */
export const API = { group: "locostack.com", version: "v1alpha1", categories: ["loco"] } as const;

export const AGE = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" } as const;

export const MODEL_KINDS = ["ExternalModel", "ManagedModel"] as const;
export const TOOL_KINDS = ["ExternalTool", "ManagedTool"] as const;
export const KNOWLEDGE_BASE_KINDS = ["ExternalKnowledgeBase", "ManagedKnowledgeBase"] as const;
export const DEPENDENCY_KINDS = [
  ...MODEL_KINDS,
  ...TOOL_KINDS,
  ...KNOWLEDGE_BASE_KINDS,
  "Skill",
  "Agent",
] as const;
export type DependencyKind = (typeof DEPENDENCY_KINDS)[number];

/** Names a Component or one of its inputs, in the same namespace. */
export interface Ref<Kind extends string = string> {
  kind: Kind;
  name: string;
}

export const OBJECT_NAME = "[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*";

export const objectName = z
  .string()
  .max(253)
  .regex(new RegExp(`^${OBJECT_NAME}$`), "expected the name of an object")
  .describe("The object's name, in the same namespace.");

export const nameRef = z.object({ name: objectName });

export const secretKeyRef = keyRefSchema
  .extend({ name: objectName, key: z.string().min(1).max(253).describe("The key within it.") })
  .describe("One key of a Secret.");
export type SecretKeyRef = z.output<typeof secretKeyRef>;

export const auth = z.object({ secretKeyRef });
export type Auth = z.output<typeof auth>;

export const urlPath = z
  .string()
  .max(1024)
  .regex(/^\/[!-~]*$/, "expected a path that starts with / and holds no spaces");

export function refTo<Kind extends string>(kinds: readonly [Kind, ...Kind[]]): z.ZodType<Ref<Kind>> {
  return z.object({ kind: z.enum(kinds).describe("The object's kind."), name: objectName });
}

/** A list in which the API server refuses two items that agree in all of `keys`. */
export function keyedList<Item>(item: z.ZodType<Item>, most: number, ...keys: string[]): z.ZodType<Item[]> {
  return z
    .array(item)
    .max(most)
    .meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys });
}

/** Adds a CEL rule, and the same check in code for `render`, which has no API server. */
export function checked<Schema extends z.ZodType>(
  schema: Schema,
  rule: Rule,
  holds: (value: z.output<Schema>) => boolean,
): Schema {
  return withRules(schema.refine(holds, rule.message), rule);
}

export function exactlyOneOf<Schema extends z.ZodObject>(
  schema: Schema,
  ...fields: (keyof z.output<Schema> & string)[]
): Schema {
  return checked(
    schema,
    {
      rule: `[${fields.map((field) => `has(self.${field})`).join(", ")}].exists_one(given, given)`,
      message: `set exactly one of ${fields.join(", ")}`,
    },
    (value) => fields.filter((field) => value[field] !== undefined).length === 1,
  );
}

const USER_IN_URL = "^[^/]*//[^/?#]*@";

/** A URL ends up in a ConfigMap, so it may not hold a password. `schemes` is a regular expression. */
export function urlOf(schemes: string, inWords: string): z.ZodString {
  return checked(
    z
      .string()
      .max(2048)
      .regex(
        new RegExp(`^(${schemes})://[0-9A-Za-z_\\[][!-~]*$`),
        `expected a URL that starts with ${inWords}`,
      ),
    {
      rule: `!self.matches('${USER_IN_URL}')`,
      message: "a URL may not hold user:password@; put the credential in a Secret and name it in auth",
    },
    (url) => !new RegExp(USER_IN_URL).test(url),
  );
}

export const httpUrl = urlOf("https?", "http:// or https://");
