import type { CatnapFunction } from "../../shared/api/index.ts";
import { crdNameOf, isOfKind, Lease, readConfig, Secret } from "../../shared/api/index.ts";
import { identityOf, type KubeObject, refOf, type Stored, valueAt } from "../../shared/kube/index.ts";
import {
  frontRules,
  functionRules,
  HOST_LABEL,
  hostsOf,
  type ManifestOptions,
  manifestsFor,
  needsFront,
  type Plan,
  planOf,
  sourceRules,
  watcherRules,
  watchingAccountOf,
  webhookRules,
} from "../../shared/manifests/index.ts";
import { resyncOf } from "../../shared/triggers/watcher/index.ts";
import { FRONT_NAME, SUBSCRIPTION_SUFFIX, WATCHER_NAME, type Webhooks } from "../../shared/watcher/index.ts";
import { checkAlarm } from "./checks/alarm.ts";
import { APPLY_AGAIN, type Finding, ok, problem, unlessForbidden, warning } from "./checks/finding.ts";
import { checkNamespaces, isClosed, namespaceStates } from "./checks/namespaces.ts";
import { checkRights } from "./checks/permissions.ts";
import { checkPlatform, checkRequiredApis } from "./checks/platform.ts";
import { checkSettings } from "./checks/settings.ts";
import { checkSender, checkSubscription, checkWatches } from "./checks/sources.ts";
import { checkVersions } from "./checks/versions.ts";
import { checkWebhooks } from "./checks/webhooks.ts";
import { differencesOf } from "./differences.ts";
import {
  type DeployedHost,
  hostNameOf,
  hostsAmong,
  installedObjects,
  installedPlan,
  isDeployment,
  subscriptionIn,
} from "./installed.ts";
import { ApiServerSource, PingSource } from "./kinds.ts";
import { reportsReadiness, whyNotReady } from "./readiness.ts";
import { kindOfGenerated, nameOf, type Target } from "./target.ts";

export interface DiagnoseOptions {
  /** The functions whose declarations are loaded. The rights and watches of any other are not checked. */
  known: readonly CatnapFunction[];
  /** The functions that should be installed. Without any, whatever is installed is checked. */
  expected: readonly CatnapFunction[];
  options: ManifestOptions;
}

/** Checks an installation against the options that it runs with. It stores nothing, and wakes only functions with webhooks. */
export async function diagnose(
  target: Target,
  { known, expected, options }: DiagnoseOptions,
): Promise<Finding[]> {
  const serves = await target.servedFor(known);
  const asked = planOf({ ...options, serves });
  const objects = await installedObjects(target, asked.namespace);
  const runs = (host: DeployedHost, fn: CatnapFunction): boolean => host.functions.includes(fn.name);
  const hosts = hostsAmong(objects).filter(
    (host) => expected.length === 0 || expected.some((fn) => runs(host, fn)),
  );
  const absent = expected.filter((fn) => !hosts.some((host) => runs(host, fn)));

  const findings: Finding[] = [];
  if (hosts.length === 0) {
    findings.push(
      ...(await checkPlatform(target, asked)),
      ...checkNamespaces(await namespaceStates(target, asked)),
    );
  }
  for (const host of hosts) {
    const plan = { ...installedPlan(host), serves };
    findings.push(
      ...(await checkPlatform(target, plan)),
      ...differencesOf(host, options)
        .filter((difference) => difference.asked)
        .map(({ installed }) =>
          warning(`${host.name} runs with ${installed}, not as given here`, APPLY_AGAIN),
        ),
      ...(await checkHost(
        target,
        host,
        plan,
        known.filter((fn) => runs(host, fn)),
        objects,
      )),
    );
  }
  const crds = [
    ...[...expected, ...known.filter((fn) => hosts.some((host) => runs(host, fn)))]
      .filter(({ resource }) => resource.crd)
      .map(({ resource }) => crdNameOf(resource)),
    ...hosts.flatMap((host) => webhooksOf(host, objects)).flatMap(({ webhooks }) => webhooks.crd ?? []),
  ];
  for (const name of new Set(crds))
    findings.push(...(await unlessForbidden(`the versions of ${name}`, checkVersions(target, name))));
  const install = `run "catnap install", or give its namespace with --namespace`;
  for (const fn of absent)
    findings.push(problem(`${fn.name} is not installed in ${asked.namespace}`, install));
  if (hosts.length + absent.length === 0)
    findings.push(problem(`nothing is installed in ${asked.namespace}`, install));
  return [...new Map(findings.map((finding) => [finding.text, finding])).values()];
}

