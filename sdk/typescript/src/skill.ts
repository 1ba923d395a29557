import type { z } from "zod";

import { Context } from "./context.js";
import type { Contract } from "./contract.js";
import { SetupError } from "./errors.js";
import { parseJson, stringifyJson } from "./json.js";
import { jsonSchema, parseArguments } from "./schema.js";

type MaybePromise<T> = T | Promise<T>;

/** A contract and the function that fulfils it. Make one with `skill` or `rawSkill`. */
export class Skill {
  constructor(
    readonly contract: Contract,
    readonly run: (argumentsJson: string, context: Context) => MaybePromise<string>,
  ) {}

  /** Runs the skill through JSON as a worker does, with no mesh and none of the router's checks. */
  async test(input: object = {}, context = new Context()): Promise<unknown> {
    return parseJson(await this.run(stringifyJson(input), context));
  }
}

/** A skill whose schemas come from zod. The description may also be the `.describe()` of its input. */
export function skill<
  Input extends z.ZodType = z.ZodType<Record<string, unknown>>,
  Output extends z.ZodType = z.ZodUnknown,
>(
  { input, output, ...contract }: Contract & { input?: Input; output?: Output },
  handler: (input: z.output<Input>, context: Context) => MaybePromise<z.input<Output>>,
): Skill {
  const derived: Partial<Contract> = { description: input?.description };
  try {
    derived.input_schema = input ? jsonSchema(input, "input") : { type: "object" };
    derived.output_schema = output && jsonSchema(output, "output");
  } catch (cause) {
    throw new SetupError(`${contract.name}: ${(cause as Error).message}`, { cause });
  }
  // Out of the schema, the wording can change without changing the fingerprint.
  delete derived.input_schema.description;

  // Parsing drops the members that the schema lacks. A result that does not fit is for the router to refuse.
  const encode = (result: unknown) => stringifyJson(output?.safeParse(result).data ?? result);
  return new Skill({ ...derived, ...contract }, (argumentsJson, context) => {
    const value = parseJson(argumentsJson);
    const result = handler(input ? parseArguments(input, value) : (value as z.output<Input>), context);
    return isThenable(result) ? Promise.resolve(result).then(encode) : encode(result);
  });
}

/** A skill that takes and returns JSON text, in which every number keeps its digits. */
export function rawSkill(contract: Contract, handler: Skill["run"]): Skill {
  return new Skill(contract, handler);
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}
