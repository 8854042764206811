import {
  type Failure,
  ignored,
  invalid,
  type Live,
  type Outcome,
  type Pass,
  ready,
  type Unchecked,
  waiting,
} from "catnap";
import { mayUse, resolveBackends } from "./backends.ts";
import { type Exposure, expose } from "./expose.ts";
import { keyOf, namespaceOf, type RouteStatus, type TCPRoute, unsupportedFields } from "./gateway-api.ts";
import { NETBIRD_APIS, NetworkResource } from "./netbird.ts";
import { allowsNetwork, type Parent, resolveParents } from "./parents.ts";
import { findClaimed, hasFinalizer, release, releaseAll } from "./release.ts";
import type { Settings } from "./settings.ts";
import { entryFor, FAILED, isOurs, mergeEntries, summarise } from "./status.ts";

type RoutePass = Pass<Settings, RouteStatus>;

export async function reconcile(route: Live<TCPRoute>, pass: RoutePass): Promise<Outcome<RouteStatus>> {
  const { ours: parents, gatewayMissing } = await resolveParents(route, pass);
  // Under Knative a change to a Gateway sends no event, so a route that waits for one is retried.
  const retry = gatewayMissing || parents.some(({ state }) => state !== "accepted");
  const previous = route.status?.parents ?? [];
  if (parents.length === 0) {
    if (wasOurs(route)) await releaseAll(route, pass);
    if (!previous.some(isOurs)) return ignored({ retry });
    const status = { parents: mergeEntries(previous, [], pass.stamp) };
    return ready({ reason: "Detached", message: "No parent is a NetBird Gateway", status, retry });
  }
  const unsupported = unsupportedFields(
    route,
    parents.map(({ ref }) => ref),
  );
  if (unsupported.length > 0) return refuse(route, parents, unsupported, pass);

  const [{ services, problems }, claimed] = await Promise.all([
    resolveBackends(route, pass),
    findClaimed(route, pass, { labelledOnly: summarise(route)?.ready }),
  ]);
  const apis = NETBIRD_APIS.filter((api) => parents.some((parent) => "api" in parent && parent.api === api));
  // Releases come first: a write that is refused must not prolong an exposure, and NetBird wants names unique.
  for (const { api, resource } of claimed) {
    const wanted = apis.includes(api) && services.some((service) => keyOf(service) === keyOf(resource));
    if (!wanted) await release(resource, [route.metadata.uid], pass);
  }
  const exposures: Exposure[] = [];
  for (const api of apis) {
    const using = parents.filter((parent) => "api" in parent && parent.api === api);
    for (const service of services) {
      exposures.push(
        await expose({ api, route, service, dnsSuffix: pass.settings.NETBIRD_CLUSTER_DNS }, using, pass),
      );
    }
  }

  const entries = parents.map((parent) => entryFor(parent, problems, exposures));
  const details = {
    status: { parents: mergeEntries(previous, entries, pass.stamp) },
    // NetworkResources are watched only if the cluster was known to serve them at installation.
    retry:
      retry ||
      exposures.some(({ api, problem }) => api.resource === NetworkResource && problem?.reason === "Pending"),
  };
  const unmet = entries.flatMap(({ conditions }) => conditions).find(({ status }) => status !== true);
  if (!unmet) return ready({ reason: "Exposed", message: "Every backend is exposed", ...details });
  return (unmet.reason === "Pending" ? waiting : invalid)(unmet.reason, unmet.message ?? "", details);
}

/**
 * Refuses a route that has fields which we would ignore. Its resources stay as they are, except where a Gateway or a
 * grant no longer allows them: a route's owner must not be able to keep access by making the route invalid.
 */
async function refuse(
  route: Live<TCPRoute>,
  parents: readonly Parent[],
  fields: readonly string[],
  pass: RoutePass,
): Promise<Outcome<RouteStatus>> {
  for (const { api, resource } of await findClaimed(route, pass)) {
    const allowed =
      parents.some((parent) => allowsNetwork(parent, api, api.networkIn(resource))) &&
      (await mayUse(route, { name: resource.metadata.name, namespace: namespaceOf(resource) }, pass));
    if (!allowed) await release(resource, [route.metadata.uid], pass);
  }
  const { problems } = await resolveBackends(route, pass);
  const message = `${fields.join(", ")}: not supported with a NetBird Gateway`;
  const entries = parents.map(({ ref }) =>
    entryFor({ ref, state: "refused", reason: "UnsupportedValue", message }, problems, []),
  );
  const status = { parents: mergeEntries(route.status?.parents ?? [], entries, pass.stamp) };
  return invalid("InvalidSpec", message, { status });
}

/** Needs no Gateway, router or Service: the claims are all that there is to undo. */
export async function finalize(route: Unchecked<TCPRoute>, pass: RoutePass): Promise<Outcome<RouteStatus>> {
  await releaseAll(route, pass);
  return ready();
}

/** Shows a refused write in the entry of each accepted parent, since a route has no condition of its own. */
export async function onFailure(
  { outcome }: Failure,
  route: Unchecked<TCPRoute>,
  pass: RoutePass,
): Promise<Outcome<RouteStatus>> {
  const { spec, status } = route;
  const parents = spec ? (await resolveParents({ ...route, spec }, pass)).ours : [];
  if (!spec || parents.length === 0) return wasOurs(route) ? outcome : ignored({ retry: true });
  const { problems } = await resolveBackends({ ...route, spec }, pass);
  const problem = { reason: FAILED, message: outcome.message };
  const exposures = NETBIRD_APIS.map((api) => ({ api, subject: "", problem }));
  const entries = parents.map((parent) => entryFor(parent, problems, exposures));
  return { ...outcome, status: { parents: mergeEntries(status?.parents ?? [], entries, pass.stamp) } };
}

/** Whether the route may hold claims. */
function wasOurs(route: Unchecked<TCPRoute>): boolean {
  return hasFinalizer(route) || Boolean(route.status?.parents?.some(isOurs));
}
