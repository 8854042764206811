/** Every start builds the runtime's schemas, so they share their commonest parts, and rare ones wait. */
import * as z from "zod";

export const text = z.string();
export const optionalText = text.optional();
export const optionalNumber = z.number().optional();
export const optionalFlag = z.boolean().optional();

/** Builds a schema when it is first asked for. Unlike `z.lazy`, it costs nothing until then. */
export function onDemand<Schema>(build: () => Schema): () => Schema {
  let schema: Schema | undefined;
  return () => {
    schema ??= build();
    return schema;
  };
}
