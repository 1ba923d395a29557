import { type Answer, answerFor, type Arguments, type CallOptions, requestFor } from "./call.js";
import { hasReason, MeshError, outcomeUnknown } from "./errors.js";
import { type Approval, ApprovalState } from "./generated/skillway/v1/approval.js";
import type { FileContent } from "./generated/skillway/v1/call.js";
import type { PlanReport } from "./generated/skillway/v1/plan.js";
import * as wire from "./generated/skillway/v1/router.js";
import {
  AskRequest,
  type AskResponse,
  FeedbackRequest,
  FeedbackResponse,
  SelectRequest,
  type SelectResponse,
  type Verdict,
} from "./generated/skillway/v1/selection.js";
import { stringifyJson } from "./json.js";
import { within } from "./limits.js";
import { Peers, type RequestOptions } from "./peers.js";
import { type PlanOptions, runPlan } from "./plans.js";
import { findRouter, Session } from "./session.js";
import { addresses, readTls, setting, type Tls } from "./settings.js";
import { callsIn, messagesFor, type ToolCall, type ToolFormat } from "./tools.js";

/** How long one router may take over a request that runs no skill. */
const PATIENCE_MS = 30_000;
/** A router that has just started holds a selection for up to a minute, and an LLM may then take its time. */
const SELECT_PATIENCE_MS = 120_000;
const VERDICTS_A_REQUEST = 500;
const SKILLS_A_PAGE = 1000;

const { RouterService } = wire;

/** A setting that is not given comes from its SKILLWAY_* variable. */
export interface ClientOptions {
  router?: string | string[];
  token?: string;
  tls?: Tls;
  /** Acts for the end user with this JWT, and sees only what both may call. */
  userToken?: string;
}

/** Any field of the request, and `known` for the argument values at hand. */
type InWords<Request> = Partial<Omit<Request, "text">> & { known?: object; signal?: AbortSignal };

function withKnown<Options extends { known?: object }>(text: string, options: Options) {
  return { ...options, ...(options.known && { knownJson: stringifyJson(options.known) }), text };
}

/** A connection to the mesh, made on first use and made again when lost. Failures are `MeshError`s. */
export class Client {
  readonly #routers: Peers;
  readonly #unary: RequestOptions;
  readonly #session: Session;

  constructor({ router, token, tls, userToken }: ClientOptions = {}) {
    const routers = addresses(router ?? setting("ROUTER", "http://127.0.0.1:7400"));
    this.#routers = new Peers(routers, token ?? setting("TOKEN"), readTls(tls));
    this.#session = new Session(this.#routers);
    this.#unary = { patienceMs: PATIENCE_MS, userToken };
  }

  /** Disconnects once the open calls have ended. An idle client does not keep Node running, so this is optional. */
  close(): void {
    this.#session.close();
    this.#routers.abandon();
  }

  /** Calls a skill and returns its result. An integer that a number cannot hold is a `bigint`. */
  async call<Output = unknown>(skill: string, input: Arguments = {}, options: CallOptions = {}): Promise<Output> {
    return (await this.invoke<Output>(skill, input, options)).output;
  }

