import type { Log } from "../api/index.ts";
import type { Manifest } from "../kube/index.ts";
import { isRecord, messageOf } from "../kube/index.ts";

export const REDACTED = "[redacted]";
/** Hiding a value such as `1` or `true` would mangle every message, and would itself give it away. */
const SHORTEST = 5;
const DEEPEST = 8;

/** Keeps the secrets that a pass has met out of everything that it says. */
export class Redactor {
  readonly #secrets = new Set<string>();

  constructor(secrets: readonly string[]) {
    for (const secret of secrets) this.add(secret);
  }

  add(secret: string): void {
    const value = secret.trim();
    if (value.length < SHORTEST) return;
    this.#secrets.add(value);
    // The API server quotes the values that it refuses.
    this.#secrets.add(JSON.stringify(value).slice(1, -1));
  }

  /** Learns the values of an object, if it is a Secret. */
  learn({ apiVersion, kind, data }: Manifest): void {
    if (apiVersion !== "v1" || kind !== "Secret" || !isRecord(data)) return;
    for (const encoded of Object.values(data).map(String)) {
      const decoded = Buffer.from(encoded, "base64").toString();
      if (decoded.length >= SHORTEST) this.add(encoded);
      this.add(decoded);
    }
  }

  text(text: string): string {
    return [...this.#secrets]
      .sort((a, b) => b.length - a.length)
      .reduce((clean, secret) => clean.replaceAll(secret, REDACTED), text);
  }

  log(log: Log): Log {
    const level = (name: keyof Log) => (fields: object, message: string) =>
      log[name](this.#fields(fields, 0), this.text(String(message)));
    return { debug: level("debug"), info: level("info"), warn: level("warn"), error: level("error") };
  }

  #fields(fields: object, depth: number): object {
    return Object.fromEntries(
      Object.entries(fields).map(([key, value]) => [key, this.#value(value, depth + 1)]),
    );
  }

  #value(value: unknown, depth: number): unknown {
    if (typeof value === "string" || value instanceof Error) return this.text(messageOf(value));
    if (typeof value !== "object" || value === null || value instanceof Date) return value;
    if (depth > DEEPEST || ArrayBuffer.isView(value)) return "[omitted]";
    return Array.isArray(value)
      ? value.map((item) => this.#value(item, depth + 1))
      : this.#fields(value, depth);
  }
}
