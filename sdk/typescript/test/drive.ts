// A client that takes its orders as lines of JSON, as sdk/tests/driver.py describes.
import { createInterface } from "node:readline";

import { Client, MeshError, parseJson, stringifyJson, type ToolFormat } from "skillway";

type Order = Record<"op" | "skill" | "text" | "user" | "key" | "traceparent", string> &
  Record<"id" | "timeout_ms" | "approval_ms", number> & { arguments: object };

const client = new Client();
const running = new Map<number, AbortController>();
const say = (line: object) => console.log(stringifyJson(line));

async function carryOut(order: Order, signal: AbortSignal): Promise<unknown> {
  const { id, op, skill, text, user, traceparent } = order;
  if (op === "list") return (await client.listSkills()).map(({ name }) => name);
  if (op === "get") return (await client.getSkill(skill)).contractJson;
  if (op === "read") return Buffer.from((await client.readSkill(skill)).data).toString();
  if (op === "select") return (await client.select(text)).pick;
  if (op === "tools") return client.tools(skill as ToolFormat, text || undefined);
  if (op === "tool_calls") return client.runToolCalls(skill as ToolFormat, order.arguments);
  if (op === "feedback") return (await client.feedback(text.split(",").map((text) => ({ text, skill })))).ids;
  if (op === "watch") {
    for await (const { changed, removed } of client.watchSkills({ signal })) {
      for (const { name } of changed) say({ id, progress: `+${name}` });
      for (const name of removed) say({ id, progress: `-${name}` });
    }
  }
  if (op === "plan") {
    const onEvent = () => say({ id, progress: "" });
    return (await client.runPlan(order.arguments, { idempotencyKey: order.key, onEvent })).outputJson;
  }
  if (op === "ask") return client.ask(text, { known: order.arguments }).then((done) => [done.skill, done.outputJson]);
  return client.call(skill, order.arguments, {
    user,
    traceparent,
    signal,
    idempotencyKey: order.key,
    timeoutMs: order.timeout_ms,
    waitForApprovalMs: order.approval_ms,
    onProgress: ({ message }) => say({ id, progress: message }),
  });
}

function describe({ reason, message, handler, violations, ...error }: MeshError) {
  const { runId: run_id, approvalId: approval_id, skillCode: skill_code, retryAfterMs: retry_after_ms } = error;
  const paths = violations.map(({ path }) => path);
  return { reason, message, handler, run_id, approval_id, skill_code, retry_after_ms, paths };
}

for await (const line of createInterface({ input: process.stdin })) {
  const order = parseJson(line) as Order;
  const { id } = order;
  if (order.op === "cancel") {
    running.get(id)?.abort();
    continue;
  }
  const stop = new AbortController();
  running.set(id, stop);
  carryOut(order, stop.signal).then(
    (output) => say({ id, output }),
    (error) => (error instanceof MeshError ? say({ id, error: describe(error) }) : console.error(error)),
  );
}
