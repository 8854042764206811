import * as z from "zod";
import { type Api, isRecord, type KubeObject, valueAt } from "../../shared/kube/index.ts";
import type { Schema } from "./schema/schema.ts";

export const crdSchema = z.object({
  metadata: z.object({ name: z.string() }),
  spec: z.object({
    group: z.string(),
    scope: z.enum(["Namespaced", "Cluster"]),
    names: z.object({ kind: z.string(), plural: z.string() }),
    versions: z.array(
      z.object({
        name: z.string(),
        served: z.boolean(),
        storage: z.boolean(),
        schema: z.object({ openAPIV3Schema: z.custom<Schema>(isRecord) }),
      }),
    ),
  }),
  status: z.object({ storedVersions: z.array(z.string()).nullish() }).nullish(),
});

export type ParsedCrd = z.infer<typeof crdSchema>;
export type CrdVersion = ParsedCrd["spec"]["versions"][number];

const clientConfigSchema = z.object({
  url: z.string().optional(),
  service: z.object({ namespace: z.string(), name: z.string(), path: z.string().optional() }).optional(),
});

/** Where the API server sends a CRD's objects to be converted; undefined if it only changes their `apiVersion`. */
export function converterOf(crd: KubeObject): z.infer<typeof clientConfigSchema> | undefined {
  return clientConfigSchema.safeParse(valueAt(crd, "spec", "conversion", "webhook", "clientConfig")).data;
}

export function apiOfVersion({ spec: { group, scope, names } }: ParsedCrd, { name }: CrdVersion): Api {
  return { apiVersion: `${group}/${name}`, scope, ...names };
}

/** The versions in which objects may be stored. */
export function storedVersionsOf({ status }: ParsedCrd): string[] {
  return status?.storedVersions ?? [];
}

/** The stored versions that new writes no longer use. */
export function oldStoredVersionsOf(crd: ParsedCrd): string[] {
  const storage = crd.spec.versions.find((version) => version.storage)?.name;
  return storedVersionsOf(crd).filter((name) => name !== storage);
}

/** The versions of a live CRD that are served or stored, and that the other CRD lacks. */
export function versionsMissingFrom(other: ParsedCrd, crd: ParsedCrd): string[] {
  return crd.spec.versions
    .filter(({ name, served }) => served || storedVersionsOf(crd).includes(name))
    .map(({ name }) => name)
    .filter((name) => !other.spec.versions.some((version) => version.name === name));
}
