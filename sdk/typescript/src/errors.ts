import type { StatusObject } from "@grpc/grpc-js";

import { BadRequest, ErrorInfo, RetryInfo } from "./generated/google/rpc/error_details.js";
import { Status } from "./generated/google/rpc/status.js";
import type { Reason } from "./generated/reasons.js";
import { Blame, type Error as WireError, Handler, RunStatus, type Violation } from "./generated/skillway/v1/call.js";

/** A setting or a skill's definition cannot work. */
export class SetupError extends Error {
  override name = "SetupError";
}

/**
 * A handler's considered answer, such as "order not found". The caller reads it, and it is never retried.
 * Any other exception is logged, and the caller gets only the run id.
 */
export class SkillError extends Error {
  override name = "SkillError";
  readonly code: string;
  /** Fit to show to the end user. */
  readonly fallbackMessage: string;

  constructor(message: string, options: ErrorOptions & { code?: string; fallbackMessage?: string } = {}) {
    super(message, options);
    this.code = options.code ?? "";
    this.fallbackMessage = options.fallbackMessage ?? "";
  }
}

/** A passing fault in a handler. The router tries again if the skill is idempotent. */
export class RetryableError extends SkillError {
  override name = "RetryableError";
}

/** Why a call gave no result. Decide on `reason`, never on the message. */
export class MeshError extends Error {
  override name = "MeshError";
  status: "failed" | "timeout" | "rejected" | "schema_violation" = "rejected";
  blame: "caller" | "skill" | "mesh" = "mesh";
  /** With `never_ran`, the call is safe to make again. */
  handler: "never_ran" | "ran" | "may_have_run" = "never_ran";
  runId = "";
  /** 0 when the mesh did not say. */
  retryAfterMs = 0;
  violations: Violation[] = [];
  approvalId = "";
  skillCode = "";
  fallbackMessage = "";
  /** For a skill with a state machine: where its handler was last known to be. */
  lastState = "";
  lastEvent = "";
  /** @internal */
  leader = "";

  constructor(
    readonly reason: Reason,
    message: string,
    facts: Partial<Omit<MeshError, keyof Error | "reason">> = {},
  ) {
    super(message);
    Object.assign(this, facts);
  }
}

export const MAY_HAVE_RUN = { status: "failed", handler: "may_have_run" } as const;

export function outcomeUnknown(cause: Error): MeshError {
  return new MeshError("OUTCOME_UNKNOWN", `the router was lost during the call: ${cause.message}`, MAY_HAVE_RUN);
}

export function hasReason(error: unknown, ...reasons: Reason[]): error is MeshError {
  return error instanceof MeshError && reasons.includes(error.reason);
}

function labels(status = "", blame = "", handler = ""): Pick<MeshError, "status" | "blame" | "handler"> {
  const label = (name: string) => name.replace(/^(RUN_STATUS|BLAME|HANDLER)_/, "").toLowerCase();
  return { status: label(status), blame: label(blame), handler: label(handler) } as MeshError;
}

export function fromFrame(wire: WireError): MeshError {
  const { runId, retryAfterMs, violations, approvalId, skillCode, fallbackMessage, lastState, lastEvent } = wire;
  const named = labels(RunStatus[wire.status], Blame[wire.blame], Handler[wire.handler]);
  const facts = {
    ...named,
    runId,
    retryAfterMs,
    violations,
    approvalId,
    skillCode,
    fallbackMessage,
    lastState,
    lastEvent,
  };
  return new MeshError(wire.reason, wire.message, facts);
}

/** A status without the mesh's ErrorInfo comes from the transport, and proves nothing about the handler. */
export function fromStatus(status: StatusObject): MeshError {
  const { details } = Status.decode((status.metadata.get("grpc-status-details-bin")[0] as Buffer) ?? Buffer.alloc(0));
  const detail = (type: string) =>
    details.find(({ typeUrl }) => typeUrl.endsWith(`/google.rpc.${type}`))?.value ?? Buffer.alloc(0);
  const { domain, reason, metadata } = ErrorInfo.decode(detail("ErrorInfo"));
  if (domain !== "skillway") return new MeshError("UNAVAILABLE", status.details, MAY_HAVE_RUN);
  const { retryDelay } = RetryInfo.decode(detail("RetryInfo"));
  const { fieldViolations } = BadRequest.decode(detail("BadRequest"));
  return new MeshError(reason, status.details, {
    ...labels(metadata.status, metadata.blame, metadata.handler),
    runId: metadata.run_id ?? "",
    approvalId: metadata.approval_id ?? "",
    fallbackMessage: metadata.fallback_message ?? "",
    lastState: metadata.last_state ?? "",
    lastEvent: metadata.last_event ?? "",
    leader: metadata.leader ?? "",
    retryAfterMs: retryDelay ? retryDelay.seconds * 1000 + retryDelay.nanos / 1e6 : 0,
    violations: fieldViolations.map(({ field, description }) => ({ path: field, expected: description })),
  });
}
