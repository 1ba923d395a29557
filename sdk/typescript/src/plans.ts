import type { ServiceError } from "@grpc/grpc-js";

import { fromStatus, hasReason, MAY_HAVE_RUN, MeshError, outcomeUnknown } from "./errors.js";
import { type PlanReport, RunPlanRequest, type RunPlanResponse } from "./generated/skillway/v1/plan.js";
import { RouterService } from "./generated/skillway/v1/router.js";
import { stringifyJson } from "./json.js";
import type { Peers } from "./peers.js";

/** How many routers one plan is offered to. */
const MAX_TRIES = 4;

/** Any field of the request, such as `dryRun` or `idempotencyKey`, and these. */
export interface PlanOptions extends Partial<Omit<RunPlanRequest, "planJson">> {
  /** Called as steps begin, progress and end. */
  onEvent?: (event: RunPlanResponse) => void;
  signal?: AbortSignal;
  userToken?: string;
}

export async function runPlan(
  routers: Peers,
  findRouter: () => Promise<void>,
  plan: object | string,
  options: PlanOptions,
): Promise<PlanReport> {
  const request = RunPlanRequest.create({
    ...options,
    planJson: typeof plan === "string" ? plan : stringifyJson(plan),
  });
  let lost: MeshError | undefined;
  for (let tries = 1; ; tries++) {
    try {
      await findRouter();
      return await follow(routers, request, options);
    } catch (error) {
      options.signal?.throwIfAborted();
      if (!(error instanceof MeshError)) throw error;
      const unavailable = error.reason === "UNAVAILABLE";
      if (unavailable && error.handler !== "never_ran" && !request.dryRun) lost = outcomeUnknown(error);
      if (!unavailable || tries === MAX_TRIES || (lost && !request.idempotencyKey)) throw lost ?? error;
    }
  }
}

async function follow(routers: Peers, request: RunPlanRequest, { onEvent, signal, userToken }: PlanOptions) {
  signal?.throwIfAborted();
  const { path, requestSerialize, responseDeserialize } = RouterService.runPlan;
  const connection = routers.connection();
  const metadata = routers.metadata(userToken);
  const rpc = connection.client.makeServerStreamRequest(path, requestSerialize, responseDeserialize, request, metadata);
  const cancel = () => rpc.cancel();
  let failure = new MeshError("UNAVAILABLE", "the stream ended early", MAY_HAVE_RUN);
  signal?.addEventListener("abort", cancel);
  try {
    return await new Promise<PlanReport>((resolve, reject: (error: unknown) => void) => {
      rpc.on("data", (event: RunPlanResponse) => {
        if (event.report) resolve(event.report);
        else Promise.resolve(event).then(onEvent).catch(reject);
      });
      rpc.on("error", (status: ServiceError) => (failure = fromStatus(status)));
      // Events that came before the status may still be in the stream's buffer.
      rpc.on("status", () => setImmediate(() => reject(failure)));
    });
  } catch (error) {
    if (hasReason(error, "UNAVAILABLE") && !signal?.aborted) routers.abandon(connection);
    throw error;
  } finally {
    signal?.removeEventListener("abort", cancel);
    cancel();
  }
}
