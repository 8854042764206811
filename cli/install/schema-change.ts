import { CONVERSION_ERROR_ANNOTATION, crdNameOf, isOfKind, type Kind } from "../../shared/api/index.ts";
import { keyOf, type LiveCluster, type Manifest, type Stored, sameJson } from "../../shared/kube/index.ts";
import { asJson, convert } from "../../shared/webhooks/index.ts";
import { type Finding, listOf, problem, warning } from "./checks/finding.ts";
import { MIGRATION_FIX, VERSIONS_MANUAL } from "./checks/versions.ts";
import {
  apiOfVersion,
  type CrdVersion,
  converterOf,
  crdSchema,
  oldStoredVersionsOf,
  type ParsedCrd,
  storedVersionsOf,
} from "./crd.ts";
import { isGenerated } from "./installed.ts";
import { Crd } from "./kinds.ts";
import { keepsEveryField } from "./schema/schema.ts";
import type { Violation } from "./schema/validate.ts";

const MAX_FIELDS = 20;
const MANUAL = 'see "Changing a schema" in docs/deploy/upgrading.md';

/** One comparison: each object, as it is read in the version `before`, must fit the version `after`. */
interface Step {
  before: CrdVersion;
  after: CrdVersion;
  /** The kind whose `up` converts them on the way. */
  through?: Kind;
}

/**
 * Compares each CRD among these objects with the live one, and gives a problem for each field that stored
 * objects would lose or fail. With a CRD's kind, it also tries the conversion to a new stored version. It
 * only reads. It throws if it cannot read them, since then nothing is known.
 */
export async function checkSchemaChanges(
  cluster: LiveCluster,
  objects: readonly Manifest[],
  kinds: readonly Kind[] = [],
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const desired of objects.filter((object) => isOfKind(Crd, object))) {
    const live = await cluster.get(Crd, desired.metadata);
    // The API server refuses a malformed CRD by itself.
    if (!live || !crdSchema.safeParse(desired).success) continue;
    const crd = crdSchema.parse(live);
    const dropped = await checkDroppedVersions(cluster, crd, crdSchema.parse(desired));
    const kind = kinds.find((each) => crdNameOf(each) === crd.metadata.name);
    findings.push(...dropped);
    for (const step of dropped.length > 0 ? [] : stepsBetween(live, desired, kind))
      findings.push(...(await checkObjects(cluster, crd, step)));
  }
  return [...new Map(findings.map((finding) => [finding.text, finding])).values()];
}

async function checkDroppedVersions(
  cluster: LiveCluster,
  live: ParsedCrd,
  next: ParsedCrd,
): Promise<Finding[]> {
  const dropped = storedVersionsOf(live).filter(
    (name) => !next.spec.versions.some((each) => each.name === name),
  );
  const main = mainVersionOf(live);
  if (dropped.length === 0 || !main) return [];
  const keys = await cluster.collect(apiOfVersion(live, main), { metadataOnly: true }, ({ metadata }) =>
    keyOf(metadata),
  );
  const versions = dropped.join(", ");
  const text = `the new CRD of ${live.spec.names.kind} drops the stored version ${versions}`;
  if (keys.length === 0) {
    const fix = `it has no objects, so delete the CRD ${live.metadata.name} first`;
    return [problem(`${text}, which the API server does not allow`, fix)];
  }
  return [
    dropped.every((name) => oldStoredVersionsOf(live).includes(name))
      ? problem(`${text}, and these are not known to be migrated yet: ${listOf(keys)}`, MIGRATION_FIX)
      : problem(
          `${text}, so these could not be read: ${listOf(keys)}`,
          `install it with ${versions} in otherVersions first, and drop that once the objects are migrated; ${VERSIONS_MANUAL}`,
        ),
  ];
}

function stepsBetween(live: Stored, desired: Manifest, kind: Kind | undefined): Step[] {
  const [crd, next] = [crdSchema.parse(live), crdSchema.parse(desired)];
  const [main, storage] = [mainVersionOf(crd), next.spec.versions.find((version) => version.storage)];
  if (!main || !storage) return [];
  const served = crd.spec.versions.filter((version) => version.served);
  const isStored = ({ name }: CrdVersion): boolean => storedVersionsOf(crd).includes(name);
  const converts = converterOf(desired) !== undefined;

  // Conversion keeps what a version lacks. Without it, every version shows the fields as they are stored.
  const steps = next.spec.versions
    .filter((after) => after.storage || (converts ? isStored(after) : after.served))
    .flatMap((after): Step | [] => {
      const before = served.find(({ name }) => name === after.name) ?? (converts ? undefined : main);
      return before && !sameJson(before.schema, after.schema) ? { before, after } : [];
    });
  // Objects that are now read in another version must also fit the one that will be stored.
  const sources = !converts && converterOf(live) ? [main, ...served.filter(isStored)] : [main];
  for (const before of new Set(sources)) {
    if (before.name !== storage.name && (kind || !converts))
      steps.push({ before, after: storage, through: converts ? kind : undefined });
  }
  // The webhook of an operator that is being replaced may be gone, and its objects unreadable until then.
  const mayBeUnreadable = !isGenerated(live) && converterOf(live);
  return steps.filter(
    ({ before, after, through }) =>
      through ||
      !mayBeUnreadable ||
      !keepsEveryField(before.schema.openAPIV3Schema, after.schema.openAPIV3Schema),
  );
}

/** The version to read in: the stored one, if it is served. */
function mainVersionOf({ spec: { versions } }: ParsedCrd): CrdVersion | undefined {
  return versions.find(({ served, storage }) => served && storage) ?? versions.find(({ served }) => served);
}

async function checkObjects(
  cluster: LiveCluster,
  crd: ParsedCrd,
  { before, after, through }: Step,
): Promise<Finding[]> {
  // Its libraries are large, and few runs change a schema.
  const { describeViolation, harmTo } = await import("./schema/compare.ts");
  const api = apiOfVersion(crd, before);
  const violationsOf = (object: Stored): Violation[] => {
    if (!through) return harmTo(object, before.schema.openAPIV3Schema, after.schema.openAPIV3Schema);
    const converted = convert(through, object, through.apiVersion);
    return converted.metadata.annotations?.[CONVERSION_ERROR_ANNOTATION]
      ? [{ path: "", problem: `cannot be converted from ${before.name}, since up fails on it` }]
      : harmTo(asJson(converted), undefined, after.schema.openAPIV3Schema);
  };
  const harms = await cluster.collect(api, {}, (object) =>
    violationsOf(object).map((violation) => ({
      what: describeViolation(violation),
      unchecked: violation.unchecked ?? false,
      key: keyOf(object.metadata),
    })),
  );
  return [true, false].flatMap((certain) => {
    const keysByField = new Map<string, Set<string>>();
    for (const { what, key } of harms.flat().filter(({ unchecked }) => unchecked !== certain)) {
      keysByField.set(what, (keysByField.get(what) ?? new Set<string>()).add(key));
    }
    return [...keysByField].slice(0, MAX_FIELDS).map(([what, keys]) => {
      const text = `under the new CRD of ${api.kind}, ${what}`;
      return certain
        ? problem(
            `${text}: ${listOf([...keys])}`,
            `change those objects first, or keep the old schema; ${MANUAL}`,
          )
        : warning(
            `${text}, which only the API server can check: ${listOf([...keys])}`,
            `make sure that they do; ${MANUAL}`,
          );
    });
  });
}
