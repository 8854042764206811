import { type Access, isDnsLabel, type Live, type Unchecked } from "catnap";
import { belongsToRoutes, claimantsOf, claimLabel, labelledClaims, releasePatch } from "./claims.ts";
import { backendRefsOf, keyOf, namespaceOf, TCPRoute } from "./gateway-api.ts";
import { FINALIZER, NETBIRD_APIS, type NetBirdApi, OPERATOR_FINALIZER, type Resource } from "./netbird.ts";
import { EXPOSED, FAILED, ourConditions } from "./status.ts";

/** A resource on which a route has a claim. */
export interface Claimed {
  api: NetBirdApi;
  resource: Live<Resource>;
}

/** Takes these routes' claims off a resource, and deletes it if they were the last. */
export async function release(
  resource: Live<Resource>,
  uids: readonly string[],
  access: Access,
): Promise<void> {
  if (resource.metadata.deletionTimestamp) return;
  if (belongsToRoutes(resource) && claimantsOf(resource).every((uid) => uids.includes(uid))) {
    await access.remove(resource);
  } else {
    await access.update(resource, releasePatch(resource, uids));
  }
}

/**
 * Finds a route's claims by their labels and owner references, because the spec may no longer name them. Only NetBird's
 * operator makes claims without a label, in the route's namespace. `labelledOnly` saves the reads for those.
 */
export async function findClaimed(
  route: Unchecked<TCPRoute>,
  access: Access,
  { labelledOnly = false } = {},
): Promise<Claimed[]> {
  const { uid } = route.metadata;
  const namespace = namespaceOf(route);
  const inEachApi = async (
    find: (api: NetBirdApi) => Promise<(Live<Resource> | undefined)[]>,
  ): Promise<Claimed[]> => {
    const found = await Promise.all(
      NETBIRD_APIS.map(async (api) =>
        (await find(api)).flatMap((resource) => (resource ? { api, resource } : [])),
      ),
    );
    return found.flat().filter(({ resource }) => claimantsOf(resource).includes(uid));
  };
  const labelled = await inEachApi((api) =>
    listOwned(api, { namespace: "*", labels: { [claimLabel(uid)]: true } }, access),
  );
  if (labelledOnly) return labelled;

  const names = backendRefsOf(route).flatMap((ref) => (ref.namespace === namespace ? ref.name : []));
  const others = await inEachApi(async (api) => {
    if (mayHaveUnnamedClaims(route, labelled.length > 0)) return listOwned(api, { namespace }, access);
    if (!(await access.serves(api.resource))) return [];
    return (await Promise.all(names.map((name) => access.get(api.resource, name)))).filter(
      (resource) => resource?.metadata.ownerReferences?.length,
    );
  });
  const identityOf = ({ api, resource }: Claimed): string => `${api.resource.kind} ${keyOf(resource)}`;
  return [...new Map([...labelled, ...others].map((claimed) => [identityOf(claimed), claimed])).values()];
}

/** Whether a route has our finalizer or that of NetBird's operator. Each adds its own before its first claim. */
export function hasFinalizer({ metadata }: Live): boolean {
  return metadata.finalizers?.some((name) => name === FINALIZER || name === OPERATOR_FINALIZER) ?? false;
}

/** Whether a route may hold a claim that has no label and that its spec does not name. Only a list of the namespace finds one. */
function mayHaveUnnamedClaims(route: Unchecked<TCPRoute>, hasLabelled: boolean): boolean {
  const { generation = 1 } = route.metadata;
  const conditions = ourConditions(route);
  // A pass releases unwanted claims before it labels or exposes anything, so either shows that one got that far.
  const released =
    (hasLabelled || conditions.some(({ type }) => type === EXPOSED)) &&
    conditions.length > 0 &&
    conditions.every(({ reason }) => reason !== FAILED);
  // The status must be for this spec, or for the one before if that was fully exposed: then every claim has a label.
  const current = conditions.every(
    ({ observedGeneration, status }) =>
      observedGeneration === generation || (observedGeneration === generation - 1 && status === "True"),
  );
  return hasFinalizer(route) && !(released && current);
}

/** Releases all of a route's claims. */
export async function releaseAll(route: Unchecked<TCPRoute>, access: Access): Promise<void> {
  for (const { resource } of await findClaimed(route, access))
    await release(resource, [route.metadata.uid], access);
}

/** Releases the claims of routes that went without being finalized, as when someone removes the finalizer. */
export async function releaseAbandoned(access: Access): Promise<void> {
  const resources = (
    await Promise.all(NETBIRD_APIS.map((api) => listOwned(api, { namespace: "*" }, access)))
  ).flat();
  // Another installation may serve the other namespaces, and their routes cannot be read.
  const claimsOn = (resource: Resource) =>
    labelledClaims(resource).filter(({ namespace }) => isDnsLabel(namespace) && access.watches(namespace));
  // Routes are read after the claims, so the route behind any claim seen here is listed unless it is gone.
  const existing = new Set<string>();
  for (const namespace of new Set(resources.flatMap(claimsOn).map((claim) => claim.namespace))) {
    for (const route of await access.list(TCPRoute, { namespace })) existing.add(route.metadata.uid);
  }
  // A write that one namespace refuses must not keep the resources of the others.
  const errors: unknown[] = [];
  for (const resource of resources) {
    const gone = claimsOn(resource).flatMap(({ uid }) => (existing.has(uid) ? [] : uid));
    if (gone.length > 0) await release(resource, gone, access).catch((error) => errors.push(error));
  }
  if (errors.length > 0) throw errors[0];
}

/** Leaves out resources without an owner. Ours have one, so the claim label on such a resource came with a copy. */
async function listOwned(
  { resource }: NetBirdApi,
  query: Parameters<Access["list"]>[1],
  access: Access,
): Promise<Live<Resource>[]> {
  const all = (await access.serves(resource)) ? await access.list(resource, query) : [];
  return all.filter(({ metadata }) => metadata.ownerReferences?.length);
}
