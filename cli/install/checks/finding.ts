import { ApiError } from "../../../shared/kube/index.ts";
import { oneLine, paint } from "../../terminal/index.ts";

/** The result of one check. A warning or a problem comes with its fix. */
export type Finding =
  { level: "ok"; text: string } | { level: "warning" | "problem"; text: string; fix: string };

export const APPLY_AGAIN = `run "catnap install" again, or apply the manifests again`;

const MOST_NAMED = 10;
const COLOURS = { ok: "green", warning: "yellow", problem: "red" } as const;

export function ok(text: string): Finding {
  return { level: "ok", text };
}

export function warning(text: string, fix: string): Finding {
  return { level: "warning", text, fix };
}

export function problem(text: string, fix: string): Finding {
  return { level: "problem", text, fix };
}

export function isProblem({ level }: Finding): boolean {
  return level === "problem";
}

/** The findings, or one `ok` with this text if there are none. */
export function orOk(findings: Finding[], text: string): Finding[] {
  return findings.length > 0 ? findings : [ok(text)];
}

/** The first few names, and how many more there are. */
export function listOf(names: readonly string[]): string {
  const more = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

/** Turns a check that fails with 403 into a warning, so that the other checks still run. */
export async function unlessForbidden(what: string, check: Promise<Finding[]>): Promise<Finding[]> {
  try {
    return await check;
  } catch (error) {
    if (!(error instanceof ApiError && error.code === 403)) throw error;
    return [
      warning(`${what} could not be checked: ${error.message}`, "run this as someone who has that right"),
    ];
  }
}

export function formatFinding(finding: Finding, stream: NodeJS.WriteStream): string {
  const line = `${paint(COLOURS[finding.level], finding.level.padEnd(9), stream)} ${oneLine(finding.text)}`;
  return finding.level === "ok" ? line : `${line}\n${" ".repeat(10)}fix: ${oneLine(finding.fix)}`;
}
