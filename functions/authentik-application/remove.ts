import { type Outcome, ready, waiting } from "catnap";
import type { Context } from "./context.ts";
import { NOTHING_PENDING, nextCheck, removeLeftovers, unansweredSlug } from "./late-writes.ts";
import { locate } from "./locate.ts";
import type { Identity, Status } from "./resource.ts";

/** Deletes the object's application. It is ready only when none is left, and no earlier write can still make one. */
export async function remove(object: Identity, context: Context): Promise<Outcome<Status>> {
  const { pass, authentik } = context;
  const { metadata, status = {} } = object;
  const { ours } = await locate(object, authentik);
  const unanswered = unansweredSlug(status, ours);
  if (ours) {
    // Clear a completed write first: with the application gone, a later pass would take it for unanswered.
    if (status.pendingSlug && !unanswered) {
      await pass.saveStatus({ status: { pk: ours.pk, slug: ours.slug, ...NOTHING_PENDING } });
    }
    await pass.effect(`delete the application "${ours.slug}"`, () => authentik.delete(ours));
  }

  // The time of the pending write is not stored, but it was sent before the deletion began.
  const pending = unanswered ? [{ slug: unanswered, since: metadata.deletionTimestamp ?? pass.now() }] : [];
  const watched = await removeLeftovers(
    object,
    [...(status.abandonedSlugs ?? []), ...pending],
    undefined,
    context,
  );
  const wakeAfter = nextCheck(watched, pass.now());
  if (wakeAfter === undefined) return ready({ reason: "Deleted" });
  const message =
    "A write to Authentik got no answer and may still complete, so the deletion waits for up to 4 minutes";
  return waiting("WritePending", message, { wakeAfter });
}
