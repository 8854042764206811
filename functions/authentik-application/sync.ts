import { failed, type Outcome, ready } from "catnap";
import { obstacleToAdoption } from "./adoption.ts";
import type { Fields, RemoteApplication } from "./api/application.ts";
import { RefusedError } from "./api/errors.ts";
import { takenBackchannelProvider } from "./backchannel.ts";
import type { Context } from "./context.ts";
import { drift, ignoredFields, specNames, wantedFields } from "./fields.ts";
import {
  NOTHING_PENDING,
  nextCheck,
  recordAndSend,
  removeLeftovers,
  unansweredSlug,
  watch,
} from "./late-writes.ts";
import { locate } from "./locate.ts";
import { outcomeOfRefusal, providerInUse, slugConflict } from "./outcomes.ts";
import { owns } from "./ownership.ts";
import type { ApplicationObject, Status } from "./resource.ts";

const ATTEMPTS = 3;

/** Undefined means that Authentik changed between our read and our write. */
type Attempt = Promise<Outcome<Status> | undefined>;

/** Makes Authentik hold exactly one application for the object, as its spec says. */
export async function sync(object: ApplicationObject, context: Context): Promise<Outcome<Status>> {
  // Our own copy, so that later steps and attempts see what earlier ones put in the status.
  const current = { ...object };
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const outcome = await converge(current, context).catch((error) => explain(error, current, context));
    if (outcome) return outcome;
  }
  return failed("AuthentikUnavailable", `The slug "${object.spec.slug}" keeps changing hands in Authentik`);
}

async function converge(object: ApplicationObject, context: Context): Attempt {
  const { ours, occupant } = await locate(object, context.authentik);
  const { status = {} } = object;
  const watched = watch(status.abandonedSlugs ?? [], unansweredSlug(status, ours), context.pass.now());
  object.status = { ...status, abandonedSlugs: watched.length > 0 ? watched : undefined };
  if (ours) return repair(object, ours, context);
  return occupant ? adopt(object, occupant, context) : create(object, context);
}

async function explain(error: unknown, object: ApplicationObject, { authentik }: Context): Attempt {
  if (!(error instanceof RefusedError)) throw error;
  // Whoever took the slug since we looked may be an overlapping pass for this same object.
  if (error.fields.slug && (await authentik.get(object.spec.slug))) return undefined;
  return outcomeOfRefusal(error, object.spec, authentik);
}

async function create(object: ApplicationObject, context: Context): Attempt {
  const fields = wantedFields(object.spec, object.metadata.uid);
  const taken = await takenBackchannelProvider(fields, undefined, context);
  if (taken) return providerInUse(taken);
  const description = `create the application "${object.spec.slug}"`;
  const send = (): Promise<RemoteApplication> => context.authentik.create(fields);
  const created = await recordAndSend(object, { description, fields, send }, context);
  warnIfReplaced(object, created, context);
  return synced(object, created, fields, context);
}

async function adopt(object: ApplicationObject, live: RemoteApplication, context: Context): Attempt {
  const obstacle = await obstacleToAdoption(object, live, context.pass);
  if (obstacle) return slugConflict(live.slug, obstacle);
  return update(object, live, drift(wantedFields(object.spec, object.metadata.uid, live), live), context);
}

async function repair(object: ApplicationObject, live: RemoteApplication, context: Context): Attempt {
  const { spec, metadata, status } = object;
  warnIfReplaced(object, live, context);
  const changes = drift(wantedFields(spec, metadata.uid, live), live, status?.ignoredFields);
  if (Object.keys(changes).length === 0) return synced(object, live, {}, context);

  // A duplicate may hold the slug or a provider that the update needs, so it goes first.
  await removeLeftovers(object, status?.abandonedSlugs ?? [], live, context);
  const location = { pk: live.pk, slug: live.slug };
  object.status = { ...status, ...location };
  if (changes.slug && (await context.authentik.get(changes.slug))) {
    const advice = `this object's application is unchanged at "${live.slug}"`;
    return { ...slugConflict(changes.slug, advice), status: location };
  }
  return update(object, live, changes, context);
}

async function update(
  object: ApplicationObject,
  live: RemoteApplication,
  fields: Fields,
  context: Context,
): Attempt {
  const { pass, authentik } = context;
  const taken = await takenBackchannelProvider(fields, live, context);
  if (taken) return providerInUse(taken);
  const adopting = !owns(object, live);
  const names = specNames(fields).map((name) => (name === "slug" ? `slug (to "${fields.slug}")` : name));
  const what = `${names.join(", ")} of the application "${live.slug}"`;
  const description = adopting ? `adopt and set ${what}` : `set ${what}`;
  const send = (): Promise<RemoteApplication | undefined> => authentik.update(live, fields);
  const updated = await recordAndSend(object, { description, live, fields, send }, context);
  if (!updated) return undefined;
  pass.notify({ reason: adopting ? "Adopted" : "Updated", message: `Set ${what}` });
  return synced(object, updated, fields, context);
}

async function synced(
  object: ApplicationObject,
  live: RemoteApplication,
  sent: Fields,
  context: Context,
): Attempt {
  const wanted = wantedFields(object.spec, object.metadata.uid, live);
  const ignored = ignoredFields(wanted, live, sent, object.status?.ignoredFields);
  const names = Object.keys(ignored).join(", ");
  const watched = await removeLeftovers(object, object.status?.abandonedSlugs ?? [], live, context);
  return ready<Status>({
    reason: "Synced",
    message: names && `This version of Authentik did not take: ${names}`,
    wakeAfter: nextCheck(watched, context.pass.now()),
    status: {
      pk: live.pk,
      slug: live.slug,
      ...NOTHING_PENDING,
      abandonedSlugs: watched.length > 0 ? watched : undefined,
      ignoredFields: names ? ignored : undefined,
    },
  });
}

/** Compares keys, so that the warning is not lost if the process died just after the creation. */
function warnIfReplaced({ status }: ApplicationObject, live: RemoteApplication, { pass }: Context): void {
  if (!status?.pk || status.pk === live.pk) return;
  pass.notify({
    type: "Warning",
    reason: "Recreated",
    message: `Application ${status.pk} was lost, so "${live.slug}" was created anew. It has no policy bindings, and by default that leaves it open to every user`,
  });
}
