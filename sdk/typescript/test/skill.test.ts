import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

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
