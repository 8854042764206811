import { type CatnapFunction, PART_OF } from "../api/index.ts";
import { describeRef, identityOf, type Manifest, refOf } from "../kube/index.ts";
import { frontFor, webhookRolesFor } from "./front.ts";
import { hostsOf } from "./host.ts";
import { deletionPolicyFor } from "./namespace-deletion.ts";
import { type ManifestOptions, OptionError, planOf } from "./options.ts";
import { rbacFor } from "./rbac.ts";
import { checkSettings } from "./settings.ts";
import { sourcesFor } from "./sources.ts";
import { leasesFor, watcherFor, watcherSendsEvents } from "./watcher.ts";
import { configurationsFor, crdsToInstall, needsFront } from "./webhooks.ts";
import { workloadFor } from "./workload.ts";

/**
 * Every object of an installation, in the order to apply them: CRDs, the Namespace, the watcher or the
 * front, then for each host its admission policy, accounts, roles, service, sources and Leases, and last
 * the webhook configurations.
 *
 * A host is named after its function, or `catnap` in `compact` wiring. Its pods run as the
 * ServiceAccount of that name, and its source as `NAME-source`.
 *
 * Throws `OptionError` for a bad option and `DeclarationError` for a bad declaration.
 */
export function manifestsFor(
  functions: readonly CatnapFunction[],
  options: ManifestOptions = {},
): Manifest[] {
  const plan = planOf(options);
  const hosts = hostsOf(functions, plan);
  checkSettings(functions, plan);
  const loneWatcher = watcherSendsEvents(plan) && hosts.length > 0 ? watcherFor(plan) : [];
  const objects: Manifest[] = [
    ...(plan.crds ? crdsToInstall(functions, plan.namespace) : []),
    { apiVersion: "v1", kind: "Namespace", metadata: { name: plan.namespace, labels: PART_OF } },
    ...(needsFront(functions) ? frontFor(plan) : loneWatcher),
    ...hosts.flatMap((host) => {
      const workload = workloadFor(host, plan);
      const sources = plan.source === "knative" ? sourcesFor(host, plan) : [];
      return [
        ...deletionPolicyFor(host, plan),
        ...rbacFor(host, plan),
        ...webhookRolesFor(host, plan),
        ...workload,
        ...sources,
        ...leasesFor(host, plan, workload),
      ];
    }),
    ...hosts.flatMap((host) => configurationsFor(host, plan)),
  ];
  const seen = new Set<string>();
  for (const ref of objects.map(refOf)) {
    if (seen.has(identityOf(ref))) {
      throw new OptionError(`two functions would share ${describeRef(ref)}; rename one of them`);
    }
    seen.add(identityOf(ref));
  }
  // A copy without undefined members or shared parts, which YAML would print as aliases.
  return JSON.parse(JSON.stringify(objects));
}
