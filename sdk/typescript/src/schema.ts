import type { z } from "zod";

import { SkillError } from "./errors.js";

const NOT_JSON = new Set(["map", "set", "symbol", "function", "nan"]);

/** The schemas that have a bigint or a date in them. */
const beyondJson = new WeakSet<z.ZodType>();

export function jsonSchema(schema: z.ZodType, io: "input" | "output"): Record<string, unknown> {
  const written = schema.toJSONSchema({
    io,
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }) {
      const { type } = zodSchema._zod.def;
      if (type === "bigint") jsonSchema.type = "integer";
      if (type === "date") Object.assign(jsonSchema, { type: "string", format: "date-time" });
      if (type === "bigint" || type === "date") beyondJson.add(schema);
      if (typeof jsonSchema.default === "bigint") delete jsonSchema.default;
      if (NOT_JSON.has(type)) throw new Error(`z.${type}() has no form in JSON`);
    },
  });
  return { ...written };
}

/** Reads the arguments for a schema that `jsonSchema` has seen. */
export function parseArguments<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  let parsed = beyondJson.has(schema) ? undefined : schema.safeParse(value);
  if (!parsed?.success) parsed = schema.safeParse(convert(schema, value));
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map((issue) => `/${issue.path.join("/")}: ${issue.message}`);
  throw new SkillError(`cannot read the arguments: ${problems.join("; ")}`);
}

/** JSON has one kind of number and no dates, so values are converted where the schema asks and no digit changes. */
function convert(schema: z.core.$ZodType | null | undefined, value: unknown): unknown {
  const def = (schema as z.core.$ZodTypes | undefined)?._zod.def;
  switch (def?.type) {
    case "bigint":
      return Number.isSafeInteger(value) ? BigInt(value as number) : value;
    case "number":
      return typeof value === "bigint" && String(Number(value)) === String(value) ? Number(value) : value;
    case "date":
      return typeof value === "string" ? new Date(value) : value;
    case "array":
      return Array.isArray(value) ? value.map((item) => convert(def.element, item)) : value;
    case "tuple":
      return Array.isArray(value) ? value.map((item, index) => convert(def.items[index] ?? def.rest, item)) : value;
    case "object":
      return convertMembers(value, (key) => (Object.hasOwn(def.shape, key) ? def.shape[key] : def.catchall));
    case "record":
      return convertMembers(value, () => def.valueType);
    case "union":
      return convertForUnion(def, value);
    case "intersection":
      return convert(def.right, convert(def.left, value));
    case "pipe":
      return convert(def.in._zod.def.type === "transform" ? def.out : def.in, value);
    case "lazy":
      return convert((schema as z.core.$ZodLazy)._zod.innerType, value);
    default:
      return def && "innerType" in def ? convert(def.innerType, value) : value;
  }
}

function convertMembers(value: unknown, schemaOf: (key: string) => z.core.$ZodType | undefined): unknown {
  if (typeof value !== "object" || !value || Array.isArray(value)) return value;
  const members: Record<string, unknown> = { ...value };
  for (const key of Object.keys(members)) members[key] = convert(schemaOf(key), members[key]);
  return members;
}

function convertForUnion({ options, discriminator }: z.core.$ZodUnionDef & { discriminator?: string }, value: unknown) {
  if (discriminator) {
    const tag = (value as Record<string, string> | null)?.[discriminator];
    const tagged = options.find((option) => option._zod.propValues?.[discriminator]?.has(tag));
    return convert(tagged, value);
  }
  for (const option of options as z.ZodType[]) {
    const converted = convert(option, value);
    if (option.safeParse(converted).success) return converted;
  }
  return value;
}
