import { z } from "catnap";

export const SLUG = /^[-a-zA-Z0-9_]+$/;

const nullishText = z.string().nullish();

/** An application as Authentik returns it. Older servers leave fields out, or send null for no icon. */
export const applicationSchema = z.looseObject({
  pk: z.string().min(1),
  name: z.string(),
  slug: z.string().regex(SLUG),
  provider: z.number().nullish(),
  backchannel_providers: z.array(z.number()).optional(),
  meta_launch_url: nullishText,
  open_in_new_tab: z.boolean().optional(),
  meta_description: nullishText,
  meta_publisher: z.string().optional(),
  group: nullishText,
  policy_engine_mode: z.string().optional(),
  meta_icon: nullishText,
  meta_hide: z.boolean().optional(),
});

export type RemoteApplication = z.infer<typeof applicationSchema>;

/** The fields of an application that can be written. */
export type Field = Exclude<keyof typeof applicationSchema.shape, "pk">;
export type Fields = Partial<Pick<RemoteApplication, Field>>;

const listedSchema = z.object({ pk: z.string(), slug: z.string(), meta_publisher: z.string().optional() });

/** Enough of an application to tell whose it is. */
export type Listed = z.infer<typeof listedSchema>;

/** `next` is a page number, and 0 on the last page. */
export const pageSchema = z.object({
  pagination: z.object({ next: z.number() }),
  results: z.array(listedSchema),
});
