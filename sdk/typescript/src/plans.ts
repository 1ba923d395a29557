import { type Arguments, jsonText } from "./call.js";
import { MeshError, outcomeUnknown } from "./errors.js";
import { type PlanReport, RunPlanRequest, type RunPlanResponse } from "./generated/skillway/v1/plan.js";
import { RouterService } from "./generated/skillway/v1/router.js";
import { within } from "./limits.js";
import type { Peers } from "./peers.js";
import { findRouter, MAX_MOVES } from "./session.js";

/** Any field of the request, such as `dryRun` or `idempotencyKey`, and these. */
export interface PlanOptions extends Partial<Omit<RunPlanRequest, "planJson">> {
  /** Called as steps begin, progress and end. */
  onEvent?: (event: RunPlanResponse) => void;
  signal?: AbortSignal;
  userToken?: string;
}

export async function runPlan(routers: Peers, plan: Arguments, options: PlanOptions): Promise<PlanReport> {
  const request = RunPlanRequest.create({ ...options, planJson: jsonText(plan) });
  let lost: MeshError | undefined;
  for (let moves = 0; ; moves++) {
    try {
      await within(options, () => findRouter(routers));
      for await (const event of routers.follow(RouterService.runPlan, request, options)) {
        if (event.report) return event.report;
        options.onEvent?.(event);
      }
    } catch (error) {
      options.signal?.throwIfAborted();
      if (!(error instanceof MeshError)) throw error;
      const unavailable = error.reason === "UNAVAILABLE";
      if (unavailable && error.handler !== "never_ran" && !request.dryRun) lost = outcomeUnknown(error);
      if (!unavailable || moves === MAX_MOVES || (lost && !request.idempotencyKey)) throw lost ?? error;
    }
  }
}
