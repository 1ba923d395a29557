import type { ClientDuplexStream, StatusObject } from "@grpc/grpc-js";

import type { Connection } from "./connection.js";
import { fromFrame, MAY_HAVE_RUN, MeshError } from "./errors.js";
import { MAX_OPEN_CALLS, MAX_PAYLOAD_BYTES, Outbox, PART_LENGTH } from "./frames.js";
import type { Progress } from "./generated/skillway/v1/call.js";
import {
  type InvokeRequest,
  type InvokeResponse,
  type InvokeStreamRequest,
  type InvokeStreamResponse,
  RouterService,
} from "./generated/skillway/v1/router.js";
import { atLimit, type Limits } from "./limits.js";
import type { Peers } from "./peers.js";

/** An open stream keeps Node running, so one with no calls is closed after this long. */
const IDLE_MS = 250;

/** The stream ended after the call was written. */
export class StreamLost extends Error {}

interface OpenCall {
  resolve(response: InvokeResponse): void;
  reject(error: unknown): void;
  onProgress?: (progress: Progress) => void;
  release(): void;
  output: string;
  sent: boolean;
}

/** Many calls on one InvokeStream. */
export class CallStream {
  readonly connection: Connection;
  takesCalls = true;
  /** Whether it was closed only for want of calls, so that its router is still good. */
  idled = false;
  readonly #rpc: ClientDuplexStream<InvokeStreamRequest, InvokeStreamResponse>;
  readonly #outbox: Outbox<InvokeStreamRequest>;
  readonly #calls = new Map<number, OpenCall>();
  readonly #idleTimer = setTimeout(() => this.#closeIfIdle(), IDLE_MS);
  #lastId = 0;

  constructor(routers: Peers) {
    const { path, requestSerialize, responseDeserialize } = RouterService.invokeStream;
    this.connection = routers.connection();
    this.#rpc = this.connection.open((client) =>
      client.makeBidiStreamRequest(path, requestSerialize, responseDeserialize, routers.metadata()),
    );
    this.#outbox = new Outbox<InvokeStreamRequest>(this.#rpc, {
      part: (id, argumentsPart) => ({ id, argumentsPart }),
      leaving: (frame) => {
        const call = this.#calls.get(frame.id);
        if (call && frame.call) call.sent = true;
        return Boolean(call ?? frame.cancel);
      },
    });
    this.#rpc.on("data", (frame: InvokeStreamResponse) => this.#take(frame));
    // The status follows, and tells the same.
    this.#rpc.on("error", () => {});
    this.#rpc.on("status", (status: StatusObject) => {
      this.takesCalls = false;
      // Frames that came before the status may still be in the stream's buffer.
      setImmediate(() => this.#end(status.details));
    });
  }

  call(request: InvokeRequest, onProgress: OpenCall["onProgress"], limits: Limits): Promise<InvokeResponse> {
    return new Promise((resolve, reject) => {
      if (!this.takesCalls) throw new MeshError("UNAVAILABLE", "the router closed the stream");
      if (this.#calls.size >= MAX_OPEN_CALLS) {
        throw new MeshError("OVERLOADED", `a client has ${MAX_OPEN_CALLS} open calls at most`);
      }
      const id = ++this.#lastId;
      const release = atLimit(limits, (reason) => this.#close(id, true)?.reject(reason));
      this.#calls.set(id, { resolve, reject, onProgress, release, output: "", sent: false });
      const { argumentsJson } = request;
      if (argumentsJson.length <= PART_LENGTH) this.#outbox.push({ id, call: request });
      else this.#outbox.pushInPieces(id, argumentsJson, { id, call: { ...request, argumentsJson: "" } });
    });
  }

  /** Takes no more calls, and closes the stream when the open ones have ended. */
  retire(): void {
    this.takesCalls = false;
    clearTimeout(this.#idleTimer);
    if (!this.#calls.size) this.#outbox.close();
  }

  #closeIfIdle(): void {
    if (this.#calls.size || !this.takesCalls) return;
    this.idled = true;
    this.retire();
  }

  #close(id: number, cancel = false): OpenCall | undefined {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    call?.release();
    if (cancel || !call?.sent) {
      this.#outbox.discardPieces(id);
      this.#outbox.push({ id, cancel: {} });
    }
    if (!this.takesCalls) this.retire();
    else if (!this.#calls.size) this.#idleTimer.refresh();
    return call;
  }

  #take({ id, result, error, outputPart, progress, draining }: InvokeStreamResponse): void {
    if (draining) return this.retire();
    const call = this.#calls.get(id);
    if (!call) return;
    if (result) {
      result.outputJson = call.output + result.outputJson;
      this.#close(id)?.resolve(result);
    } else if (error) {
      this.#close(id)?.reject(fromFrame(error));
    } else if (outputPart && (call.output += outputPart).length > MAX_PAYLOAD_BYTES) {
      const facts = { ...MAY_HAVE_RUN, handler: "ran" } as const;
      this.#close(id, true)?.reject(new MeshError("TOO_LARGE", "the result is over 64 MiB", facts));
    } else if (progress) {
      try {
        call.onProgress?.(progress);
      } catch (thrown) {
        this.#close(id, true)?.reject(thrown);
      }
    }
  }

  #end(cause: string): void {
    clearTimeout(this.#idleTimer);
    for (const call of this.#calls.values()) {
      call.release();
      call.reject(call.sent ? new StreamLost(cause) : new MeshError("UNAVAILABLE", cause));
    }
    this.#calls.clear();
  }
}
