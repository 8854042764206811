import { conditionsSchema, defineKind, type KubeObject, type ObjectOf, z } from "catnap";

export const GATEWAY_API = "gateway.networking.k8s.io";

// Shared, since each schema that is built adds to the start.
const text = z.string();
const optionalText = text.optional();
const optionalNumber = z.number().optional();

// The route's schemas keep unknown fields, so that `unsupportedFields` can name them. Strict ones would fail for the
// routes of other controllers too.

/** Without defaults, because it is written back into the status as it was read. */
const parentRefSchema = z.looseObject({
  group: optionalText,
  kind: optionalText,
  namespace: optionalText,
  name: text,
  sectionName: optionalText,
  port: optionalNumber,
});
export type ParentRef = z.infer<typeof parentRefSchema>;

const backendRefSchema = z.looseObject({
  group: text.default(""),
  kind: text.default("Service"),
  namespace: optionalText,
  name: text,
  port: optionalNumber,
  weight: z.number().default(1),
});
export type BackendRef = z.infer<typeof backendRefSchema> & { namespace: string };

const ruleSchema = z.looseObject({
  // A rule's name only lets other objects refer to it.
  name: optionalText,
  backendRefs: z.array(backendRefSchema).default([]),
});

const specSchema = z.looseObject({
  parentRefs: z.array(parentRefSchema).default([]),
  rules: z.array(ruleSchema).default([]),
});

/** Loose, because other controllers' entries must go back whole. */
const parentStatusSchema = z.looseObject({
  parentRef: parentRefSchema,
  controllerName: text,
  conditions: conditionsSchema.optional(),
});
export type ParentStatus = z.infer<typeof parentStatusSchema>;

export const TCPRoute = defineKind({
  group: GATEWAY_API,
  version: ["v1", "v1alpha2"],
  kind: "TCPRoute",
  spec: specSchema,
  status: z.object({ parents: z.array(parentStatusSchema).optional() }),
});
export type TCPRoute = ObjectOf<typeof TCPRoute>;
export type RouteStatus = NonNullable<TCPRoute["status"]>;

const selectorSchema = z.object({
  matchLabels: z.record(text, text).optional(),
  matchExpressions: z
    .array(z.object({ key: text, operator: text, values: z.array(text).optional() }))
    .optional(),
});

const listenerSchema = z.object({
  name: text,
  protocol: text,
  port: optionalNumber,
  allowedRoutes: z
    .object({
      namespaces: z.object({ from: text.default("Same"), selector: selectorSchema.optional() }).prefault({}),
      kinds: z.array(z.object({ group: text.default(GATEWAY_API), kind: text })).default([]),
    })
    .prefault({}),
});
export type Listener = z.infer<typeof listenerSchema>;

export const Gateway = defineKind({
  group: GATEWAY_API,
  version: "v1",
  kind: "Gateway",
  spec: z.object({ gatewayClassName: text, listeners: z.array(listenerSchema).default([]) }),
  status: z.object({ conditions: conditionsSchema.optional() }),
});
export type Gateway = ObjectOf<typeof Gateway>;

export const GatewayClass = defineKind({
  group: GATEWAY_API,
  version: "v1",
  kind: "GatewayClass",
  scope: "Cluster",
  spec: z.object({ controllerName: text }),
});

export const ReferenceGrant = defineKind({
  group: GATEWAY_API,
  version: ["v1beta1", "v1"],
  kind: "ReferenceGrant",
  // Lazy, because only a backend in another namespace needs a grant.
  spec: z.lazy(() =>
    z
      .object({
        from: z.array(z.object({ group: text, kind: text, namespace: text })),
        to: z.array(z.object({ group: text, kind: text, name: optionalText })),
      })
      .optional(),
  ),
});

/** Every kind here but GatewayClass is namespaced, so a live object always has one. */
export function namespaceOf(object: KubeObject): string {
  return object.metadata.namespace ?? "";
}

/** `NAMESPACE/NAME`, which a Service and its resource share. */
export function keyOf(object: KubeObject): string {
  return `${namespaceOf(object)}/${object.metadata.name}`;
}

/** The paths of the fields in a route's spec that we would ignore. Of its parents, only `ours` are looked at. */
export function unsupportedFields({ spec }: TCPRoute, ours: readonly ParentRef[]): string[] {
  const unknown = (value: object, { shape }: z.ZodObject, path: string): string[] =>
    Object.keys(value).flatMap((key) => (Object.hasOwn(shape, key) ? [] : `${path}.${key}`));
  // "None" is what Gateway API does without the field.
  const { useDefaultGateways, ...rest } = spec;
  return [
    ...unknown(useDefaultGateways === "None" ? rest : spec, specSchema, "spec"),
    ...spec.parentRefs.flatMap((ref, index) =>
      ours.includes(ref) ? unknown(ref, parentRefSchema, `spec.parentRefs[${index}]`) : [],
    ),
    ...spec.rules.flatMap((rule, index) => [
      ...unknown(rule, ruleSchema, `spec.rules[${index}]`),
      ...rule.backendRefs.flatMap((ref, place) =>
        unknown(ref, backendRefSchema, `spec.rules[${index}].backendRefs[${place}]`),
      ),
    ]),
  ];
}

/** The backends of all rules, in order, each with its namespace spelled out. */
export function backendRefsOf(route: KubeObject & Partial<Pick<TCPRoute, "spec">>): BackendRef[] {
  return (route.spec?.rules ?? [])
    .flatMap((rule) => rule.backendRefs)
    .map((ref) => ({ ...ref, namespace: ref.namespace ?? namespaceOf(route) }));
}
