import type { Arguments } from "./call.js";
import { MeshError } from "./errors.js";
import { parseJson } from "./json.js";

export type ToolFormat = "openai" | "openai-responses" | "anthropic" | "gemini";

export interface ToolCall {
  id?: string;
  name: string;
  input?: Arguments;
}

/** The parts of every provider's reply that hold tool calls. */
interface Reply {
  role?: string;
  tool_calls?: { id: string; function?: { name: string; arguments: string } }[] | null;
  output?: { type: string; call_id: string; name: string; arguments: string }[];
  content?: string | { type: string; id: string; name: string; input: object }[];
  parts?: { functionCall?: { id?: string; name: string; args?: object } }[];
}

export function callsIn(format: ToolFormat, reply: object): ToolCall[] {
  const { role, tool_calls, output, content, parts } = reply as Reply;
  if (format === "openai" && (role || tool_calls)) {
    return (tool_calls ?? []).flatMap(({ id, function: call }) =>
      call ? { id, name: call.name, input: call.arguments } : [],
    );
  }
  if (format === "openai-responses" && output) {
    const calls = output.filter(({ type }) => type === "function_call");
    return calls.map((call) => ({ id: call.call_id, name: call.name, input: call.arguments }));
  }
  if (format === "anthropic" && content !== undefined) {
    return Array.isArray(content) ? content.filter(({ type }) => type === "tool_use") : [];
  }
  if (format === "gemini" && (role || parts)) {
    return (parts ?? []).flatMap(({ functionCall: call }) => (call ? { ...call, input: call.args } : []));
  }
  throw new TypeError(`this is not a model's reply in the format ${format}; see runToolCalls`);
}

export function messagesFor(format: ToolFormat, results: [ToolCall, string | MeshError][]): object[] {
  const items = results.map(([call, result]) => item(format, call, result));
  if (format === "openai" || format === "openai-responses" || !items.length) return items;
  return [{ role: "user", [format === "anthropic" ? "content" : "parts"]: items }];
}

function item(format: ToolFormat, { id, name }: ToolCall, result: string | MeshError): object {
  const failed = result instanceof MeshError;
  const text = failed ? errorJson(result) : result;
  switch (format) {
    case "openai":
      return { role: "tool", tool_call_id: id, content: text };
    case "openai-responses":
      return { type: "function_call_output", call_id: id, output: text };
    case "anthropic":
      return { type: "tool_result", tool_use_id: id, content: text, is_error: failed };
    case "gemini":
      return { functionResponse: { id, name, response: failed ? parseJson(text) : { output: withoutBigints(text) } } };
  }
}

/** The provider's client writes this with `JSON.stringify`, so a result with a large integer stays JSON text. */
function withoutBigints(text: string): unknown {
  try {
    return JSON.parse(JSON.stringify(parseJson(text)));
  } catch {
    return text;
  }
}

function errorJson({ reason, message, handler, approvalId, fallbackMessage }: MeshError): string {
  const facts = { reason, message, handler, approval_id: approvalId, fallback_message: fallbackMessage };
  return JSON.stringify({ error: facts }, (_, value: unknown) => value || undefined);
}
