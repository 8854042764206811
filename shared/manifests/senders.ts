import { hash } from "node:crypto";
import { WATCHER_NAME } from "../watcher/index.ts";
import type { Host } from "./host.ts";
import type { Plan } from "./options.ts";
import { needsFront } from "./webhooks.ts";

/** The audience of the tokens that a host accepts, in the form that Eventing uses for its own sinks; none if it checks no sender. */
export function audienceOf(host: Host, plan: Plan): string | undefined {
  return plan.verifySenders ? `catnap.dev/host/${plan.namespace}/${host.name}` : undefined;
}

/** The subjects that Knative gives to a host's sources when `authentication-oidc` is on, and the watcher's if that calls it. */
export function sendersOf(host: Host, plan: Plan): string[] {
  if (plan.source === "watcher") return [`system:serviceaccount:${plan.namespace}:${WATCHER_NAME}`];
  return [
    senderAccount("ApiServerSource", host.name),
    ...host.functions.map(({ name }) => senderAccount("PingSource", name)),
    ...(needsFront(host.functions) ? [WATCHER_NAME] : []),
  ].map((account) => `system:serviceaccount:${plan.namespace}:${account}`);
}

function senderAccount(kind: string, source: string): string {
  return knativeChildName(source, `-oidc-sources.knative.dev-${kind}`).toLowerCase();
}

/** Knative's way of fitting a name into 63 characters, for a suffix longer than 31. */
function knativeChildName(parent: string, suffix: string): string {
  if (parent.length + suffix.length <= 63) return parent + suffix;
  const digest = hash("md5", parent + suffix, "hex");
  return `${parent.slice(0, 31)}${digest}${suffix}`.slice(0, 63).replace(/[^a-z0-9]+$/i, "");
}
