import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import type { StatusObject } from "@grpc/grpc-js";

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

/** A protobuf message read by field number, which is all that the few google.rpc error details need. */
class Fields {
  readonly #fields: [number, Uint8Array | number][] = [];

  constructor(bytes: Uint8Array = new Uint8Array()) {
    const reader = new BinaryReader(bytes);
    while (reader.pos < reader.len) {
      const [field, type] = reader.tag();
      if (type === WireType.LengthDelimited) this.#fields.push([field, reader.bytes()]);
      else if (type === WireType.Varint) this.#fields.push([field, Number(reader.int64())]);
      else reader.skip(type);
    }
  }

  #all(wanted: number): (Uint8Array | number)[] {
    return this.#fields.filter(([field]) => field === wanted).map(([, value]) => value);
  }

  messages(field: number): Fields[] {
    return this.#all(field).map((value) => new Fields(value as Uint8Array));
  }

  text(field: number): string {
    return new TextDecoder().decode(this.#all(field)[0] as Uint8Array | undefined);
  }

  number(field: number): number {
    return Number(this.#all(field)[0] ?? 0);
  }
}

/** A status without the mesh's ErrorInfo comes from the transport, and proves nothing about the handler. */
export function fromStatus(status: StatusObject): MeshError {
  const details = new Fields(status.metadata.get("grpc-status-details-bin")[0] as Buffer | undefined).messages(3);
  const detail = (type: string) => details.find((any) => any.text(1).endsWith(`/google.rpc.${type}`))?.messages(2)[0];
  const info = detail("ErrorInfo");
  if (info?.text(2) !== "skillway") return new MeshError("UNAVAILABLE", status.details, MAY_HAVE_RUN);
  const metadata = new Map(info.messages(3).map((entry) => [entry.text(1), entry.text(2)]));
  const delay = detail("RetryInfo")?.messages(1)[0];
  const violations = detail("BadRequest")?.messages(1) ?? [];
  return new MeshError(info.text(1), status.details, {
    ...labels(metadata.get("status"), metadata.get("blame"), metadata.get("handler")),
    runId: metadata.get("run_id") ?? "",
    approvalId: metadata.get("approval_id") ?? "",
    fallbackMessage: metadata.get("fallback_message") ?? "",
    lastState: metadata.get("last_state") ?? "",
    lastEvent: metadata.get("last_event") ?? "",
    leader: metadata.get("leader") ?? "",
    retryAfterMs: delay ? delay.number(1) * 1000 + delay.number(2) / 1e6 : 0,
    violations: violations.map((violation) => ({ path: violation.text(1), expected: violation.text(2) })),
  });
}
