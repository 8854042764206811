import { type ConditionState, isServiceName, type Outcome, type Pass, ready, type Unchecked } from "catnap";
import { retainData } from "./generated-database.ts";
import { type ModelRegistry, V1ALPHA1 } from "./spec/resource.ts";
import { DELETING } from "./status/events.ts";

/** Deletes the children that garbage collection cannot reach, and keeps it from reaching a generated database's data. */
export async function finalize(object: Unchecked<ModelRegistry>, pass: Pass): Promise<Outcome> {
  await pass.saveStatus({ conditions: [degraded("Unknown", "deleting the children outside the namespace")] });
  // Only a registry that was made as v1beta1 can have a generated database.
  const madeAsV1beta1 = object.apiVersion !== V1ALPHA1 && object.spec?.grpc?.run !== "Always";
  if (madeAsV1beta1 && isServiceName(object.metadata.name)) await retainData(object, pass);
  await pass.prune();
  pass.notify(DELETING);
  await pass.saveStatus({ conditions: [degraded(true, "the registry is cleaned up, and about to go")] });
  return ready();
}

function degraded(status: ConditionState["status"], message: string): ConditionState {
  return { type: "Degraded", status, reason: "Finalizing", message };
}
