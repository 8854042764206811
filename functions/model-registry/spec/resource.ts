import { defineResource, type ObjectOf, resourcesSchema, withRules, z } from "catnap";
import { mysqlSchema, postgresSchema } from "./database.ts";
import { istioSchema } from "./istio.ts";
import { proxySchema } from "./proxy.ts";

// Every start of the function builds these schemas, so the parts that a registry may lack are lazy.

/** A bare `optional()` would build the lazy schema for an absent block too, to see whether it has a default. */
function block<Schema extends z.ZodLazy>(schema: Schema, description: string) {
  return schema.nonoptional().optional().describe(description);
}

const containerFields = {
  image: z.string().optional().describe("The container's image. Default: the function's setting."),
  resources: z
    .lazy(() =>
      resourcesSchema.extend({
        claims: z
          .array(z.object({ name: z.string(), request: z.string().optional() }))
          .optional()
          .describe("Has no effect."),
      }),
    )
    .optional()
    .describe("Default: 100m CPU and 256Mi memory. {} means none."),
};

/**
 * The API server stores the default of the version that an object was written in. So `run` tells a
 * v1alpha1 registry from a v1beta1 one with no conversion webhook, also in a backup.
 */
function grpcSchema(run: "Always" | "IfRunning") {
  return z.object({
    port: z.int32().min(0).max(65535).default(9090).describe("The port of the gRPC API."),
    run: z
      .enum(["Always", "IfRunning"])
      .default(run)
      .describe("Whether to start the server, or only to keep one that the registry already runs."),
    ...containerFields,
  });
}

// This admits all that any of the Go operator's CRDs admits. What cannot work is reported by validate.ts.
const specSchema = z.object({
  rest: z
    .object({
      port: z.int32().min(1).max(65535).default(8080).describe("The port of the REST API."),
      serviceRoute: z
        .enum(["disabled", "enabled"])
        .default("disabled")
        .describe("On OpenShift, whether a plain HTTP Route leads straight to the REST API."),
      ...containerFields,
    })
    .describe("The REST server. {} is enough."),
  grpc: grpcSchema("IfRunning")
    .optional()
    .describe("The ML Metadata server. Removing this migrates the database to the built-in store, for good."),
  postgres: block(postgresSchema, "A PostgreSQL database. Give this or mysql."),
  mysql: block(mysqlSchema, "A MySQL database. Give this or postgres."),
  enable_database_upgrade: z
    .boolean()
    .optional()
    .describe(
      "Whether the server upgrades an older database schema. Default: true, unless it is to downgrade.",
    ),
  downgrade_db_schema_version: z
    .int()
    .optional()
    .describe("The schema version that ML Metadata takes the database back to."),
  istio: block(
    istioSchema,
    "Put the registry behind Istio, and have Authorino check each caller. Needs ML Metadata.",
  ),
  kubeRBACProxy: block(
    proxySchema,
    "Put the registry behind kube-rbac-proxy. On OpenShift, the default with the built-in store.",
  ),
  oauthProxy: block(proxySchema, "An older name of kubeRBACProxy. Its image is not used."),
});
export type Spec = z.infer<typeof specSchema>;

/** `grpc` is required, except of a registry that was made without it in v1beta1 and is now edited in this version. */
function v1alpha1Schema() {
  const message = "grpc is required in v1alpha1; {} is enough";
  const grpc = grpcSchema("Always")
    .optional()
    .describe("The ML Metadata server. It is required; {} is enough.");
  return withRules(
    specSchema.extend({ grpc }).refine((spec) => spec.grpc, message),
    {
      rule: "has(self.grpc) || (oldSelf.hasValue() && !oldSelf.?grpc.hasValue())",
      optionalOldSelf: true,
      message,
    },
  );
}

const statusSchema = z.object({
  hosts: z.array(z.string()).optional().describe("Where the registry can be reached."),
  hostsStr: z.string().optional().describe("The same, separated by commas."),
  specDefaults: z
    .string()
    .optional()
    .describe("What the registry keeps though its spec does not say so, as JSON."),
});
export type Status = z.infer<typeof statusSchema>;

/** The custom resource, and the type of its objects. */
export const ModelRegistry = defineResource({
  group: "modelregistry.opendatahub.io",
  version: "v1beta1",
  kind: "ModelRegistry",
  shortNames: ["mr"],
  description: "A model registry's REST server, over MySQL or PostgreSQL.",
  spec: specSchema.optional(),
  status: statusSchema,
  otherVersions: {
    v1alpha1: { spec: z.lazy(v1alpha1Schema).optional() },
  },
});
export type ModelRegistry = ObjectOf<typeof ModelRegistry>;

/** Objects arrive in this version only from a CRD that has no other. */
export const V1ALPHA1 = `${ModelRegistry.group}/v1alpha1`;
