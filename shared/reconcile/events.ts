import { randomUUID } from "node:crypto";
import { Event, type Notice } from "../api/index.ts";
import {
  ApiError,
  childName,
  isConflict,
  messageOf,
  refOf,
  type Stored,
  sha256,
  timestamp,
} from "../kube/index.ts";
import type { Context } from "./context.ts";
import { clip } from "./status.ts";

const LONGEST_MESSAGE = 1024;

/** Records Kubernetes Events on an object. One that cannot be written does not fail the pass. */
export async function emitEvents(
  { fn, cluster, log, now }: Context,
  object: Stored,
  notices: readonly Notice[],
): Promise<void> {
  const { name, namespace = "default", uid } = object.metadata;
  const time = timestamp(now());
  const distinct = new Map(notices.map((notice) => [`${notice.reason}\n${notice.message}`, notice]));
  await Promise.all(
    [...distinct].map(async ([content, { type = "Normal", reason, message, once }]) => {
      // The same name for the same content makes the API server refuse a repeat.
      const suffix = sha256(once ? uid + content : randomUUID()).slice(0, 16);
      try {
        await cluster.create(Event, {
          apiVersion: "v1",
          kind: "Event",
          metadata: { name: `${childName(name)}.${suffix}`, namespace },
          involvedObject: { ...refOf(object), uid },
          type,
          reason,
          message: clip(message, LONGEST_MESSAGE),
          source: { component: fn.eventSource },
          reportingComponent: fn.eventSource,
          firstTimestamp: time,
          lastTimestamp: time,
          count: 1,
        });
      } catch (error) {
        const expected = isConflict(error) || (error instanceof ApiError && error.terminatingNamespace);
        if (!expected) log.warn({ reason, error: messageOf(error) }, "could not record an Event");
      }
    }),
  );
}
