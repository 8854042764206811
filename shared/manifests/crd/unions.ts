import { sameJson } from "../../kube/index.ts";
import { INT_OR_STRING, inexpressible, type OpenApi, PRESERVE } from "./open-api.ts";

/**
 * One node that accepts whatever any of the options does. A CRD has a single shape for each field,
 * so it may accept more; the function's own parsing refuses the rest.
 */
export function unionOf(options: OpenApi[], field: string): OpenApi {
  const [first = {}] = options;
  if (options.every((option) => sameJson(option, first))) return first;
  const nullable = options.some((option) => option.nullable) || undefined;
  const description = options.find((option) => option.description)?.description;
  return { description, ...shapeOf(options, field), nullable };
}

function shapeOf(options: OpenApi[], field: string): OpenApi {
  if (options.some((option) => !option.type && option[PRESERVE])) return { [PRESERVE]: true };
  const types = [...new Set(options.flatMap((option) => option.type ?? ["integer", "string"]))].sort();
  switch (types.join(" ")) {
    case "object":
      return unionOfObjects(options, field);
    case "array":
      return {
        type: "array",
        items: unionOf(
          options.flatMap(({ items }) => items ?? []),
          `${field}[]`,
        ),
      };
    case "integer number":
      return { type: "number" };
    case "integer string":
      return intOrString(options);
    default:
      if (types.length === 1) return { type: types[0], ...unionOfScalars(options) };
      throw inexpressible(
        field,
        `a union of ${types.join(" and ")}`,
        "use one type, z.int() with z.string(), or z.unknown().pipe(...) to leave the check to the function",
      );
  }
}

function unionOfScalars(options: OpenApi[]): OpenApi {
  if (options.every((option) => option.enum)) {
    return { enum: [...new Set(options.flatMap((option) => option.enum))] };
  }
  const limits = options.map(limitsOf);
  return limits.some((limit) => sameJson(limit, {})) ? {} : { anyOf: limits };
}

function intOrString(options: OpenApi[]): OpenApi {
  // The server applies a string's limits to strings alone, and a number's to numbers; an enum, to both.
  const limitsFor = (type: string): OpenApi => {
    const [only, ...others] = options.filter((option) => (option.type ?? type) === type);
    if (!only || others.length > 0) return {};
    const { pattern, minLength, maxLength, minimum, maximum, exclusiveMinimum, exclusiveMaximum } = only;
    return type === "string"
      ? { pattern, minLength, maxLength }
      : { minimum, maximum, exclusiveMinimum, exclusiveMaximum };
  };
  return {
    [INT_OR_STRING]: true,
    anyOf: [{ type: "integer" }, { type: "string" }],
    ...limitsFor("integer"),
    ...limitsFor("string"),
  };
}

function unionOfObjects(options: OpenApi[], field: string): OpenApi {
  if (options.some((option) => !option.properties)) return { type: "object", [PRESERVE]: true };
  const names = [...new Set(options.flatMap((option) => Object.keys(option.properties ?? {})))];
  const properties = names.map((name): [string, OpenApi] => {
    const variants = options.flatMap((option) => option.properties?.[name] ?? []);
    const merged = unionOf(variants, `${field}.${name}`);
    // The server would give one variant's default to the others.
    return [name, variants.length === options.length ? merged : { ...merged, default: undefined }];
  });
  const required = names.filter((name) => options.every((option) => option.required?.includes(name)));
  return {
    type: "object",
    properties: Object.fromEntries(properties),
    required: required.length > 0 ? required : undefined,
    [PRESERVE]: options.some((option) => option[PRESERVE]) || undefined,
  };
}

/** The keywords that a CRD allows inside `anyOf`: those that test the value, and none that describe its shape. */
function limitsOf(node: OpenApi): OpenApi {
  const shape = /^(type|description|default|nullable|x-kubernetes-.*)$/;
  return Object.fromEntries(Object.entries(node).filter(([key]) => !shape.test(key)));
}
