import { formatDuration } from "../../../shared/api/index.ts";
import { parseRecord } from "../../../shared/controller/index.ts";
import type { Stored } from "../../../shared/kube/index.ts";
import { valueAt } from "../../../shared/kube/index.ts";
import { ALARM_ANNOTATION } from "../../../shared/triggers/index.ts";
import { type Finding, ok, problem, warning } from "./finding.ts";

/** Seconds allowed for the first sweep: a minute until Knative's first tick, and time to pull the image. */
const FIRST_SWEEP = 300;
/** Seconds allowed for a cold start and the sweep itself. */
const SLACK = 120;

/** Whether a function sweeps as often as it should. Times are in seconds. */
export function checkAlarm(
  ping: Stored,
  { resync, now, logs }: { resync: number; now: number; logs: string },
): Finding[] {
  const { name, annotations, creationTimestamp = "" } = ping.metadata;
  const record = parseRecord(annotations?.[ALARM_ANNOTATION]);
  const silent = `see that ${ping.kind === "Lease" ? "the watcher" : "Eventing's pingsource-mt-adapter"} runs, and read the function's log while it is awake: ${logs}`;
  const findings = checkSchedule(ping);
  if (record?.lastSweep === undefined) {
    const young = now - Date.parse(creationTimestamp) / 1000 < FIRST_SWEEP;
    const text = `${name} has recorded no sweep`;
    return [
      ...findings,
      young
        ? warning(`${text} yet`, "the first comes within a minute of being ready; ask again then")
        : problem(text, silent),
    ];
  }
  const age = Math.max(now - record.lastSweep, 0);
  const text = `${name} last swept ${roughly(age)} ago, and should every ${formatDuration(resync)}`;
  // A single lost tick delays a sweep by one period, so only a longer gap is a problem.
  findings.push(age > 2 * resync + SLACK ? problem(text, silent) : ok(text));
  // Under the watcher two periods may be a day. It repeats a tick until that is answered, so one late tick is a fault.
  const overdue = now - (record.ringAt ?? now);
  if (ping.kind === "Lease" && overdue > FIRST_SWEEP)
    findings.push(problem(`${name} should have been woken ${roughly(overdue)} ago`, silent));
  const retried = record.due.filter(({ attempt }) => attempt > 0).length;
  if (retried > 0 || record.retryAll?.attempt) {
    findings.push(
      warning(
        `${name} is retrying ${retried > 0 ? retried : "some"} of its objects`,
        `"catnap status" shows what each is waiting for`,
      ),
    );
  }
  return findings;
}

function checkSchedule({ metadata }: Stored): Finding[] {
  const applier = metadata.managedFields?.find(
    ({ operation, fieldsV1 }) => operation === "Apply" && valueAt(fieldsV1, "f:spec", "f:schedule"),
  );
  const lastApplied = metadata.annotations?.["kubectl.kubernetes.io/last-applied-configuration"];
  const manager = applier?.manager ?? (lastApplied?.includes('"schedule":') && "kubectl");
  if (!manager) return [];
  return [
    warning(
      `${manager} sets the schedule of the PingSource ${metadata.name}, which resets the alarm`,
      "take spec.schedule out of that manifest",
    ),
  ];
}

function roughly(seconds: number): string {
  const unit = seconds < 120 ? 1 : seconds < 7200 ? 60 : 3600;
  return formatDuration(Math.round(seconds / unit) * unit);
}
