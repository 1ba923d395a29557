import { fromFrame, MeshError } from "./errors.js";
import { ENVELOPE_BYTES } from "./frames.js";
import type { Progress } from "./generated/skillway/v1/call.js";
import { InvokeRequest, type InvokeResponse } from "./generated/skillway/v1/router.js";
import { parseJson, stringifyJson } from "./json.js";

/** Any field of the request, such as `user`, `idempotencyKey`, `credentials` or `timeoutMs`, and these. */
export interface CallOptions extends Partial<Omit<InvokeRequest, "skill" | "argumentsJson">> {
  /** Cancels the call, unless it has an idempotency key. */
  signal?: AbortSignal;
  /** A handler's context, whose trace and signal the call takes over. */
  parent?: { traceparent: string; tracestate: string; signal?: AbortSignal };
  /** If the call needs an approval, how long to wait for the decision and then make it. */
  waitForApprovalMs?: number;
  onProgress?: (progress: Progress) => void;
}

/** A skill's result, with the rest of what the router said. */
export interface Answer<Output = unknown> extends InvokeResponse {
  output: Output;
}

/** Arguments; a string is JSON text, and is sent as it is. */
export type Arguments = object | string;

export function jsonText(input: Arguments): string {
  return typeof input === "string" ? input : stringifyJson(input);
}

export function requestFor(skill: string, input: Arguments, options: CallOptions): InvokeRequest {
  const request = InvokeRequest.fromPartial(options);
  request.skill = skill;
  request.traceparent ||= options.parent?.traceparent ?? "";
  request.tracestate ||= options.parent?.tracestate ?? "";
  request.timeoutMs = Math.min(Math.max(0, Math.ceil(request.timeoutMs) || 0), 2 ** 40);
  // A frame that cannot be written, or is past the router's limit, would end the stream and the other calls with it.
  if (InvokeRequest.encode(request).finish().length > ENVELOPE_BYTES / 2) {
    throw new MeshError("TOO_LARGE", "the call's names, ids and credentials are over 128 KiB", { blame: "caller" });
  }
  request.argumentsJson = jsonText(input);
  return request;
}

export function answerFor<Output>(response: InvokeResponse): Answer<Output> {
  if (response.error) throw fromFrame(response.error);
  return Object.assign(response, { output: parseJson(response.outputJson) as Output });
}
