import type { Live, ManagedFields, Manifest, Stored } from "../../kube/index.ts";
import { isRecord, sameJson, valueAt } from "../../kube/index.ts";

/**
 * A tree in the `fieldsV1` format. `f:NAME` is a field, `k:{…}` a list item with those keys, `v:…` an
 * item of a set, and `.` the node itself. An empty node is a leaf, and covers all that is below it.
 */
export type FieldSet = Record<string, unknown>;

export function branch(set: FieldSet | undefined, step: string): FieldSet | undefined {
  const node = set?.[step];
  return isRecord(node) ? node : undefined;
}

export function isLeaf(set: FieldSet): boolean {
  return Object.keys(set).every((step) => step === ".");
}

/** Whether a step names this list item. A key that the item leaves to its default counts as equal. */
export function namesItem(step: string, item: unknown): boolean {
  if (step.startsWith("v:")) return sameJson(JSON.parse(step.slice(2)), item);
  if (!step.startsWith("k:") || !isRecord(item)) return false;
  return Object.entries(JSON.parse(step.slice(2))).every(
    ([key, value]) => item[key] === undefined || item[key] === value,
  );
}

export function union(a: FieldSet, b: FieldSet): FieldSet {
  const merged = { ...a };
  for (const step of Object.keys(b)) merged[step] = union(branch(a, step) ?? {}, branch(b, step) ?? {});
  return merged;
}

export function isOurApply(entry: ManagedFields, fieldManager: string): boolean {
  return entry.manager === fieldManager && entry.operation === "Apply" && !entry.subresource;
}

/** What we last applied to an object; undefined if we never have. */
export function ourApply({ metadata }: Live, fieldManager: string): ManagedFields | undefined {
  return metadata.managedFields?.find((entry) => isOurApply(entry, fieldManager));
}

/** One field or list item of a child: its desired value, its live value, and each manager's set from there down. */
export interface Field {
  /** Such as `.spec.ports[port:80,protocol:TCP].name`. */
  path: string;
  desired: unknown;
  live: unknown;
  ours: FieldSet | undefined;
  others: { entry: ManagedFields; fields: FieldSet }[];
}

/** The whole child as a field. */
export function rootOf(desired: Manifest, live: Stored, fieldManager: string): Field {
  const others = (live.metadata.managedFields ?? [])
    .filter((entry) => !isOurApply(entry, fieldManager))
    .map((entry) => ({ entry, fields: entry.fieldsV1 ?? {} }));
  const ours = ourApply(live, fieldManager)?.fieldsV1;
  return { path: "", desired: { ...desired, apiVersion: live.apiVersion }, live, ours, others };
}

export function memberOf(map: Field, key: string): Field {
  return descend(map, `f:${key}`, `.${key}`, valueAt(map.desired, key), valueAt(map.live, key));
}

export function itemOf(list: Field, step: string, desired: unknown, live: unknown): Field {
  return descend(list, step, `[${step.slice(2).replace(/["{}]/g, "")}]`, desired, live);
}

/** What any manager owns directly below a field. There is nothing below an atomic map or list. */
export function stepsBelow({ ours = {}, others }: Field): string[] {
  return [ours, ...others.map(({ fields }) => fields)].flatMap(Object.keys).filter((step) => step !== ".");
}

/** Whether the set has the field itself, and not merely something inside it. */
export function owns(set: FieldSet | undefined): boolean {
  return set !== undefined && ("." in set || isLeaf(set));
}

function descend(field: Field, step: string, label: string, desired: unknown, live: unknown): Field {
  const others: Field["others"] = [];
  for (const { entry, fields } of field.others) {
    const below = branch(fields, step);
    if (below) others.push({ entry, fields: below });
  }
  return { path: field.path + label, desired, live, ours: branch(field.ours, step), others };
}
