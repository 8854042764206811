/** Kubernetes has 64-bit integers, which `JSON.parse` rounds above 2^53. A conversion must pass them on unchanged. */
import { randomUUID } from "node:crypto";
import { findRoundedInteger } from "../kube/index.ts";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Starts each string that stands for an integer. It is random and never leaves the process, so no user's string has it. */
let marker: string | undefined;

/** Parses JSON. An integer that JavaScript would round becomes a string that {@link restoreIntegers} turns back. */
export function parseExactly(json: string): unknown {
  const value: unknown = JSON.parse(json);
  if (findRoundedInteger(value, "it") === undefined) return value;
  marker ??= randomUUID();
  return JSON.parse(
    json.replace(STRING_OR_NUMBER, (token) =>
      /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${marker}${token}"` : token,
    ),
  );
}

/** Turns the strings that {@link parseExactly} made back into integers, in a JSON text. */
export function restoreIntegers(json: string): string {
  return marker ? json.replace(new RegExp(`"${marker}(-?\\d+)"`, "g"), "$1").replaceAll(marker, "") : json;
}

/** A copy of a value as a request would carry it: without undefined members, and with dates as text. */
export function asJson(value: unknown): unknown {
  return value === undefined ? undefined : JSON.parse(JSON.stringify(value));
}
