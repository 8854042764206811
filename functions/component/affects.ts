import { isTrue, type ObjectRef, type Unchecked } from "catnap";
import { STACK_WIDE } from "./dependencies/roles.ts";
import type { Component, ComponentSpec } from "./kinds/component.ts";
import { configMapName } from "./names.ts";

type Reached = Record<string, Record<string, number>>;

/** The kinds that can name a Secret in `auth`. A Component's status does not say which Secret. */
const WITH_AUTH = ["ExternalModel", "ManagedModel", "ExternalTool", "ManagedTool", "ExternalKnowledgeBase"];

/**
 * Whether a change to an input can concern a Component. Its status lists all that it reaches only if its
 * last pass succeeded for its current spec. Otherwise the spec alone must rule the change out.
 */
export function affects(
  { kind, name }: ObjectRef,
  { metadata, spec, status }: Unchecked<Component>,
  changed?: Unchecked<Component>,
): boolean {
  const settled =
    isTrue(status?.conditions, "Reconciled") && status?.observedGeneration === metadata.generation;
  if (!spec) return true;
  if (!settled) return mayReach({ kind, name }, metadata.name, spec);
  const reached = status?.dependencies ?? {};
  switch (kind) {
    case "Secret":
      return mayUseSecret(name, metadata.name, spec, reached);
    case "ConfigMap":
      return "Skill" in reached;
    case "Stack":
      return name === spec.stackRef?.name;
    default:
      return Object.hasOwn(reached[kind] ?? {}, name) || servesStackOf(spec, changed?.spec);
  }
}

/** Whether a Component with this spec could read the object, directly or through its dependencies. */
function mayReach(
  { kind, name }: Pick<ObjectRef, "kind" | "name">,
  self: string,
  spec: ComponentSpec,
): boolean {
  const { dependencies = [], stackRef } = spec;
  if (kind === "ConfigMap")
    return (
      name === configMapName({ name: self }) ||
      dependencies.some((ref) => ["Skill", "Agent"].includes(ref.kind))
    );
  if (dependencies.length > 0 || stackRef?.name) return true;
  return kind === "Secret" && mayUseSecret(name, self, spec, {});
}

function servesStackOf(member: ComponentSpec, other: ComponentSpec | undefined): boolean {
  const stack = member.stackRef?.name;
  return Boolean(stack) && other?.stackRef?.name === stack && STACK_WIDE.includes(other?.category ?? "");
}

function mayUseSecret(secret: string, self: string, spec: ComponentSpec, reached: Reached): boolean {
  const named = [
    ...(spec.template?.spec?.runtime?.env ?? []).map(({ valueFrom }) => valueFrom),
    spec.model?.huggingFace?.auth,
  ];
  const generators = [self, ...Object.keys(reached.Component ?? {})];
  return (
    named.some((auth) => auth?.secretKeyRef.name === secret) ||
    (secret.endsWith("-auth") && generators.some((name) => secret.startsWith(`${name}-`))) ||
    WITH_AUTH.some((kind) => kind in reached)
  );
}
