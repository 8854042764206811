import * as z from "zod";
import { sameJson } from "../../kube/index.ts";
import { goPattern, withChecks } from "./checks.ts";
import { inexpressible, type OpenApi, PRESERVE, VALIDATIONS } from "./open-api.ts";
import { unionOf } from "./unions.ts";

type Schema = z.core.$ZodType;

/** What `.meta()` may pass to the CRD, besides `x-kubernetes-*`. */
const META_KEYS = [
  "description",
  "format",
  "title",
  "example",
  "minProperties",
  "maxProperties",
  "maxLength",
  "maxItems",
  "pattern",
];

const ADVICE: Record<string, string> = {
  date: "use z.iso.datetime()",
  bigint: "use z.int(), or z.string() for larger numbers",
  map: "use z.record()",
  set: "use z.array()",
  tuple: "use z.array() or z.object()",
  custom: "describe its shape, or use z.unknown().refine()",
};

/**
 * The CRD schema for what a zod schema takes in. It never refuses or prunes what zod would keep.
 * Throws a `DeclarationError` that names the field where there is none. `z.toJSONSchema` will not do: it
 * drops a pattern's flags, applies limits that follow `trim()`, and emits defaults that are not valid input.
 */
export function openApiOf(schema: Schema, field: string, enclosing: readonly Schema[] = []): OpenApi {
  if (enclosing.includes(schema) || enclosing.length > 200) {
    throw inexpressible(field, "a schema that contains itself", "end the recursion with z.unknown()");
  }
  const node = shapeOf(schema, field, (inner, suffix = "") =>
    openApiOf(inner, field + suffix, [...enclosing, schema]),
  );
  const meta = Object.entries(z.globalRegistry.get(schema) ?? {}).filter(
    ([key]) => META_KEYS.includes(key) || key.startsWith("x-kubernetes-"),
  );
  // Rules may be given both to a schema and to its optional() or default().
  const rules = [node[VALIDATIONS], z.globalRegistry.get(schema)?.[VALIDATIONS]].flat().filter(Boolean);
  return {
    description: undefined,
    ...node,
    ...Object.fromEntries(meta),
    [VALIDATIONS]: rules.length > 0 ? [...new Set(rules)] : undefined,
  };
}

/** Whether an object must have a field of this schema. */
export function isRequired(schema: Schema): boolean {
  const { def } = narrowed(schema)._zod;
  if (def.type === "pipe") return isRequired(inputOf(def));
  return schema._zod.optin === undefined && def.type !== "unknown" && def.type !== "any";
}

type Convert = (inner: Schema, suffix?: string) => OpenApi;

function shapeOf(schema: Schema, field: string, convert: Convert): OpenApi {
  const { def } = narrowed(schema)._zod;
  switch (def.type) {
    case "string":
    case "number":
      return withChecks({ type: def.type }, schema, field);
    case "boolean":
      return { type: "boolean" };
    case "any":
    case "unknown":
      return { [PRESERVE]: true };
    case "enum":
    case "literal":
      return enumOf([...(schema._zod.values ?? [])], field);
    case "template_literal":
      return { type: "string", pattern: schema._zod.pattern && goPattern(schema._zod.pattern) };
    case "array":
      return withChecks({ type: "array", items: convert(def.element, "[]") }, schema, field);
    case "object":
      return objectOf(def, convert);
    case "record":
      return mapOf(convert(def.valueType, ".*"));
    case "union": {
      const options = def.options.filter((option) => option._zod.def.type !== "null");
      const node = unionOf(
        options.map((option) => convert(option)),
        field,
      );
      return options.length < def.options.length ? orNull(node) : node;
    }
    case "intersection":
      return intersectionOf(convert(def.left), convert(def.right), field);
    case "optional":
    case "nonoptional":
    case "readonly":
    case "catch":
      return convert(def.innerType);
    case "nullable":
      return orNull(convert(def.innerType));
    case "default":
    case "prefault":
      return { ...convert(def.innerType), default: storedDefault(def) };
    case "pipe":
      return convert(inputOf(def));
    case "lazy":
      return convert(def.getter());
    default:
      throw inexpressible(field, `z.${def.type}()`, ADVICE[def.type] ?? "use a type that JSON has");
  }
}

function narrowed(schema: Schema): z.core.$ZodTypes {
  // Zod types a member only as its base class; each case above checks `type`.
  return schema as z.core.$ZodTypes;
}

/** `z.preprocess` takes anything, so the schema after it is the only description there is. */
function inputOf(def: z.core.$ZodPipeDef): Schema {
  return def.in._zod.def.type === "transform" ? def.out : def.in;
}

/** A default is stored only if it is a valid input that means the same. Otherwise the function applies it. */
function storedDefault(def: z.core.$ZodDefaultDef | z.core.$ZodPrefaultDef): unknown {
  const value = def.defaultValue;
  const parsed = z.safeParse(def.innerType, value);
  if (!parsed.success || value === null || !sameJson(value, def.defaultValue)) return undefined;
  const transformed = def.type === "default" && def.innerType._zod.def.type === "pipe";
  return transformed && !sameJson(parsed.data, value) ? undefined : value;
}

function enumOf(values: unknown[], field: string): OpenApi {
  const options = values
    .filter((value) => value !== null && value !== undefined)
    .map((value) => ({ type: Number.isInteger(value) ? "integer" : typeof value, enum: [value] }));
  if (options.length === 0 || options.some(({ type }) => type === "bigint")) {
    throw inexpressible(field, "this choice of values", "list strings, numbers or booleans");
  }
  const node = unionOf(options, field);
  return values.includes(null) ? orNull(node) : node;
}

/** The server refuses null wherever there is an `enum`, even one that lists it; a pattern lets it pass. */
function orNull({ enum: values, ...node }: OpenApi): OpenApi {
  if (!values || node.type !== "string") return { ...node, nullable: true };
  const choices = values.map((value) => String(value).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return { ...node, nullable: true, pattern: `^(${choices.join("|")})$` };
}

function objectOf({ shape, catchall }: z.core.$ZodObjectDef, convert: Convert): OpenApi {
  const fields = Object.entries(shape);
  const open = catchall !== undefined && catchall._zod.def.type !== "never";
  if (open && fields.length === 0) return mapOf(convert(catchall, ".*"));
  const required = fields.filter(([, schema]) => isRequired(schema)).map(([name]) => name);
  return {
    type: "object",
    required: required.length > 0 ? required : undefined,
    properties: Object.fromEntries(fields.map(([name, schema]) => [name, convert(schema, `.${name}`)])),
    [PRESERVE]: open || undefined,
  };
}

function mapOf(values: OpenApi): OpenApi {
  if (!values.type && values[PRESERVE]) return { type: "object", [PRESERVE]: true };
  return { type: "object", additionalProperties: values };
}

function intersectionOf(left: OpenApi, right: OpenApi, field: string): OpenApi {
  if (!left.properties || !right.properties) {
    throw inexpressible(field, "an intersection of anything but objects", "write it as one schema");
  }
  const required = [...new Set([...(left.required ?? []), ...(right.required ?? [])])];
  const rules = [left[VALIDATIONS], right[VALIDATIONS]].flat().filter(Boolean);
  return {
    type: "object",
    required: required.length > 0 ? required : undefined,
    properties: { ...left.properties, ...right.properties },
    [PRESERVE]: left[PRESERVE] ?? right[PRESERVE],
    [VALIDATIONS]: rules,
  };
}
