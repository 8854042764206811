import type { Manifest } from "../kube/index.ts";
import { WATCHER_NAME } from "../watcher/index.ts";
import { type Host, labelsOf, metadataOf } from "./host.ts";
import type { Plan } from "./options.ts";
import { functionRules, type PolicyRule, sourceRules } from "./policy-rules.ts";

const RBAC = "rbac.authorization.k8s.io";
const VERB_ORDER = ["get", "list", "watch", "create", "update", "patch", "delete"];

/** On a role: why it has each rule that does not follow from the declared kinds. */
const REASONS_ANNOTATION = "catnap.dev/reasons";

/** A host's accounts, with their roles and bindings. The right to watch is its source's, the watcher's or its own. */
export function rbacFor(host: Host, plan: Plan): Manifest[] {
  const watching = watchingAccountOf(host, plan);
  return [
    accountFor(host.name, host, plan),
    ...rolesFor(withoutCovered(functionRules(host, plan)), host.name, host.name, host, plan),
    ...(watching === host.sourceAccount ? [accountFor(watching, host, plan)] : []),
    ...rolesFor(sourceRules(host, plan), host.sourceAccount, watching, host, plan),
  ];
}

/** The ServiceAccount that watches for a host. */
export function watchingAccountOf(host: Host, { source, scaler }: Plan): string {
  if (source === "knative") return host.sourceAccount;
  return scaler === "none" ? host.name : WATCHER_NAME;
}

export function accountFor(name: string, host: Host, plan: Plan): Manifest {
  return { apiVersion: "v1", kind: "ServiceAccount", metadata: metadataOf(host, plan, name) };
}

/** A role with these rules in each of their namespaces, bound to the account. */
export function rolesFor(
  rules: PolicyRule[],
  role: string,
  account: string,
  host: Host,
  plan: Plan,
): Manifest[] {
  // The namespace is in the name so that two installations can share a cluster.
  const name = `catnap:${plan.namespace}:${role}`;
  const namespaces = [...new Set(rules.map(({ namespace = "" }) => namespace))].sort();
  return namespaces.flatMap((namespace): Manifest[] => {
    const here = rules.filter((rule) => (rule.namespace ?? "") === namespace);
    const kind = namespace ? "Role" : "ClusterRole";
    const metadata = { name, namespace: namespace || undefined, labels: labelsOf(host, plan) };
    const reasons = reasonsOf(here);
    const annotations = reasons ? { [REASONS_ANNOTATION]: reasons } : undefined;
    return [
      { apiVersion: `${RBAC}/v1`, kind, metadata: { ...metadata, annotations }, rules: mergeRules(here) },
      {
        apiVersion: `${RBAC}/v1`,
        kind: `${kind}Binding`,
        metadata,
        roleRef: { apiGroup: RBAC, kind, name },
        subjects: [{ kind: "ServiceAccount", name: account, namespace: plan.namespace }],
      },
    ];
  });
}

/** Drops each verb that a wider rule grants already, and rules with an empty list of names, which RBAC reads as all. */
function withoutCovered(rules: PolicyRule[]): PolicyRule[] {
  const isWider = (wide: PolicyRule, narrow: PolicyRule): boolean =>
    wide.group === narrow.group &&
    wide.resource === narrow.resource &&
    wide.names === undefined &&
    (wide.namespace === narrow.namespace ? narrow.names !== undefined : wide.namespace === undefined);
  return rules
    .map((rule) => {
      const covered = rules.filter((other) => isWider(other, rule)).flatMap(({ verbs }) => verbs);
      return { ...rule, verbs: rule.verbs.filter((verb) => !covered.includes(verb)) };
    })
    .filter(({ verbs, names }) => verbs.length > 0 && names?.length !== 0);
}

/** A role's `rules`: one for all the resources of a group that have the same verbs and names. */
function mergeRules(rules: PolicyRule[]): object[] {
  const targetOf = ({ group, resource, names }: PolicyRule): string => `${group} ${resource} ${names ?? ""}`;
  const byKey = new Map<string, { resources: string[] }>();
  for (const rule of rules.toSorted((a, b) => (targetOf(a) < targetOf(b) ? -1 : 1))) {
    const all = rules.filter((other) => targetOf(other) === targetOf(rule)).flatMap(({ verbs }) => verbs);
    const verbs = [...new Set([...VERB_ORDER.filter((verb) => all.includes(verb)), ...all.sort()])];
    const key = `${rule.group} ${rule.names ?? ""} ${verbs}`;
    const resources = [...new Set([...(byKey.get(key)?.resources ?? []), rule.resource])];
    const entry = { apiGroups: [rule.group], resources, resourceNames: rule.names, verbs };
    byKey.set(key, entry);
  }
  return [...byKey.values()];
}

function reasonsOf(rules: PolicyRule[]): string {
  const lines = rules.flatMap(({ verbs, resource, names, reason }) =>
    reason ? `${verbs.join(", ")} ${resource}${names ? ` (${names.join(", ")})` : ""}: ${reason}\n` : [],
  );
  return [...new Set(lines)].join("");
}
