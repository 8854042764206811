import { conditionsSchema, defineKind, type ObjectOf, z } from "catnap";

// The schemas are lazy, because only objects with `autoConfig` read these kinds.

export const InferenceService = defineKind({
  group: "serving.kserve.io",
  version: "v1beta1",
  kind: "InferenceService",
  spec: z.lazy(() =>
    z
      .object({
        predictor: z.object({ model: z.object({ runtime: z.string().nullish() }).nullish() }).nullish(),
      })
      .optional(),
  ),
  status: z.lazy(() =>
    z.object({
      url: z.string().nullish(),
      address: z.object({ url: z.string().nullish() }).nullish(),
      conditions: conditionsSchema.optional(),
    }),
  ),
});
export type InferenceService = ObjectOf<typeof InferenceService>;

export const ServingRuntime = defineKind({
  group: "serving.kserve.io",
  version: "v1alpha1",
  kind: "ServingRuntime",
  spec: z.lazy(() => {
    const ports = z.array(z.object({ containerPort: z.number().optional() })).nullish();
    return z.object({ containers: z.array(z.object({ ports })).nullish() }).optional();
  }),
});

/** What KServe adds to an InferenceService's name for its Service. */
export const PREDICTOR_SUFFIX = "-predictor";

/** Whether KServe may have made this Service for a model. A transformer, if there is one, takes the requests. */
export function isModelService(name: string): boolean {
  return name.endsWith(PREDICTOR_SUFFIX) || name.endsWith("-transformer");
}

/** What is added to the name for the Secret that holds the predictor's certificate. */
export const SERVING_CERT_SUFFIX = "-predictor-serving-cert";
