export type { Answer, CallOptions } from "./call.js";
export { Client, type ClientOptions } from "./client.js";
export { Context } from "./context.js";
export type { Contract } from "./contract.js";
export { MeshError, RetryableError, SetupError, SkillError } from "./errors.js";
export type { Reason } from "./generated/reasons.js";
export { type Approval, ApprovalState } from "./generated/skillway/v1/approval.js";
export { type Progress, RunStatus } from "./generated/skillway/v1/call.js";
export type { Skill as SkillListing, WatchSkillsResponse } from "./generated/skillway/v1/router.js";
export {
  AskOutcome,
  type AskResponse,
  type SelectResponse,
  TaskOutcome,
  type Verdict,
} from "./generated/skillway/v1/selection.js";
export { type PlanReport, PlanStatus, StepState } from "./generated/skillway/v1/plan.js";
export type { PlanOptions } from "./plans.js";
export type { ToolFormat } from "./tools.js";
export { parseJson, stringifyJson } from "./json.js";
export type { Tls, WorkerOptions } from "./settings.js";
export { rawSkill, Skill, skill } from "./skill.js";
export { type RunningWorker, Worker } from "./worker.js";
