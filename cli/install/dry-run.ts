/** Finds out whether a webhook answers, by writes that store nothing. It needs no declaration. */
import * as z from "zod";
import { isOfKind, MutatingWebhookConfiguration } from "../../shared/api/index.ts";
import {
  type Api,
  ApiError,
  type LabelSelector,
  matchesSelector,
  type Stored,
  UnreachableError,
} from "../../shared/kube/index.ts";
import type { Plan } from "../../shared/manifests/index.ts";
import { clientConfigsIn } from "../../shared/watcher/index.ts";
import { openApiSchema, sampleContentOf } from "../import/index.ts";
import { apiOfVersion, crdSchema, type ParsedCrd } from "./crd.ts";
import { Crd } from "./kinds.ts";
import type { Target } from "./target.ts";

/** Neither is set if the webhook answered, even with a refusal. */
export interface Trial {
  /** Why the call failed. */
  failure?: string;
  /** Why no write got as far as the webhook. */
  untried?: string;
}

/** Which objects to write so that the API server calls a webhook. */
interface Route {
  api: Api;
  crd: ParsedCrd | undefined;
  selector?: LabelSelector;
  /** Whether this refusal shows that the webhook was called. */
  provesCall(refusal: ApiError): boolean;
}

const CALL_FAILED = /failed calling webhook "\S+\.catnap\.dev"|conversion webhook for/;
const NAME = "catnap-dry-run";

const nonEmpty = z.tuple([z.string()], z.string());
const configurationSchema = z.object({
  webhooks: z.tuple(
    [
      z.object({
        name: z.string(),
        objectSelector: z.custom<LabelSelector>().optional(),
        rules: z.tuple(
          [z.object({ apiGroups: nonEmpty, apiVersions: nonEmpty, resources: nonEmpty, scope: z.string() })],
          z.unknown(),
        ),
      }),
    ],
    z.unknown(),
  ),
});

/** Has the API server call the webhook of a live configuration or CRD. That wakes its function. */
export async function tryWebhook(target: Target, holder: Stored, plan: Plan): Promise<Trial> {
  if (clientConfigsIn(holder, plan.namespace).some(([, { caBundle }]) => !caBundle))
    return { failure: "the front has not given it a CA bundle" };
  const route = isOfKind(Crd, holder) ? conversionRoute(holder) : await admissionRoute(target, holder);
  if (!route) return { untried: "no client can ask for another version" };
  const { api, crd, selector } = route;
  // A webhook for a built-in kind leaves out the installation's own namespace.
  const anyNamespace = plan.namespace === "default" ? "kube-public" : "default";
  const namespace = api.scope === "Cluster" ? undefined : (plan.watchNamespaces?.[0] ?? anyNamespace);
  const labels = selector?.matchLabels;

  const create = async (): Promise<Trial> => {
    if (!matchesSelector(selector ?? {}, labels)) return { untried: "no new object matches its selector" };
    const version = crd?.spec.versions.find(({ name }) => api.apiVersion.endsWith(`/${name}`));
    const body = version && sampleContentOf(openApiSchema.parse(version.schema.openAPIV3Schema));
    const { apiVersion, kind } = api;
    await target.dryRun.create(api, {
      ...body,
      apiVersion,
      kind,
      metadata: { name: NAME, namespace, labels },
    });
    return {};
  };
  const update = async (): Promise<Trial | undefined> => {
    const place = plan.watchNamespaces || !crd ? namespace : undefined;
    const [object] = await target.list(api, { namespace: place, selector, metadataOnly: true });
    if (!object) return undefined;
    await target.dryRun.patch(api, object, { metadata: { annotations: { "catnap.dev/dry-run": "true" } } });
    return {};
  };
  const judge = (error: unknown): Trial => {
    if (error instanceof UnreachableError) return { failure: error.message };
    if (!(error instanceof ApiError)) throw error;
    if (error.code >= 429 || CALL_FAILED.test(error.message)) return { failure: error.message };
    return route.provesCall(error) ? {} : { untried: error.message };
  };
  // A made-up object may break a rule of the CRD, and a stored one is then the only way to the webhook.
  const created = await create().catch(judge);
  return created.untried ? ((await update().catch(judge)) ?? created) : created;
}

function conversionRoute(holder: Stored): Route | undefined {
  const crd = crdSchema.parse(holder);
  const version = crd.spec.versions.find(({ served, storage }) => served && !storage);
  // An object is converted before our admission webhooks see it.
  const provesCall = ({ message }: ApiError): boolean => /webhook "\S+\.catnap\.dev" denied/.test(message);
  return version && { api: apiOfVersion(crd, version), crd, provesCall };
}

async function admissionRoute(target: Target, holder: Stored): Promise<Route> {
  const [{ name, objectSelector, rules }] = configurationSchema.parse(holder).webhooks;
  const [{ apiGroups, apiVersions, resources, scope }] = rules;
  const [[group], [plural]] = [apiGroups, resources];
  const crd = crdSchema.safeParse(await target.get(Crd, { name: `${plural}.${group}` })).data;
  const served = crd?.spec.versions.find((each) => each.served && apiVersions.includes(each.name));
  const version = served?.name ?? apiVersions[0];
  return {
    api: {
      apiVersion: group ? `${group}/${version}` : version,
      // The API server takes a built-in kind from the path.
      kind: crd?.spec.names.kind ?? "",
      plural,
      scope: scope === "Cluster" ? scope : "Namespaced",
    },
    crd,
    selector: objectSelector,
    // An object is mutated before its schema is checked.
    provesCall: ({ code, message }) =>
      message.includes(`webhook "${name}" denied`) ||
      (isOfKind(MutatingWebhookConfiguration, holder) &&
        (code === 422 || message.includes('catnap.dev" denied'))),
  };
}