async function checkHost(
  target: Target,
  host: DeployedHost,
  plan: Plan,
  functions: readonly CatnapFunction[],
  installed: readonly Stored[],
): Promise<Finding[]> {
  const identity = (object: KubeObject): string => identityOf(refOf(object));
  const fronted = webhooksOf(host, installed);
  const hasFront = fronted.length > 0 || needsFront(functions);
  const hasWatcher = hasFront || (plan.source === "watcher" && plan.scaler !== "none");
  // The front's pods also do the watcher's work, so with a front the watcher has no Deployment.
  const frontWatches = hasWatcher && installed.some((object) => isDeployment(object, FRONT_NAME));
  const names = [host.name, ...(hasWatcher ? [WATCHER_NAME] : []), ...(frontWatches ? [FRONT_NAME] : [])];
  const objects = installed.filter((object) => names.includes(hostNameOf(object)));
  const wanted = manifestsFor(functions, { ...plan, crds: false }).filter(
    (object) =>
      hostNameOf(object) &&
      !isOfKind(Secret, object) &&
      !(frontWatches && isDeployment(object, WATCHER_NAME)),
  );
  const undeclared = host.functions.filter((name) => !functions.some((fn) => fn.name === name));
  const logs = `kubectl logs -n ${host.namespace} -l ${HOST_LABEL}=${host.name} -c function`;
  const namespaces = await namespaceStates(target, plan);
  const findings = [
    ...checkNamespaces(namespaces),
    ...undeclared.map((name) =>
      warning(`the rights and watches of ${name} were not checked`, "give the path of that function"),
    ),
    ...functions.flatMap((fn) => checkRequiredApis(fn, plan)),
    ...(await unlessForbidden("the settings", checkSettings(target, host, functions))),
    // An administrator may have replaced our roles with their own, so the rights are checked below instead.
    ...wanted
      .filter((object) => !object.kind.includes("Role") && !objects.map(identity).includes(identity(object)))
      .map((object) => problem(`${nameOf(object)} does not exist`, APPLY_AGAIN)),
    ...objects.filter(reportsReadiness).map(checkReady),
  ];
  for (const source of objects.filter((object) => isOfKind(ApiServerSource, object))) {
    const generated = wanted.find((object) => identity(object) === identity(source));
    // The expected watches depend on all of the host's functions, so they are compared only if all are known.
    findings.push(
      ...(await checkWatches(target, source, undeclared.length > 0 ? undefined : generated)),
      ...checkSender(source, host),
    );
  }
  for (const declared of hostsOf(functions, plan)) {
    const asFront = hasFront ? [...frontRules(plan), ...webhookRules(declared, plan)] : [];
    const accounts = [
      [declared.name, functionRules(declared, plan)],
      [watchingAccountOf(declared, plan), sourceRules(declared, plan)],
      ...(hasWatcher ? [[WATCHER_NAME, [...watcherRules(plan), ...asFront]] as const] : []),
    ] as const;
    for (const [name, rules] of accounts) {
      const needed = rules.filter(({ namespace }) => !isClosed(namespaces, namespace));
      const check = checkRights(target, needed, {
        account: { name, namespace: host.namespace },
        fix: APPLY_AGAIN,
      });
      findings.push(...(await unlessForbidden("permissions", check)));
    }
  }
  for (const lease of objects.filter(({ metadata }) => metadata.name.endsWith(SUBSCRIPTION_SUFFIX))) {
    findings.push(
      ...checkSubscription(
        lease,
        wanted.find((object) => identity(object) === identity(lease)),
      ),
    );
  }
  for (const { name, webhooks } of fronted)
    findings.push(...(await checkWebhooks(target, name, webhooks, plan)));
  const { watchNamespaces, inputs, watchSecrets } = plan;
  const config = {
    ...readConfig({ CATNAP_RESYNC: plan.resync }),
    watchNamespaces: watchNamespaces?.slice(),
    inputs,
    watchSecrets,
  };
  for (const name of host.functions) {
    const alarm = objects.find(
      (object) => object.metadata.name === name && [PingSource, Lease].some((kind) => isOfKind(kind, object)),
    );
    const fn = functions.find((each) => each.name === name);
    if (!alarm || (!fn && plan.resync === undefined)) continue;
    const resync = fn && plan.source === "watcher" ? resyncOf(fn, config) : config.resync;
    if (plan.source === "knative") findings.push(...checkSender(alarm, host));
    findings.push(...checkAlarm(alarm, { resync, now: Date.now() / 1000, logs }));
  }
  return findings;
}

/** The host's functions that have webhooks, as their subscriptions say. */
function webhooksOf(
  host: DeployedHost,
  installed: readonly Stored[],
): { name: string; webhooks: Webhooks }[] {
  return host.functions.flatMap((name) => {
    const lease = installed.find(({ metadata }) => metadata.name === name + SUBSCRIPTION_SUFFIX);
    const webhooks = lease && subscriptionIn(lease)?.webhooks;
    return webhooks ? { name, webhooks } : [];
  });
}

function checkReady(object: Stored): Finding {
  // Only a function's Deployment may have no replica.
  if ([WATCHER_NAME, FRONT_NAME].includes(object.metadata.name) && valueAt(object, "spec", "replicas") === 0)
    return problem(`${nameOf(object)} is scaled to zero`, APPLY_AGAIN);
  const why = whyNotReady(object);
  if (!why) return ok(`${nameOf(object)} is ready`);
  const { plural, group } = kindOfGenerated(object);
  const { name, namespace } = object.metadata;
  return problem(
    `${nameOf(object)} is not ready: ${why}`,
    `see that the controller of ${group} runs, and read the Events of: kubectl describe -n ${namespace} ${plural}.${group} ${name}`,
  );
}
