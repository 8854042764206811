import type { Crd, Schema } from "./crd.ts";

/** Tried in order against a field's pattern. */
const TEXTS = [
  "example",
  "example.com",
  "example.com/sample",
  "https://example.com",
  "Example",
  "1",
  "1s",
  "/",
];
const BY_FORMAT: Record<string, string> = { "date-time": "2030-01-01T00:00:00Z", byte: "", duration: "1s" };

/** An object of the kind with only the required fields. The CRD's rules may still ask for more. */
export function sampleOf({ group, version, kind, scope, schema }: Crd): Record<string, unknown> {
  return {
    apiVersion: `${group}/${version}`,
    kind,
    metadata: { name: "sample", ...(scope === "Namespaced" && { namespace: "default" }) },
    ...sampleContentOf(schema),
  };
}

/** The `spec` and the other required top-level fields of a sample. */
export function sampleContentOf(schema: Schema): Record<string, unknown> {
  const envelope = ["apiVersion", "kind", "metadata", "status"];
  const required = ["spec", ...(schema.required ?? [])].filter((name) => !envelope.includes(name));
  return fieldsOf({ ...schema, required });
}

function fieldsOf({ properties = {}, required = [] }: Schema): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(properties)
      .filter(([name]) => required.includes(name))
      .map(([name, schema]) => [name, sampleValue(schema)]),
  );
}

function sampleValue(schema: Schema): unknown {
  const given = schema.default ?? schema.enum?.[0];
  if (given !== undefined) return given;
  if (schema["x-kubernetes-int-or-string"]) return 1;
  switch (schema.type) {
    case "string":
      return (
        BY_FORMAT[schema.format ?? ""] ?? TEXTS.find((text) => matches(text, schema.pattern)) ?? TEXTS[0]
      );
    case "integer":
    case "number":
      return Math.max(schema.minimum ?? 1, 1);
    case "boolean":
      return false;
    case "array":
      return schema.minItems ? [sampleValue(schema.items ?? {})] : [];
    default:
      return fieldsOf(schema);
  }
}

/** The pattern is in Go's syntax, some of which JavaScript refuses. */
function matches(text: string, pattern = ""): boolean {
  try {
    return new RegExp(pattern).test(text);
  } catch {
    return false;
  }
}
