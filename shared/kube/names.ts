import { sha256 } from "./json.ts";

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const LABEL_NAME = /^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$/;

/** Whether a text can name a namespace, a container or a volume (RFC 1123). */
export function isDnsLabel(text: string): boolean {
  return text.length <= 63 && DNS_LABEL.test(text);
}

/** Whether a text can name a Service: a DNS label that starts with a letter (RFC 1035). */
export function isServiceName(text: string): boolean {
  return isDnsLabel(text) && /^[a-z]/.test(text);
}

/** Whether a text can name a ConfigMap, a Deployment or a custom resource. */
export function isDnsSubdomain(text: string): boolean {
  return text.length <= 253 && text.split(".").every((part) => DNS_LABEL.test(part));
}

/** Whether a text can be the key of a label or an annotation. */
export function isLabelKey(text: string): boolean {
  const slash = text.indexOf("/");
  const name = text.slice(slash + 1);
  return name.length <= 63 && LABEL_NAME.test(name) && (slash < 0 || isDnsSubdomain(text.slice(0, slash)));
}

/**
 * Whether a text can be the name of any object at all. RBAC's kinds allow the most, such as
 * `system:auth-delegator`. The API server decodes `%2F` before it routes, so escaping alone would
 * still let a name reach another resource.
 */
export function isObjectName(text: string): boolean {
  // Most names pass here, and the pattern below takes long to compile.
  if (isDnsSubdomain(text)) return true;
  return (
    text.length > 0 && text.length <= 253 && text !== "." && text !== ".." && !/[/%\p{Cc}\p{Cs}]/u.test(text)
  );
}

/**
 * `NAME-SUFFIX` as a DNS label of at most `limit` characters, fit for a Service, a volume or a label
 * value. Where that would be too long or hold a dot, part of the name gives way to a hash of it, so
 * the result is stable and different names stay different.
 */
export function childName(name: string, suffix = "", limit = 63): string {
  const tail = suffix && `-${suffix}`;
  const plain = name + tail;
  if (plain.length <= limit && DNS_LABEL.test(plain)) return plain;
  const ending = `${sha256(name).slice(0, 8)}${tail}`;
  if (ending.length > limit)
    throw new RangeError(`the suffix "${suffix}" leaves no room in ${limit} characters`);
  const head = name
    .toLowerCase()
    .replace(/[^a-z0-9]/g, "-")
    .slice(0, Math.max(limit - ending.length - 1, 0))
    .replace(/^-+|-+$/g, "");
  return head ? `${head}-${ending}` : ending;
}
