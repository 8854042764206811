import type { CatnapFunction } from "../../shared/api/index.ts";
import { apisOf, crdNameOf } from "../../shared/api/index.ts";
import { ApiError, keyOf } from "../../shared/kube/index.ts";
import { type Finding, listOf, warning } from "./checks/finding.ts";
import type { Target } from "./target.ts";

/** Warns of the objects that have a function's finalizer, which nothing removes once the function is gone. */
export async function checkFinalizers(
  target: Target,
  fn: CatnapFunction,
  { watchNamespaces, deletedCrds }: { watchNamespaces?: readonly string[]; deletedCrds: readonly string[] },
): Promise<Finding[]> {
  const serves = await target.servedFor([fn]);
  const findings: Finding[] = [];
  for (const kind of [fn.resource, ...fn.inputs.filter(({ shared }) => shared).map((input) => input.kind)]) {
    // Discovery goes on listing a deleted CRD for a moment.
    if (deletedCrds.includes(crdNameOf(kind))) continue;
    const api = apisOf(kind).find(serves);
    const objects = await (api && target.list(api, { metadataOnly: true }).catch(orUnreadable));
    if (objects instanceof ApiError) {
      findings.push(
        warning(`the finalizers could not be checked: ${objects.message}`, `install ${fn.name} again`),
      );
      continue;
    }
    const held = (objects ?? [])
      .map(({ metadata }) => metadata)
      .filter(({ finalizers }) => finalizers?.includes(fn.finalizer))
      .filter(
        ({ namespace }) =>
          kind !== fn.resource || !namespace || (watchNamespaces?.includes(namespace) ?? true),
      )
      .map(keyOf);
    if (held.length === 0) continue;
    findings.push(
      warning(
        `without ${fn.name}, nothing removes the finalizer ${fn.finalizer} from ${kind.kind} ${listOf(held)}; deleting one, or its namespace, would hang`,
        `delete them while ${fn.name} is installed, or give up its clean-up and take the finalizer out with: kubectl edit ${crdNameOf(kind)} NAME -n NAMESPACE`,
      ),
    );
  }
  return findings;
}

/** A function whose conversion is broken must still be removable. */
function orUnreadable(error: unknown): ApiError {
  if (error instanceof ApiError && error.code >= 429) return error;
  throw error;
}
