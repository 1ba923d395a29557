import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

import { isInteger, parse } from "lossless-json";
import { Context, parseJson, SetupError, skill, stringifyJson, Worker } from "skillway";
import { z } from "zod";

test("the contract comes from zod", () => {
  const input = z.object({ id: z.bigint(), limit: z.number().default(5) }).describe("Finds an order.");
  const { contract } = skill({ name: "find", input, output: z.date() }, () => new Date());
  assert.equal(contract.description, "Finds an order.");
  assert.deepEqual(contract.input_schema?.properties, {
    id: { type: "integer" },
    limit: { type: "number", default: 5 },
  });
  assert.deepEqual(contract.input_schema?.required, ["id"]);
  assert.equal(contract.output_schema?.format, "date-time");
});

test("integers and dates arrive as the schema has them, at any depth", async () => {
  const input = z.object({ ids: z.array(z.union([z.bigint(), z.string()])), at: z.date() });
  const kinds = skill({ name: "kinds", input }, ({ ids, at }) => [
    ids,
    ids.map((id) => typeof id),
    at.getUTCFullYear(),
  ]);
  const ids = [1, 9007199254740993n, "a"];
  assert.deepEqual(await kinds.test({ ids, at: "2026-01-01T00:00:00Z" }), [ids, ["bigint", "bigint", "string"], 2026]);
});

test("an integer that a number would round is refused", async () => {
  const rounding = skill({ name: "rounding", input: z.object({ id: z.number() }) }, ({ id }) => id);
  await assert.rejects(rounding.test({ id: 9007199254740993n }), /\/id: .*bigint/);
});

test("a number and a bigint stand for each other only when no digit changes", async () => {
  const input = z.object({ amount: z.number().optional(), id: z.bigint().optional(), page: z.bigint().catch(1n) });
  const same = skill({ name: "same", input }, (value) => value);
  assert.deepEqual(await same.test({ amount: 1e20, page: 7 }), { amount: 10n ** 20n, page: 7 });
  await assert.rejects(same.test({ id: 1e30 }), /\/id: /);
});

test("a recursive union is converted by its tag, without trying every branch at every depth", async () => {
  type Term = { op: "leaf"; n: bigint } | { op: "not" | "abs"; of: Term };
  const term: z.ZodType<Term> = z.lazy(() =>
    z.discriminatedUnion("op", [
      z.object({ op: z.literal("not"), of: term }),
      z.object({ op: z.literal("abs"), of: term }),
      z.object({ op: z.literal("leaf"), n: z.bigint() }),
    ]),
  );
  const leaf = (term: Term): string => (term.op === "leaf" ? typeof term.n : leaf(term.of));
  const deep = Array.from({ length: 60 }).reduce<object>((of) => ({ op: "abs", of }), { op: "leaf", n: 1 });
  assert.equal(await skill({ name: "leaf", input: term }, leaf).test(deep), "bigint");
});

test("JSON is read as another exact parser reads it", () => {
  const big = "12345678901234567890";
  const strings = ["", big, `:${big},`, `"${big}`, `${big}"`, "\\", `\\"[${big}]\\\\`].map((text) =>
    JSON.stringify(text),
  );
  const numbers = ["9007199254740991", "9007199254740992", big, `0.${big}`, `${big}.5`, `${big}e1`, `1e-${big}`];
  const values = [...strings, ...numbers, ...numbers.map((number) => `-${number}`)];
  const exactly = (text: string) => (isInteger(text) && !Number.isSafeInteger(+text) ? BigInt(text) : +text);
  for (const key of strings) {
    for (const text of values.flatMap((a) => [a, ...values.map((b) => `{${key} : [${a},\n${b}]}`)])) {
      assert.deepEqual(parseJson(text), parse(text, null, exactly), text);
    }
  }
  for (const broken of [`{${big}:1}`, `[0${big}]`, `[--${big}]`, `["${big}]`]) {
    assert.throws(() => parseJson(broken), SyntaxError);
  }
});

test("members that the output schema lacks are left out", async () => {
  const row = { id: 1, password: "secret" };
  assert.deepEqual(await skill({ name: "user", output: z.object({ id: z.int() }) }, () => row).test(), { id: 1 });
});

test("JSON keeps large integers, and `__proto__` stays data", () => {
  const text = '{"__proto__":{"admin":true},"id":-9007199254740993,"text":"9007199254740993","x":0.5}';
  const value = parseJson(text) as Record<string, unknown>;
  assert.deepEqual([value.id, value.admin, stringifyJson(value)], [-9007199254740993n, undefined, text]);
});

test("a context hides credentials from logs", () => {
  const context = new Context({ user: "ada", credentials: { api: "secret" } });
  assert.equal(context.credentials.api, "secret");
  assert.doesNotMatch(inspect(context) + JSON.stringify(context), /secret/);
});

test("mistakes in a definition are named", () => {
  assert.throws(() => skill({ name: "sets", input: z.object({ all: z.set(z.string()) }) }, () => 1), /sets: z.set/);
  const twice = skill({ name: "twice" }, () => 1);
  assert.throws(() => new Worker([twice, twice]), SetupError);
});
