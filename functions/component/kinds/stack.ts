import { defineResource, type ObjectOf, z } from "catnap";
import { AGE, API, nameRef } from "./fields.ts";

const toleration = z.lazy(() =>
  z.object({
    key: z.string().optional().describe("The taint's key. Empty, with Exists, matches every taint."),
    operator: z.enum(["Equal", "Exists"]).optional().describe("Default: Equal."),
    value: z.string().optional().describe("The taint's value, for Equal."),
    effect: z
      .enum(["NoSchedule", "PreferNoSchedule", "NoExecute", ""])
      .optional()
      .describe("The taint's effect. Default: any."),
    tolerationSeconds: z.int().optional().describe("How long a pod stays after a NoExecute taint appears."),
  }),
);

export const Stack = defineResource({
  ...API,
  kind: "Stack",
  description: "A group of Components that share a gateway, an observability service and pod placement.",
  columns: [{ name: "Description", jsonPath: ".spec.description" }, AGE],
  spec: z.lazy(() =>
    z
      .object({
        description: z.string().optional().describe("What the stack is for."),
        imagePullSecrets: z.array(nameRef).optional().describe("Copied into every member's pod."),
        nodeSelector: z.record(z.string(), z.string()).optional().describe("Copied into every member's pod."),
        tolerations: z.array(toleration).optional().describe("Copied into every member's pod."),
      })
      .optional(),
  ),
});
export type Stack = ObjectOf<typeof Stack>;
