import { DEFAULT_NAMESPACE, Namespace } from "../../../shared/api/index.ts";
import type { Admin } from "../../control-plane/index.ts";

const ROUND_TRIPS = 15;

const underWay = new WeakMap<Admin, Promise<unknown>>();

/**
 * Waits for several requests to the API server in a row, which takes longer on a loaded machine, as controllers
 * do. Concurrent callers share the requests.
 */
export async function afterRoundTrips(admin: Admin): Promise<void> {
  for (let count = 0; count < ROUND_TRIPS; count++) {
    const request =
      underWay.get(admin) ?? admin.get(Namespace, DEFAULT_NAMESPACE).finally(() => underWay.delete(admin));
    underWay.set(admin, request);
    await request;
  }
}
