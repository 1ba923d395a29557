import { z } from "zod";

import { SkillError } from "./errors.js";

const NOT_JSON = new Set(["map", "set", "symbol", "function", "nan"]);

export function jsonSchema(schema: z.ZodType, io: "input" | "output"): Record<string, unknown> {
  return z.toJSONSchema(schema, {
    io,
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }) {
      const { type } = zodSchema._zod.def;
      if (type === "bigint") jsonSchema.type = "integer";
      if (type === "date") Object.assign(jsonSchema, { type: "string", format: "date-time" });
      if (NOT_JSON.has(type)) throw new Error(`z.${type}() has no form in JSON`);
    },
  });
}

/** Reads arguments. JSON has one kind of number and no dates, so values are converted where the schema asks. */
export function parseArguments<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  let parsed = schema.safeParse(value);
  while (!parsed.success && convert(value, parsed.error.issues, [])) parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.map((issue) => `/${issue.path.join("/")}: ${issue.message}`);
  throw new SkillError(`cannot read the arguments: ${problems.join("; ")}`);
}

function convert(root: unknown, issues: z.core.$ZodIssue[], prefix: PropertyKey[]): boolean {
  type Holder = Record<PropertyKey, unknown> | undefined;
  let changed = false;
  for (const issue of issues) {
    const path = [...prefix, ...issue.path];
    if (issue.code === "invalid_union") changed = issue.errors.some((option) => convert(root, option, path)) || changed;
    const key = path.pop();
    const holder = path.reduce((parent, step) => parent?.[step] as Holder, root as Holder);
    if (issue.code !== "invalid_type" || key === undefined || !holder) continue;
    const value = holder[key];
    if (issue.expected === "bigint" && Number.isInteger(value)) holder[key] = BigInt(value as number);
    else if (issue.expected === "date" && typeof value === "string") holder[key] = new Date(value);
    else continue;
    changed = true;
  }
  return changed;
}
