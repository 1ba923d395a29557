import { clip } from "./frames.js";
import type { Progress, TokenUse } from "./generated/skillway/v1/call.js";
import { CallContext } from "./generated/skillway/v1/worker.js";
import { parseJson } from "./json.js";

const MAX_REPORTS = 1024;
const MAX_REPORT_BYTES = 64;

const WithCallFields = class {
  constructor(call: Partial<CallContext>) {
    Object.assign(this, CallContext.fromPartial(call));
    // Not enumerable, so that logging a context shows no secrets.
    Object.defineProperty(this, "credentials", { enumerable: false });
  }
} as new (call: Partial<CallContext>) => Readonly<CallContext>;

/** What a handler knows about its call, and its way to report on it. A test makes its own: `new Context({ user })`. */
export class Context extends WithCallFields {
  /** In milliseconds since the epoch, like `Date.now()`. */
  readonly deadline = Date.now() + (this.timeoutMs || 30_000);
  readonly stateEvents: string[] = [];
  readonly sideEffects: string[] = [];
  readonly metrics: Record<string, number> = {};
  tokenUse?: TokenUse;
  readonly #onProgress?: (progress: Progress) => void;
  #stop?: AbortController;

  constructor(call: Partial<CallContext> = {}, onProgress?: (progress: Progress) => void) {
    super(call);
    this.#onProgress = onProgress;
  }

  /** Aborts at the deadline, or when the caller cancels. Pass it to `fetch` and the like. */
  get signal(): AbortSignal {
    return (this.#stop ??= new AbortController()).signal;
  }

  /** Aborts `signal`, as the deadline or the caller does. */
  cancel(reason?: unknown): void {
    (this.#stop ??= new AbortController()).abort(reason);
  }

  /** The result of one of the contract's dependencies. */
  dependency(skill: string): unknown {
    const text = this.dependencyResults[skill];
    if (typeof text !== "string") throw new Error(`${skill} is not a dependency of this skill`);
    return parseJson(text);
  }

  /** Tells the caller how far the call has come. A `total` of 0 means that it is unknown. */
  progress(done: number, total = 0, message = ""): void {
    this.#onProgress?.({ done: Number(done), total: Number(total), message: clip(message, 1024) });
  }

  /** Reports an event of the skill's state machine. */
  emit(event: string): void {
    if (this.stateEvents.length < MAX_REPORTS) this.stateEvents.push(clip(event, MAX_REPORT_BYTES));
  }

  /** Reports a side effect that the call has had, such as `write:orders`. */
  sideEffect(effect: string): void {
    effect = clip(effect, MAX_REPORT_BYTES);
    if (this.sideEffects.length < MAX_REPORTS && !this.sideEffects.includes(effect)) this.sideEffects.push(effect);
  }

  /** Sets this call's value for a metric that the contract's `observability` declares. */
  metric(name: string, value: number): void {
    name = clip(name, MAX_REPORT_BYTES);
    if (name in this.metrics || Object.keys(this.metrics).length < MAX_REPORTS) this.metrics[name] = Number(value);
  }

  /** Adds to the LLM tokens that the call has spent. */
  usedTokens(input: number, output: number): void {
    // A value that protobuf cannot write would end the whole stream.
    const add = (sum = 0, more: number) => Math.min(sum + Math.max(0, Math.trunc(more) || 0), Number.MAX_SAFE_INTEGER);
    this.tokenUse = { input: add(this.tokenUse?.input, input), output: add(this.tokenUse?.output, output) };
  }
}