  /** Like `call`, with the run id and the exact JSON text. */
  async invoke<Output = unknown>(
    skill: string,
    input: Arguments = {},
    options: CallOptions = {},
  ): Promise<Answer<Output>> {
    const request = requestFor(skill, input, options);
    request.userToken ||= this.#unary.userToken ?? "";
    const { onProgress, waitForApprovalMs, signal = options.parent?.signal } = options;
    try {
      return answerFor(await this.#session.call(request, onProgress, signal));
    } catch (error) {
      if (!waitForApprovalMs || !hasReason(error, "NEEDS_APPROVAL")) throw error;
      const { approvalId } = error;
      const { state } = await this.waitApproval(approvalId, waitForApprovalMs, {
        signal,
        userToken: request.userToken,
      });
      if (state === ApprovalState.APPROVAL_STATE_PENDING) throw error;
      return answerFor(await this.#session.call({ ...request, approvalId }, onProgress, signal));
    }
  }

  /** Picks the skill for a request in plain words. `pick` is empty when none fits. */
  select(text: string, options: InWords<SelectRequest> = {}): Promise<SelectResponse> {
    const limits = { ...this.#unary, patienceMs: SELECT_PATIENCE_MS, signal: options.signal };
    return this.#routers.request(RouterService.select, SelectRequest.create(withKnown(text, options)), limits);
  }

  /**
   * Picks a skill, has the router's LLM fill in its arguments, and calls it. `outcome` says how far that came.
   * It may run a skill, so it is never sent twice.
   */
  async ask(text: string, options: InWords<AskRequest> = {}): Promise<AskResponse> {
    const request = AskRequest.create(withKnown(text, options));
    const patienceMs = request.timeoutMs ? request.timeoutMs + 1000 : Infinity;
    await within(options, () => findRouter(this.#routers));
    try {
      const limits = { ...this.#unary, patienceMs, signal: options.signal, once: true };
      return await this.#routers.request(RouterService.ask, request, limits);
    } catch (error) {
      throw hasReason(error, "UNAVAILABLE") && error.handler !== "never_ran" ? outcomeUnknown(error) : error;
    }
  }

  /** Confirms or corrects picks, and resolves when that is in effect. Needs the scope `feedback`. */
  async feedback(verdicts: Partial<Verdict>[]): Promise<FeedbackResponse> {
    const all = FeedbackResponse.create();
    for (let start = 0; start < verdicts.length; start += VERDICTS_A_REQUEST) {
      const request = FeedbackRequest.create({ verdicts: verdicts.slice(start, start + VERDICTS_A_REQUEST) });
      const { ids, notice } = await this.#routers.request(RouterService.feedback, request, this.#unary);
      all.ids.push(...ids);
      all.notice ||= notice;
    }
    return all;
  }

  /** Checks and runs a plan. If the router is lost, one with a key goes on at another; others end in OUTCOME_UNKNOWN. */
  runPlan(plan: Arguments, options: PlanOptions = {}): Promise<PlanReport> {
    return runPlan(this.#routers, plan, { userToken: this.#unary.userToken, ...options });
  }

  /** The `tools` of a request to an LLM provider: the shortlist for `text`, or else every skill. */
  async tools<Tool = object>(toolFormat: ToolFormat, text?: string): Promise<Tool[]> {
    const pages = text === undefined ? await this.#pages({ toolFormat }) : [await this.select(text, { toolFormat })];
    return pages.flatMap((page) => JSON.parse(page.toolsJson || "[]") as Tool[]);
  }

  /**
   * Runs the tool calls in a model's reply at once, and returns the messages to append; none if it has no calls.
   * `reply` is `choices[0].message` for openai, the response for openai-responses and anthropic, and
   * `candidates[0].content` for gemini. A failed call becomes an error that the model can read.
   */
  async runToolCalls<Message = object>(
    format: ToolFormat,
    reply: object,
    options: CallOptions = {},
  ): Promise<Message[]> {
    const run = async (call: ToolCall, number: number): Promise<[ToolCall, string | MeshError]> => {
      const idempotencyKey = options.idempotencyKey && `${options.idempotencyKey}/${number}`;
      try {
        return [call, (await this.invoke(call.name, call.input ?? {}, { ...options, idempotencyKey })).outputJson];
      } catch (error) {
        if (error instanceof MeshError) return [call, error];
        throw error;
      }
    };
    return messagesFor(format, await Promise.all(callsIn(format, reply).map(run))) as Message[];
  }

  /** Every skill that this caller may call; with `tags`, only those that have one of them. */
  async listSkills(tags: string[] = []): Promise<wire.Skill[]> {
    return (await this.#pages({ tags })).flatMap((page) => page.skills);
  }

  async #pages(fields: Partial<wire.ListSkillsRequest>): Promise<wire.ListSkillsResponse[]> {
    const request = wire.ListSkillsRequest.create({ ...fields, pageSize: SKILLS_A_PAGE });
    const pages = [];
    do {
      const page = await this.#routers.request(RouterService.listSkills, request, this.#unary);
      pages.push(page);
      request.pageToken = page.nextPageToken;
    } while (request.pageToken);
    return pages;
  }

  /** The list of skills, then every change to it. When the router goes away it throws UNAVAILABLE. */
  async *watchSkills({ signal }: Pick<CallOptions, "signal"> = {}): AsyncGenerator<wire.WatchSkillsResponse> {
    await within({ signal }, () => findRouter(this.#routers));
    yield* this.#routers.follow(RouterService.watchSkills, {}, { ...this.#unary, signal });
  }

  /** One skill with its whole contract. */
  getSkill(name: string): Promise<wire.GetSkillResponse> {
    return this.#routers.request(RouterService.getSkill, wire.GetSkillRequest.create({ name }), this.#unary);
  }

  /** A skill's bundled file; with no `path`, its instructions and the list of its files. */
  async readSkill(name: string, path = ""): Promise<FileContent> {
    const request = wire.ReadSkillRequest.create({ name, path });
    const pieces = [];
    for (;;) {
      const piece = (await this.#routers.request(RouterService.readSkill, request, this.#unary)).content!;
      pieces.push(piece.data);
      request.offset += piece.data.length;
      if (!piece.data.length || request.offset >= piece.size) return { ...piece, data: Buffer.concat(pieces) };
    }
  }

  /** Waits for a decision on one of this caller's approvals, and returns it as it then stands. */
  async waitApproval(
    id: string,
    ms: number,
    options: Pick<CallOptions, "signal" | "userToken"> = {},
  ): Promise<Approval> {
    for (const deadline = Date.now() + ms; ;) {
      const waitMs = Math.floor(Math.max(0, Math.min(deadline - Date.now(), PATIENCE_MS / 2)));
      const request = wire.WaitApprovalRequest.create({ id, waitMs });
      const { approval } = await this.#routers.request(RouterService.waitApproval, request, {
        ...this.#unary,
        ...options,
      });
      if (approval?.state !== ApprovalState.APPROVAL_STATE_PENDING || !waitMs) return approval!;
    }
  }

  /** Passes on the end user's answer to one of this caller's approvals. Needs the scope `confirm_for_user`. */
  async confirmApproval(id: string, user: string, confirmed: boolean): Promise<Approval> {
    const request = wire.ConfirmApprovalRequest.create({ id, user, confirmed });
    return (await this.#routers.request(RouterService.confirmApproval, request, this.#unary)).approval!;
  }
}
