import { defineKind, defineResource, type ObjectOf, quantitySchema, resourcesSchema, z } from "catnap";
import {
  AGE,
  API,
  auth,
  checked,
  DEPENDENCY_KINDS,
  exactlyOneOf,
  httpUrl,
  keyedList,
  OBJECT_NAME,
  refTo,
  secretKeyRef,
  urlPath,
} from "./fields.ts";

const INT32 = 2 ** 31 - 1;

const variable = z.lazy(() =>
  checked(
    z.object({
      name: z.string().min(1).max(253).describe("The variable's name."),
      value: z.string().optional().describe("Its value. $(NAME) stands for an earlier variable."),
      valueFrom: z.object({ secretKeyRef }).optional().describe("Takes the value from a Secret."),
    }),
    { rule: "!(has(self.value) && has(self.valueFrom))", message: "set value or valueFrom, not both" },
    ({ value, valueFrom }) => value === undefined || valueFrom === undefined,
  ),
);

const runtime = z.object({
  image: z.string().min(1).optional().describe("The container image."),
  port: z
    .int()
    .min(1)
    .max(65535)
    .optional()
    .describe("The HTTP port. Fixed for built-ins other than loco-*."),
  command: z.array(z.string()).optional().describe("Replaces the image's entrypoint."),
  args: z.array(z.string()).optional().describe("Arguments, after the template's own."),
  env: keyedList(variable, 256, "name").optional().describe("Variables. They win over the template's."),
  resources: resourcesSchema.optional().describe("Default: requests of 100m CPU and 256Mi, and no limits."),
  healthPath: urlPath.optional().describe("A path whose GET succeeds once the program is ready."),
  dataPath: z
    .string()
    .regex(/^\/[^:]+$/, "expected an absolute path")
    .optional()
    .describe("Mounts a persistent volume here. Fixed for built-ins other than loco-*."),
  runAsUser: z.int().min(0).max(INT32).optional().describe("The user, the group and the volume's group."),
});

function pathOnVolume(): z.ZodString {
  return checked(
    z.string().min(1).max(1024),
    {
      rule: "!self.startsWith('/') && !self.matches('(^|/)[.][.](/|$)')",
      message: "a model's path is relative to the volume and may not hold ..",
    },
    (path) => !path.startsWith("/") && !path.split("/").includes(".."),
  );
}

const model = z.lazy(() =>
  exactlyOneOf(
    z.object({
      url: httpUrl.optional().describe("Downloads a GGUF file from here."),
      huggingFace: z
        .object({
          repo: z.string().min(1).describe("USER/MODEL or USER/MODEL:QUANTISATION."),
          file: z.string().min(1).optional().describe("One file of the repository."),
          auth: auth.optional().describe("An access token."),
        })
        .optional()
        .describe("Downloads the model from Hugging Face."),
      path: pathOnVolume().optional().describe("A GGUF file that is already on the volume."),
      contextSize: z.int().min(0).max(INT32).default(8192).describe("In tokens; 0 takes the model's own."),
      gpuLayers: z.int().min(-1).max(INT32).optional().describe("How many layers to put on the GPU."),
      embedding: z.boolean().optional().describe("Serves embeddings."),
    }),
    "url",
    "huggingFace",
    "path",
  ),
);

const spec = z.object({
  template: z
    .object({
      name: z
        .string()
        .optional()
        .describe("A built-in template. Any other name, or none, runs your own image."),
      spec: z
        .object({ runtime: runtime.optional().describe("The container.") })
        .optional()
        .describe("Your own workload, or changes to the built-in one."),
    })
    .optional()
    .describe("What to run."),
  stackRef: z
    .object({
      name: z
        .string()
        .max(253)
        .regex(new RegExp(`^(${OBJECT_NAME})?$`), "expected the name of a Stack")
        .optional()
        .describe("The Stack's name. Empty means none."),
    })
    .optional()
    .describe("The Stack that this is a member of."),
  category: z
    .string()
    .optional()
    .describe("Free text. With gateway or observability, the Stack's other members use this one unasked."),
  dependencies: keyedList(refTo(["Component", ...DEPENDENCY_KINDS]), 64, "kind", "name")
    .optional()
    .describe("What the workload uses. The order does not matter."),
  replicas: z.int().min(0).max(INT32).default(1).describe("At most 1 where there is a volume."),
  storage: z
    .object({
      size: quantitySchema
        .optional()
        .describe("It can only grow. Default: what it is now, else the template's."),
      storageClassName: z.string().optional().describe("It cannot change. Default: the cluster's."),
    })
    .optional()
    .describe("The volume, for templates that have one."),
  deletionPolicy: z
    .enum(["Retain", "Delete"])
    .default("Retain")
    .describe("Whether the volume and the generated Secret outlive this object."),
  // Without `nonoptional`, zod would build the lazy schema to see whether it has a default.
  model: model.nonoptional().optional().describe("What llama.cpp serves. Other templates ignore it."),
  settings: z.record(z.string(), z.string()).optional().describe("Passed on in loco.json. Not for secrets."),
});

const status = z.object({
  endpoint: z.string().optional().describe("The Service's address. The scheme is http for every template."),
  observedGeneration: z.int().optional().describe("The last generation that was reconciled successfully."),
  dependencies: z
    .record(z.string(), z.record(z.string(), z.int()))
    .optional()
    .describe("The generation of each object that went into the workload, by kind and name."),
});

export const Component = defineResource({
  ...API,
  kind: "Component",
  description: "One workload of an AI stack, rendered from a template and the objects that it depends on.",
  columns: [
    { name: "Template", jsonPath: ".spec.template.name" },
    { name: "Stack", jsonPath: ".spec.stackRef.name" },
    { name: "Available", jsonPath: '.status.conditions[?(@.type=="Available")].status' },
    { name: "Endpoint", jsonPath: ".status.endpoint" },
    AGE,
  ],
  selectableFields: ["spec.category", "spec.stackRef.name"],
  rules: [
    {
      rule: "size(self.metadata.name) <= 40 && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')",
      message:
        "a Component's name is at most 40 lower-case letters, digits and hyphens, and starts with a letter",
    },
  ],
  spec,
  status,
});

/** Component without a schema, so that listing a Stack's members does not fail on one invalid spec. */
export const Member = defineKind({ ...API, kind: "Component" });

export type Component = ObjectOf<typeof Component>;
export type ComponentSpec = z.output<typeof spec>;
export type ComponentStatus = NonNullable<Component["status"]>;
export type Runtime = z.output<typeof runtime>;
