/** One request of the function within a step: the `nth` with this label, such as `PATCH deployments/web`. */
export interface Point {
  call: string;
  nth: number;
}

export const ANSWERS = {
  "409": "is answered with 409",
  "429": "is answered with 429",
  "500": "is answered with 500",
  "503": "is answered with 503",
  hang: "is never answered",
  drop: "is carried out, and then the connection drops",
  expire: "expires with 410 after its first page",
  rotate: "finds that the token has been rotated",
} as const;

export const DELIVERIES = {
  dropped: "half of the events are dropped",
  repeated: "events are repeated, those of earlier steps too",
  reordered: "events are delayed and reordered",
  lost: "all events are lost",
  doubled: "two processes handle each event",
} as const;

export const WATCHER_FAULTS = {
  killed: "the watcher is killed, and restarts",
  cut: "the watcher loses the API server for a while",
  expired: "the watcher loses the API server, and then its watches expire with 410",
  silent: "the watches go silent",
  forbidden: "the watcher's rights are withdrawn for a while",
  overlap: "a second watcher takes over, and the first does not notice",
  absent: "the function's pod does not start for a while",
  frozen: "the function's pod freezes with an event",
  scaled: "someone else scales the function to zero",
  asleep: "the watcher's order to sleep, which it gave before the change, ends the pod",
} as const;

/** A fault of the watcher. It is injected just before the function's request `at` or, without `at`, before the user's change. */
export interface WatcherFault {
  kind: "watcher";
  how: keyof typeof WATCHER_FAULTS;
  at?: Point;
}

export const EDITS = {
  change: "changes a field",
  remove: "removes a field",
  add: "adds to an atomic field",
  swap: "swaps the member of a union",
} as const;

export const RESTORES = {
  "children first": "children first",
  "owners first": "owners first",
  shuffled: "in a random order",
} as const;

/** Something that is done to the cluster after a step has come to rest. `pick` seeds the choice of fields. */
export type Intervention =
  | { kind: "edit"; how: keyof typeof EDITS; pick: number }
  | { kind: "copy" }
  | { kind: "restore"; how: keyof typeof RESTORES }
  | { kind: "namespace" };

/** Something that goes wrong during one step, or after it. */
export type Fault =
  | Intervention
  | WatcherFault
  | { kind: "crash"; when: "before" | "after"; at: Point; staysDown: boolean }
  | { kind: "answer"; how: keyof typeof ANSWERS; at: Point }
  | { kind: "recreate"; forced: boolean; at: Point }
  | { kind: "delivery"; how: keyof typeof DELIVERIES };

/** One change by the user, and what goes wrong while the function follows it. */
export interface Step {
  name: string;
  spec: unknown;
  /** Whether the user deletes the function's own objects in this step. */
  deletes?: boolean;
  faults: Fault[];
}

const INTERVENTIONS: readonly Fault["kind"][] = ["edit", "copy", "restore", "namespace"];
export const FAULT_KINDS: readonly Fault["kind"][] = [
  "crash",
  "answer",
  "recreate",
  "delivery",
  "watcher",
  ...INTERVENTIONS,
];

export function isIntervention(fault: Fault): fault is Intervention {
  return INTERVENTIONS.includes(fault.kind);
}

/** Whether a fault is injected at the start of its step, and so waits for no request. */
export function isForWholeStep(fault: Fault): boolean {
  return fault.kind === "delivery" || (fault.kind === "watcher" && !fault.at);
}

export function hasFault(
  faults: readonly Fault[],
  how: keyof (typeof ANSWERS & typeof DELIVERIES & typeof WATCHER_FAULTS),
): boolean {
  return faults.some((fault) => "how" in fault && fault.how === how);
}

export function describeFault(fault: Fault): string {
  if (fault.kind === "delivery") return DELIVERIES[fault.how];
  if (fault.kind === "edit") return `then someone ${EDITS[fault.how]} in each child`;
  if (fault.kind === "copy") return "then someone copies each child under another name";
  if (fault.kind === "restore") return `then all is lost, and restored from a backup ${RESTORES[fault.how]}`;
  if (fault.kind === "namespace")
    return "then a second watched namespace gets the same objects, and is deleted";
  if (fault.kind === "watcher")
    return `${fault.at ? `just before ${describePoint(fault.at)}, ` : ""}${WATCHER_FAULTS[fault.how]}`;
  const call = describePoint(fault.at);
  switch (fault.kind) {
    case "crash":
      return `the process dies ${fault.when} ${call}${fault.staysDown ? ", and is down until the next step is made" : ""}`;
    case "answer":
      return `${call} ${ANSWERS[fault.how]}`;
    case "recreate":
      return `just before ${call}, the object is deleted${fault.forced ? " past its finalizers" : ""} and created again`;
  }
}

function describePoint({ call, nth }: Point): string {
  return nth === 1 ? call : `${call} (number ${nth})`;
}
