// Authentik can finish a write after we have stopped waiting for it: after a timeout, a proxy's error or a crash. A late
// creation leaves a second application. A late update undoes a newer one, or brings back a deleted application. So each
// write is recorded in the status before it is sent, and the slug of one that got no answer is checked again later.

import { sha256 } from "catnap";
import type { Fields, RemoteApplication } from "./api/application.ts";
import { AuthentikError } from "./api/errors.ts";
import type { Context } from "./context.ts";
import { digestOf } from "./fields.ts";
import { markOf } from "./ownership.ts";
import type { Identity, Status } from "./resource.ts";

export type Watched = NonNullable<Status["abandonedSlugs"]>;

/** How long a slug stays in the status. Sweeps check it after the timed checks have ended. */
const WATCH_SECONDS = 600;
/** The timed checks, in seconds after a write. A deletion waits for the last one. */
const CHECKS = [2, 5, 10, 20, 40, 60, 90, 120, 150, 180, 210, 240];
const MOST_WATCHED = 5;

/** The part of a status that says that no write is pending. */
export const NOTHING_PENDING = { pendingSlug: undefined, pendingWrite: undefined };

interface Write<T> {
  description: string;
  /** The application that is updated. A creation has none. */
  live?: RemoteApplication;
  fields: Fields;
  /** Gives nothing if the application is no longer there. */
  send(): Promise<T>;
}

/**
 * Sends a write, and keeps in the status whether it may still complete. The caller clears that after a success.
 * It also stores the `pk` and the slugs of `object.status`, since the pending slug that it replaces may be all that
 * leads to the application.
 */
export async function recordAndSend<T>(
  object: Identity,
  { description, live, fields, send }: Write<T>,
  { pass }: Context,
): Promise<T> {
  const before = digestOf(live);
  const request = sha256(JSON.stringify([before, fields])).slice(0, 12);
  const { pk, slug, abandonedSlugs } = object.status ?? {};
  const known = { pk, slug, abandonedSlugs, pendingSlug: fields.slug ?? live?.slug };
  const record = async (refused: boolean): Promise<void> => {
    const status = { ...known, pendingWrite: { before, ...(refused && { refused: request }) } };
    await pass.saveStatus({ status });
    object.status = { ...object.status, ...status };
  };

  // Every status write causes another pass, so repeating a refused request must leave the status as it is.
  await record(object.status?.pendingWrite?.refused === request);
  try {
    const result = await pass.effect(description, send);
    if (!result) await record(true);
    return result;
  } catch (error) {
    if (error instanceof AuthentikError) await record(!error.mayComplete);
    throw error;
  }
}

/** The pending slug, unless Authentik refused that write or `ours` shows that it is done. */
export function unansweredSlug(
  { pendingSlug, pendingWrite }: Status,
  ours: RemoteApplication | undefined,
): string | undefined {
  const done = ours?.slug === pendingSlug && digestOf(ours) !== pendingWrite?.before;
  return done || pendingWrite?.refused ? undefined : pendingSlug;
}

/** `watched` with this slug in it. A time less than a minute old is kept, so that retries do not rewrite the status. */
export function watch(watched: Watched, slug: string | undefined, now: string): Watched {
  if (!slug || watched.some((entry) => entry.slug === slug && secondsSince(entry.since, now) < 60)) {
    return watched;
  }
  return [...watched.filter((entry) => entry.slug !== slug), { slug, since: now }].slice(-MOST_WATCHED);
}

/** Deletes what late writes have left at the watched slugs, other than `kept`. Returns the slugs to go on watching. */
export async function removeLeftovers(
  { metadata }: Identity,
  watched: Watched,
  kept: RemoteApplication | undefined,
  { pass, authentik }: Context,
): Promise<Watched> {
  for (const { slug } of watched) {
    const found = slug === kept?.slug ? kept : await authentik.get(slug);
    if (found && found.pk !== kept?.pk && markOf(found) === metadata.uid) {
      await pass.effect(`delete the duplicate application "${slug}"`, () => authentik.delete(found));
    }
  }
  return watched.filter(({ since }) => secondsSince(since, pass.now()) < WATCH_SECONDS);
}

/** Seconds until the next timed check; undefined once the last has passed. */
export function nextCheck(watched: Watched, now: string): number | undefined {
  const delays = watched.flatMap(({ since }) => CHECKS.map((check) => check - secondsSince(since, now)));
  return delays.filter((delay) => delay > 0).sort((a, b) => a - b)[0];
}

function secondsSince(time: string, now: string): number {
  return (Date.parse(now) - Date.parse(time)) / 1000;
}
