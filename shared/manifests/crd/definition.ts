import type { CatnapFunction, Kind } from "../../api/index.ts";
import { crdNameOf, DeclarationError, inVersion, needsConversion, PART_OF } from "../../api/index.ts";
import { isDnsSubdomain, isServiceName, type Manifest } from "../../kube/index.ts";
import { isRequired, openApiOf } from "./from-zod.ts";
import { type OpenApi, VALIDATIONS } from "./open-api.ts";
import { defaultColumns, statusOf } from "./status.ts";

/**
 * The CRDs that ship with a function: of its own kind and of its inputs, where `defineResource` made
 * them. One that needs conversion ships only with the function that reconciles it, which also converts it.
 * Throws a `DeclarationError` that names the field of a schema that no CRD can express.
 */
export function crdsFor(fn: CatnapFunction): Manifest[] {
  return crdsForAll([fn]);
}

/** Each CRD once. A kind that one function reads and another reconciles gets the latter's status. */
export function crdsForAll(functions: readonly CatnapFunction[]): Manifest[] {
  const crds = new Map<string, Manifest>();
  const add = (fn: CatnapFunction, kind: Kind): void => {
    if (!kind.crd || crds.has(crdNameOf(kind))) return;
    try {
      crds.set(crdNameOf(kind), crdOf(kind, kind === fn.resource ? fn : undefined));
    } catch (error) {
      if (!(error instanceof DeclarationError)) throw error;
      throw new DeclarationError(`function "${fn.name}": ${kind.kind} ${error.message}`);
    }
  };
  for (const fn of functions) add(fn, fn.resource);
  for (const fn of functions) for (const { kind } of fn.inputs) if (!needsConversion(kind)) add(fn, kind);
  // A copy without undefined members or shared parts.
  return JSON.parse(JSON.stringify([...crds.values()]));
}

function crdOf(kind: Kind, reconciler: CatnapFunction | undefined): Manifest {
  checkNames(kind);
  const { shortNames, categories } = kind.crd ?? {};
  // The stored version comes first.
  const versions = new Set([...kind.versions, ...Object.keys(kind.otherVersions ?? {})]);
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: crdNameOf(kind), labels: PART_OF },
    spec: {
      group: kind.group,
      scope: kind.scope,
      names: {
        kind: kind.kind,
        listKind: `${kind.kind}List`,
        plural: kind.plural,
        singular: kind.kind.toLowerCase(),
        shortNames,
        categories,
      },
      versions: [...versions].map((name) => crdVersionOf(kind, name, reconciler)),
    },
  };
}

function crdVersionOf(kind: Kind, name: string, reconciler: CatnapFunction | undefined): object {
  const other = kind.otherVersions?.[name];
  const version = inVersion(kind, name);
  const columns = version.crd?.columns ?? defaultColumns(reconciler);
  return {
    name,
    served: other?.served ?? true,
    storage: !other,
    deprecated: other?.deprecated ? true : undefined,
    deprecationWarning: (typeof other?.deprecated === "string" && other.deprecated) || undefined,
    subresources: reconciler && { status: {} },
    additionalPrinterColumns: columns.map((column) => ({ ...column, type: column.type ?? "string" })),
    selectableFields: (other ? undefined : version.crd?.selectableFields)?.map((path) => ({
      jsonPath: `.${path}`,
    })),
    schema: { openAPIV3Schema: rootOf(version, reconciler, other ? `${name} ` : "") },
  };
}

/** `prefix` goes before the names of fields in errors. */
function rootOf(
  { spec, status, crd }: Kind,
  reconciler: CatnapFunction | undefined,
  prefix: string,
): OpenApi {
  const declared = status && openApiOf(status, `${prefix}status`);
  const written = reconciler ? statusOf(reconciler, declared) : declared;
  return {
    description: crd?.description,
    type: "object",
    required: spec && isRequired(spec) ? ["spec"] : undefined,
    [VALIDATIONS]: crd?.rules?.length ? crd.rules : undefined,
    properties: {
      apiVersion: { type: "string" },
      kind: { type: "string" },
      metadata: { type: "object" },
      ...(spec && { spec: openApiOf(spec, `${prefix}spec`) }),
      ...(written && { status: written }),
    },
  };
}

function checkNames({ group, kind, plural, versions }: Kind): void {
  if (!isDnsSubdomain(group) || !group.includes(".")) {
    throw new DeclarationError(`has the group "${group}"; use a domain with a dot, such as example.com`);
  }
  if (/(^|\.)(k8s|kubernetes)\.io$/.test(group)) {
    throw new DeclarationError(`has the group "${group}", which is Kubernetes' own; use a domain of yours`);
  }
  const bad = [kind.toLowerCase(), plural, ...versions].find((name) => !isServiceName(name));
  if (bad !== undefined) {
    throw new DeclarationError(
      `has "${bad}" as its kind, plural or version; use letters and digits, starting with a letter, and in lower case except for the kind`,
    );
  }
}
