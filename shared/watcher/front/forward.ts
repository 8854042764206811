import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { messageOf, parseJson, UnreachableError } from "../../kube/index.ts";
import type { Post } from "../service.ts";

/** Milliseconds. The API server waits 30 s, and should get our message and not its own. */
export const LONGEST_HOLD = 28_000;

/** What a pod or a proxy answers while pods come and go. An older pod may not know the hook yet. */
const TRANSIENT_CODES = [404, 429, 502, 503, 504];

/** A call that ends with this status and text. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/**
 * Gives the function's answer to a review. Hooks have no effects, so the call is repeated until the
 * function is up, and also if its pod goes away under it. Throws a {@link Refusal}.
 */
export async function forward(post: Post, path: string, body: Buffer, signal: AbortSignal): Promise<Buffer> {
  const began = performance.now();
  let cause = "";
  const timeLeft = (): number => began + LONGEST_HOLD - performance.now();
  for (let left = timeLeft(); left > 0 && !signal.aborted; left = timeLeft()) {
    const headers = { "content-type": "application/json" };
    const answer = await post({ path, headers, body, timeout: left, signal }).catch((error) => {
      if (error instanceof RangeError) throw new Refusal(502, `${path}: ${error.message}`);
      // The last attempt is cut short, and an earlier one says more.
      cause = error instanceof UnreachableError ? error.message : cause || messageOf(error);
    });
    if (answer?.code === 200) return answer.body;
    if (answer) cause = `it answered ${answer.code}${detailIn(answer.body)}`;
    if (answer && !TRANSIENT_CODES.includes(answer.code)) throw new Refusal(502, `${path}: ${cause}`);
    const pause = Math.min(Math.max((performance.now() - began) / 20, 15), 250);
    await sleep(pause, undefined, { signal }).catch(() => {});
  }
  throw new Refusal(503, `${path}: the function did not answer within ${LONGEST_HOLD / 1000} s (${cause})`);
}

function detailIn(body: Buffer): string {
  const problem = parseJson(body.toString(), z.object({ detail: z.string() }));
  return problem ? `: ${problem.detail.slice(0, 500)}` : "";
}
