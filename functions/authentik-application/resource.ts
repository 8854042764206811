import { defineKind, defineResource, type Live, type ObjectOf, withRules, z } from "catnap";
import { SLUG } from "./api/application.ts";

/** Authentik refuses all but the last, whose path is a list endpoint that would hide the application. */
const RESERVED_SLUGS = ["authorize", "token", "device", "userinfo", "introspect", "revoke", "requestable"];
const RESERVED = `Authentik reserves the slugs ${RESERVED_SLUGS.join(", ")}`;
const MARKED = "leave out the [k8s:...] mark, which is added for you";

const optionalText = z.string().optional();
const optionalFlag = z.boolean().optional();

const slug = withRules(
  z
    .string()
    .regex(SLUG, "expected letters, digits, hyphens and underscores")
    .refine((text) => !RESERVED_SLUGS.includes(text), RESERVED),
  { rule: `!(self in ['${RESERVED_SLUGS.join("', '")}'])`, message: RESERVED },
);

const publisher = withRules(
  z.string().refine((text) => !text.includes("[k8s:"), MARKED),
  { rule: "!self.contains('[k8s:')", message: MARKED },
);

// No field has a default: one that is absent is left to Authentik's own interface.
const spec = z.object({
  name: z.string().regex(/\S/, "must not be blank").describe("The name that users see."),
  slug: slug.describe("The name in URLs, unique on the server. Changing it renames the application."),
  provider: z.int32().min(0).optional().describe("The provider's primary key. Absent or 0 means none."),
  backchannelProviders: z
    .array(z.int32().min(1))
    .optional()
    .describe("The primary keys of backchannel providers, in any order."),
  launchUrl: optionalText.describe(
    "Where the tile leads. It may hold placeholders such as %(username)s, or be blank://blank.",
  ),
  openInNewTab: optionalFlag.describe("Whether the tile opens a new tab."),
  description: optionalText.describe("The text on the tile."),
  publisher: publisher.optional().describe("The publisher on the tile. The ownership mark follows it."),
  group: optionalText.describe("A heading in the user's library. It does not control access."),
  policyEngineMode: z
    .enum(["any", "all"])
    .optional()
    .describe("Whether any or all of the bound policies must pass."),
  icon: optionalText.describe("The tile's icon. Needs Authentik 2025.12."),
  hide: optionalFlag.describe("Whether to hide the tile. Needs Authentik 2026.8."),
  adopt: optionalFlag.describe(
    "Take over an application that already has the slug, if the installation allows adoption.",
  ),
});

const status = z.object({
  pk: optionalText.describe("The application's primary key in Authentik."),
  slug: optionalText.describe("The last slug that Authentik confirmed."),
  pendingSlug: optionalText.describe("The slug of a write that Authentik has not confirmed."),
  pendingWrite: z
    .object({
      before: z.string().describe("A digest of the application before the write."),
      refused: optionalText.describe("A digest of the request, if Authentik refused it."),
    })
    .optional()
    .describe("Tells whether the write at pendingSlug can still complete."),
  abandonedSlugs: z
    .array(z.object({ slug: z.string(), since: z.string() }))
    .optional()
    .describe("Former pending slugs, where a write that got no answer can still complete."),
  ignoredFields: z
    .record(z.string(), z.string())
    .optional()
    .describe("The fields that Authentik did not take, each with a digest of the attempt."),
});

const names = { group: "application.t000-n.de", version: "v1alpha1", kind: "Application" };

export const Application = defineResource({
  ...names,
  description: "Keeps one application in an Authentik server in step with its spec.",
  spec,
  status,
  columns: [
    { name: "Slug", jsonPath: ".spec.slug" },
    { name: "Ready", jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
    { name: "Reason", jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
    { name: "PK", jsonPath: ".status.pk", priority: 1 },
    { name: "Age", jsonPath: ".metadata.creationTimestamp", type: "date" },
  ],
});

/** The same kind with a lenient schema, for reading other objects: one with an invalid spec must not fail the list. */
export const OtherApplication = defineKind({
  ...names,
  spec: z.object({ backchannelProviders: z.array(z.number()).optional() }).catch({}),
  status: status.pick({ pk: true, slug: true }).catch({}),
});

export type Spec = z.infer<typeof spec>;
export type Status = z.infer<typeof status>;
export type ApplicationObject = Live<ObjectOf<typeof Application>>;

/** What tells an object's application from others. An object with an invalid spec has it too. */
export interface Identity {
  metadata: { uid: string; deletionTimestamp?: string };
  spec?: Spec;
  status?: Status;
}
