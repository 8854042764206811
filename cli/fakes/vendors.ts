import { authentik } from "./authentik/index.ts";
import { istio } from "./istio.ts";
import { kserve } from "./kserve.ts";
import { netBird } from "./netbird.ts";
import { openShift, openShiftIngress } from "./openshift.ts";
import { prometheus } from "./prometheus.ts";
import { serviceCa } from "./service-ca.ts";
import type { StandIn } from "./stand-in.ts";

/** The stand-ins for other vendors' software. Where two ship one CRD, the first one's is used. */
export const vendorStandIns: readonly StandIn[] = [
  authentik,
  istio,
  netBird,
  openShift,
  openShiftIngress,
  kserve,
  prometheus,
  serviceCa,
];
