import type { CallOptions } from "./call.js";
import { CallStream, StreamLost } from "./call-stream.js";
import { MeshError, outcomeUnknown } from "./errors.js";
import {
  type InvokeRequest,
  type InvokeResponse,
  ListSkillsRequest,
  RouterService,
} from "./generated/skillway/v1/router.js";
import { within } from "./limits.js";
import type { Peers } from "./peers.js";

/** How often a call or a plan is moved to another router. */
export const MAX_MOVES = 4;
const OPEN_PATIENCE_MS = 3000;

/** Connects with a harmless request: gRPC does not tell a refused connection from one that broke mid-call. */
export async function findRouter(routers: Peers): Promise<void> {
  try {
    const probe = ListSkillsRequest.create({ pageSize: 1 });
    await routers.request(RouterService.listSkills, probe, { patienceMs: OPEN_PATIENCE_MS });
  } catch (error) {
    throw Object.assign(error as MeshError, { status: "rejected", handler: "never_ran" });
  }
}

/** A client's stream: opens it, and moves calls to another router when that is safe. */
export class Session {
  #stream?: CallStream;
  #opening?: Promise<CallStream>;

  constructor(private readonly routers: Peers) {}

  close(): void {
    this.#stream?.retire();
  }

  /** Sends the call again only when it was never sent, the router says that it never began, or it has a key. */
  async call(
    request: InvokeRequest,
    onProgress: CallOptions["onProgress"],
    signal?: AbortSignal,
  ): Promise<InvokeResponse> {
    const deadline = request.timeoutMs && performance.now() + request.timeoutMs;
    const limits = { signal, deadline };
    let lost: MeshError | undefined;
    for (let moves = 0; ; moves++) {
      let stream: CallStream | undefined;
      try {
        stream = this.#stream?.takesCalls ? this.#stream : await within(limits, () => this.#reopen());
        const timeoutMs = deadline && Math.max(1, Math.ceil(deadline - performance.now()));
        return await stream.call({ ...request, timeoutMs }, onProgress, limits);
      } catch (error) {
        if (error instanceof StreamLost) {
          lost = outcomeUnknown(error);
          if (!request.idempotencyKey || moves === MAX_MOVES) throw lost;
        } else if (!(error instanceof MeshError) || error.handler !== "never_ran") {
          throw error;
        } else if (!stream || error.reason !== "UNAVAILABLE" || moves === MAX_MOVES) {
          // A refusal of a later try says nothing of the one that was lost.
          throw lost ?? error;
        }
        stream?.retire();
      }
    }
  }

  #reopen(): Promise<CallStream> {
    const open = async () => {
      if (this.#stream && !this.#stream.idled) this.routers.abandon(this.#stream.connection);
      await findRouter(this.routers);
      return (this.#stream = new CallStream(this.routers));
    };
    return (this.#opening ??= open().finally(() => (this.#opening = undefined)));
  }
}
