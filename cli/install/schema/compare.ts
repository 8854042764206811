import { pruneAndDefault } from "./prune.ts";
import type { Schema } from "./schema.ts";
import { type Violation, validate } from "./validate.ts";

/** The runtime writes these anew in each pass. Any other status field may be the only record of something. */
const REWRITTEN = /^status\.(observedGeneration|conditions)($|[.[])/;

/** What a stored object would lose or fail if its schema changed. What it already fails does not count. `before` is undefined for an object that was just converted. */
export function harmTo(object: unknown, before: Schema | undefined, after: Schema): Violation[] {
  const lost: Violation[] = [];
  const next = pruneAndDefault(object, after, before, (path) =>
    lost.push({ path, problem: "would be lost" }),
  );
  const existing = new Set((before ? validate(object, before) : []).map(describeViolation));
  return [...lost, ...validate(next, after)].filter(
    (violation) => !REWRITTEN.test(violation.path) && !existing.has(describeViolation(violation)),
  );
}

export function describeViolation({ path, problem }: Violation): string {
  return `${path || "the object"} ${problem}`;
}
