import { Context } from "./context.js";
import { RetryableError, SkillError } from "./errors.js";
import { clip, MAX_PAYLOAD_BYTES } from "./frames.js";
import type { Progress } from "./generated/skillway/v1/call.js";
import { type ExecuteRequest, ExecuteResponse, Failure, FailureKind } from "./generated/skillway/v1/worker.js";
import { after } from "./limits.js";
import type { Skill } from "./skill.js";

const MAX_FAILURE_BYTES = 16 << 10;

export function notStarted(message: string): ExecuteResponse {
  return ExecuteResponse.create({ notStarted: { message } });
}

/** Runs calls within their limits, and turns whatever happens into a response. */
export class Runner {
  readonly #skills = new Map<string, { skill: Skill; running: number }>();
  #running = 0;
  #onIdle?: () => void;

  constructor(
    skills: Skill[],
    private readonly maxCalls: number,
  ) {
    for (const skill of skills) {
      this.#skills.set(`${skill.contract.name}@${skill.contract.version ?? ""}`, { skill, running: 0 });
    }
  }

  /** Calls `answer` once at most. If the call goes on after this returns, so does a function that cancels it. */
  start(
    call: ExecuteRequest,
    answer: (response: ExecuteResponse) => void,
    onProgress?: (progress: Progress) => void,
  ): (() => void) | void {
    const entry = this.#skills.get(`${call.skill}@${call.version}`);
    if (!entry) return answer(notStarted("the worker does not have this skill"));
    if (this.#running >= this.maxCalls) return answer(notStarted("the worker is full"));
    if (call.maxConcurrency && entry.running >= call.maxConcurrency) {
      return answer(notStarted("the skill is at its max_concurrency"));
    }

    const context = new Context(call.context, onProgress);
    let result;
    try {
      result = entry.skill.run(call.argumentsJson, context);
    } catch (error) {
      return answer(response(context, failure(error, call)));
    }
    if (typeof result === "string") return answer(response(context, result));

    let awaited = true;
    const end = (outcome?: () => string | Failure) => {
      clearTimeout(timer);
      if (awaited && outcome) answer(response(context, outcome()));
      awaited = false;
    };
    const expire = () => {
      const message = `stopped after ${context.timeoutMs} ms`;
      context.cancel(new DOMException(message, "TimeoutError"));
      end(() => Failure.create({ kind: FailureKind.FAILURE_KIND_TIMEOUT, message }));
    };
    const timer = after(context.deadline - Date.now(), expire);
    // A handler that outlives its call still counts against the limits.
    const release = (outcome: () => string | Failure) => {
      entry.running--;
      this.#running--;
      end(outcome);
      if (!this.#running) this.#onIdle?.();
    };
    entry.running++;
    this.#running++;
    Promise.resolve(result).then(
      (text) => release(() => (typeof text === "string" ? text : failure(new Error("no JSON text returned"), call))),
      (error) => release(() => failure(error, call)),
    );
    return () => {
      if (awaited) context.cancel();
      end();
    };
  }

  /** Resolves when no handler is running. */
  idle(): Promise<void> {
    return new Promise((resolve) => (this.#running ? (this.#onIdle = resolve) : resolve()));
  }
}

function response(
  { stateEvents, sideEffects, tokenUse, metrics }: Context,
  outcome: string | Failure,
): ExecuteResponse {
  if (typeof outcome === "string" && outcome.length > MAX_PAYLOAD_BYTES) {
    outcome = Failure.create({ kind: FailureKind.FAILURE_KIND_TOO_LARGE });
  }
  return typeof outcome === "string"
    ? { outputJson: outcome, stateEvents, sideEffects, tokenUse, metrics }
    : { failure: outcome, stateEvents, sideEffects, tokenUse, metrics };
}

function failure(error: unknown, call: ExecuteRequest): Failure {
  if (!(error instanceof SkillError)) {
    console.error("skillway: %s crashed in run %s:", call.skill, call.context?.runId, error);
    const message = error instanceof Error ? clip(error, MAX_FAILURE_BYTES) : "threw something that is not an Error";
    return Failure.create({ kind: FailureKind.FAILURE_KIND_CRASH, message });
  }
  return {
    kind: error instanceof RetryableError ? FailureKind.FAILURE_KIND_RETRYABLE : FailureKind.FAILURE_KIND_SKILL_ERROR,
    message: clip(error.message, MAX_FAILURE_BYTES),
    code: clip(error.code, MAX_FAILURE_BYTES),
    fallbackMessage: clip(error.fallbackMessage, MAX_FAILURE_BYTES),
  };
}
