// The skills that `skillway test --conformance` calls.
import { setTimeout as sleep } from "node:timers/promises";

import { rawSkill, RetryableError, skill, SkillError, Worker } from "skillway";
import { z } from "zod";

const side_effects = ["read:orders"];
const id = z.object({ id: z.bigint() });
const states = new Map<string, string>();

const skills = [
  rawSkill({ name: "echo", side_effects }, (argumentsJson) => argumentsJson),
  skill({ name: "successor", side_effects, cache: { class: "pure" }, input: id, output: id }, ({ id }) => ({
    id: id + 1n,
  })),
  skill({ name: "whoami", side_effects }, (_, call) => ({
    run_id: call.runId,
    principal: call.principal,
    user: call.user,
    user_verified: call.userVerified,
    conversation: call.conversation,
    idempotency_key: call.idempotencyKey,
    traceparent: call.traceparent,
    tracestate: call.tracestate,
    credentials: call.credentials,
    dependency_results: call.dependencyResults,
    attempt: call.attempt,
  })),
  skill({ name: "fail", side_effects, input: z.object({ kind: z.string() }) }, async ({ kind }) => {
    if (kind === "error")
      throw new SkillError("order not found", { code: "no_order", fallbackMessage: "No such order." });
    throw kind === "retryable" ? new RetryableError("try again") : new Error("a secret");
  }),
  skill({ name: "report", side_effects }, (_, call) => {
    call.progress(1, 2, "half");
    call.emit("fetch");
    call.emit("done");
    call.sideEffect("read:orders");
    call.usedTokens(3, 4);
    call.metric("rows", 2.5);
  }),
  skill(
    { name: "wait", side_effects, input: z.object({ tag: z.string(), ms: z.int() }) },
    async ({ tag, ms }, { signal }) => {
      states.set(tag, "running");
      states.set(tag, await sleep(ms, "finished", { signal }).catch(() => "stopped"));
      return states.get(tag);
    },
  ),
  skill(
    { name: "state", side_effects, input: z.object({ tag: z.string() }) },
    ({ tag }) => states.get(tag) ?? "unknown",
  ),
];

await new Worker(skills, { onStart: () => console.log("starting"), onStop: () => console.log("stopped") }).run();
