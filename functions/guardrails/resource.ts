import { conditionsSchema, defineResource, type Live, type ObjectOf, quantitySchema, z } from "catnap";

const optionalText = z.string().optional();
const optionalFlag = z.boolean().optional();
const text = (description: string): typeof optionalText => optionalText.describe(description);
const flag = (description: string): typeof optionalFlag => optionalFlag.describe(description);

// Lazy, so that an object without variables does not pay for this at its start.
const envVar = z.lazy(() => {
  const keySelector = z.object({ name: optionalText, key: z.string(), optional: optionalFlag });
  return z.object({
    name: z.string(),
    value: optionalText,
    valueFrom: z
      .object({
        configMapKeyRef: keySelector.optional(),
        secretKeyRef: keySelector.optional(),
        fieldRef: z.object({ apiVersion: optionalText, fieldPath: z.string() }).optional(),
        fileKeyRef: z
          .object({ volumeName: z.string(), path: z.string(), key: z.string(), optional: optionalFlag })
          .optional(),
        resourceFieldRef: z
          .object({ containerName: optionalText, resource: z.string(), divisor: quantitySchema.optional() })
          .optional(),
      })
      .optional(),
  });
});

// Rules across fields are in validate.ts, so that this CRD accepts every object that the TrustyAI operator's does.
const spec = z.object({
  replicas: z.int32().min(0).default(1).describe("How many pods to run."),
  orchestratorConfig: text(
    "A ConfigMap whose key config.yaml configures the orchestrator. It wins over the generated one.",
  ),
  autoConfig: z
    .object({
      inferenceServiceToGuardrail: z
        .string()
        .describe("The model to guard: an InferenceService in this namespace, or an http or https URL."),
      detectorServiceLabelToMatch: text(
        'InferenceServices on which this label is "true" are the detectors. Default: trustyai/guardrails.',
      ),
    })
    .optional()
    .describe("Generates the configuration from the InferenceServices in this namespace."),
  disableOrchestrator: flag("Runs the built-in detectors without the orchestrator."),
  enableBuiltInDetectors: flag("Runs the built-in detectors."),
  enableGuardrailsGateway: flag("Runs the gateway, which offers preset pipelines of detectors."),
  guardrailsGatewayConfig: text(
    "A ConfigMap whose key config.yaml configures the gateway. It wins over the generated one.",
  ),
  customDetectorsConfig: text("A ConfigMap whose key custom_detectors.py extends the built-in detectors."),
  logLevel: text("RUST_LOG of the orchestrator and the gateway. Default: info."),
  tlsSecrets: z
    .array(z.string())
    .optional()
    .describe("Secrets to mount in the first container, each at /etc/tls/NAME."),
  env: z.array(envVar).optional().describe("Variables for the orchestrator, the gateway and the detectors."),
  otelExporter: z
    .object({
      otlpProtocol: z.string().default("grpc").describe("The protocol for traces and metrics."),
      otlpTracesEndpoint: text("Where traces go."),
      otlpMetricsEndpoint: text("Where metrics go."),
      enableTraces: flag("Exports traces."),
      enableMetrics: flag("Exports metrics."),
    })
    .optional()
    .describe("The orchestrator's OpenTelemetry export."),
});

const detectedService = z.object({
  name: optionalText,
  type: optionalText,
  scheme: optionalText,
  hostname: optionalText,
  port: optionalText,
  tlsSecret: optionalText,
});

const autoConfigState = z.object({
  generatedConfigMap: optionalText,
  generatedGatewayConfigMap: optionalText,
  generationService: detectedService.optional(),
  detectorServices: z.array(detectedService).optional(),
  configurationHash: optionalText,
  lastGenerated: optionalText,
  status: optionalText,
  message: optionalText,
});

const status = z.object({
  phase: text("Ready, Progressing or Error."),
  conditions: conditionsSchema.optional(),
  autoConfigState: autoConfigState.optional().describe("What auto-configuration found and generated."),
});

export const GuardrailsOrchestrator = defineResource({
  group: "trustyai.opendatahub.io",
  version: "v1alpha1",
  kind: "GuardrailsOrchestrator",
  description: "Screens the traffic of a language model with detectors.",
  spec: spec.optional(),
  status,
  columns: [
    { name: "Phase", jsonPath: ".status.phase" },
    { name: "Reason", jsonPath: '.status.conditions[?(@.type=="ReconcileComplete")].reason' },
    { name: "Age", jsonPath: ".metadata.creationTimestamp", type: "date" },
  ],
});

export type Guardrails = Live<ObjectOf<typeof GuardrailsOrchestrator>>;
export type Spec = z.infer<typeof spec>;
export type Status = z.infer<typeof status>;
export type AutoConfigState = z.infer<typeof autoConfigState>;
