import { isOfKind, Secret } from "../../shared/api/index.ts";
import type { Manifest } from "../../shared/kube/index.ts";
import { isRecord } from "../../shared/kube/index.ts";
import { contentOf } from "./content.ts";

/** Neither is base64, so the API server refuses a Secret that is applied with them by mistake. */
export const HIDDEN = "(hidden)";
const HIDDEN_AND_CHANGED = "(hidden, changed)";

/** Short values and plain words, such as `5432` or `postgres`, turn up elsewhere by chance. */
const COMMONPLACE = /^(.{0,7}|[a-z]{0,11})$/s;

/** A Secret's manifest as JSON or YAML, such as the value of `kapp.k14s.io/original`. */
const HOLDS_MANIFEST = /\b(data|stringData)"?\s*:/;

/** The secret values that a preview has met, and how to keep them out of its output. */
export class Secrets {
  readonly #values = new Set<string>();

  /** Give `encoded` where it is known, since bytes that are not text cannot be encoded again from `value`. */
  add(value: string, encoded = base64Of(value)): void {
    const text = value.trim();
    if (COMMONPLACE.test(text)) return;
    for (const form of [text, encodeURIComponent(text), JSON.stringify(text).slice(1, -1), encoded]) {
      this.#values.add(form);
    }
  }

  /** Learns the values of an object, if it is a Secret. */
  learn(object: Manifest | undefined): void {
    if (!object || !isOfKind(Secret, object)) return;
    for (const [, encoded] of entriesOf(object.data))
      this.add(Buffer.from(String(encoded), "base64").toString(), String(encoded));
    for (const [, text] of entriesOf(object.stringData)) this.add(String(text));
    // A function may copy these annotations to another kind. Ordinary ones, such as a release's name,
    // are not secret.
    for (const text of Object.values(object.metadata.annotations ?? {}))
      if (HOLDS_MANIFEST.test(text)) this.add(text);
  }

  hideIn(text: string, marker = HIDDEN): string {
    return [...this.#values]
      .filter((value) => text.includes(value))
      .sort((a, b) => b.length - a.length)
      .reduce((result, value) => result.replaceAll(value, marker), text);
  }

  /**
   * The object with a Secret's values and annotations, and copies of any value, replaced. Those that
   * differ from `before` say so.
   */
  hide(object: Manifest, before?: Manifest): Manifest {
    const { labels, annotations } = object.metadata;
    const hidden: Manifest = {
      ...object,
      ...this.#hideMembers(contentOf(object), before),
      metadata: { ...object.metadata, ...this.#hideMembers({ labels, annotations }, before?.metadata) },
    };
    if (!isOfKind(Secret, object)) return hidden;
    // Deploy tools keep copies of old values in annotations, under names that we cannot know.
    const own = Object.entries(annotations ?? {}).filter(([key]) => key.startsWith("catnap.dev/"));
    const masked = annotations && {
      ...maskValues(annotations, before?.metadata.annotations),
      ...Object.fromEntries(own),
    };
    for (const field of ["data", "stringData"]) {
      if (object[field]) hidden[field] = maskValues(object[field], before?.[field]);
    }
    return { ...hidden, metadata: { ...hidden.metadata, annotations: masked } };
  }

  #hideMembers(map: object, before: unknown): Record<string, unknown> {
    const earlier = new Map(entriesOf(before));
    return Object.fromEntries(
      Object.entries(map).map(([key, value]) => [key, this.#hideValue(value, earlier.get(key))]),
    );
  }

  #hideValue(value: unknown, before: unknown): unknown {
    if (Array.isArray(value)) {
      return value.map((item, index) =>
        this.#hideValue(item, Array.isArray(before) ? before[index] : undefined),
      );
    }
    if (isRecord(value)) return this.#hideMembers(value, before);
    if (typeof value !== "string") return value;
    const hidden = this.hideIn(value);
    const changedUnseen = typeof before === "string" && before !== value && this.hideIn(before) === hidden;
    return changedUnseen ? this.hideIn(value, HIDDEN_AND_CHANGED) : hidden;
  }
}

function maskValues(map: unknown, before: unknown): Record<string, string> {
  const earlier = new Map(entriesOf(before));
  return Object.fromEntries(
    entriesOf(map).map(([key, value]) => [
      key,
      earlier.has(key) && earlier.get(key) !== value ? HIDDEN_AND_CHANGED : HIDDEN,
    ]),
  );
}

function entriesOf(map: unknown): [string, unknown][] {
  return isRecord(map) ? Object.entries(map) : [];
}

function base64Of(text: string): string {
  return Buffer.from(text).toString("base64");
}
