import { timingSafeEqual } from "node:crypto";

import { Metadata, type ServerDuplexStream, status } from "@grpc/grpc-js";

import { MAX_PAYLOAD_BYTES, Outbox, PART_LENGTH } from "./frames.js";
import type { Progress } from "./generated/skillway/v1/call.js";
import type {
  ExecuteRequest,
  ExecuteResponse,
  ExecuteStreamRequest,
  ExecuteStreamResponse,
  WorkerServer,
} from "./generated/skillway/v1/worker.js";
import { notStarted, type Runner } from "./runner.js";

/** Calls are still taken this long after `Draining`. They may have been on their way when it was sent. */
const DRAIN_NOTICE_MS = 5000;

const STRANGER = { code: status.UNAUTHENTICATED, details: "a worker takes calls only from routers" };

/** The gRPC service that routers call, and a function that announces a shutdown on its streams. */
export function workerService(runner: Runner, callToken: string): { handlers: WorkerServer; drain(): void } {
  const expected = Buffer.from(`Bearer ${callToken}`);
  const admits = (metadata: Metadata) => {
    const presented = Buffer.from(metadata.get("authorization")[0] ?? "");
    return presented.length === expected.length && timingSafeEqual(presented, expected);
  };
  const streams = new Set<RouterStream>();
  let draining = false;
  return {
    handlers: {
      execute(rpc, reply) {
        if (!admits(rpc.metadata)) return reply(STRANGER);
        const cancel = runner.start(rpc.request, (response) => reply(null, response));
        if (cancel) rpc.once("cancelled", cancel);
      },
      executeStream(rpc) {
        if (!admits(rpc.metadata)) return void rpc.emit("error", STRANGER);
        rpc.sendMetadata(new Metadata());
        const stream = new RouterStream(runner, rpc);
        streams.add(stream);
        // This event also follows a normal end.
        rpc.once("cancelled", () => {
          streams.delete(stream);
          stream.abort();
        });
        if (draining) stream.drain();
      },
      readFile(rpc, reply) {
        const missing = { code: status.NOT_FOUND, details: `${rpc.request.skill} has no instructions or files` };
        reply(admits(rpc.metadata) ? missing : STRANGER);
      },
    },
    drain() {
      draining = true;
      streams.forEach((stream) => stream.drain());
    },
  };
}

/** The calls of one router connection. */
class RouterStream {
  readonly #outbox: Outbox<ExecuteStreamResponse>;
  readonly #running = new Map<number, () => void>();
  /** Arguments that are coming in pieces; null once their call has been refused. */
  readonly #arriving = new Map<number, string | null>();
  #arrivingLength = 0;
  #takesCalls = true;

  constructor(
    private readonly runner: Runner,
    private readonly rpc: ServerDuplexStream<ExecuteStreamRequest, ExecuteStreamResponse>,
  ) {
    this.#outbox = new Outbox<ExecuteStreamResponse>(rpc, {
      part: (id, outputPart) => ({ id, outputPart }),
      emptied: () => rpc.resume(),
    });
    rpc.on("data", (frame: ExecuteStreamRequest) => this.#take(frame));
    rpc.on("end", () => this.#retire());
  }

  drain(): void {
    this.#outbox.push({ id: 0, draining: {} });
    setTimeout(() => this.#retire(), DRAIN_NOTICE_MS).unref();
  }

  abort(): void {
    this.#running.forEach((cancel) => cancel());
  }

  #retire(): void {
    this.#takesCalls = false;
    if (!this.#running.size) this.#outbox.close();
  }

  #take({ id, call, argumentsPart, cancel }: ExecuteStreamRequest): void {
    if (call) {
      const pieces = this.#takePieces(id);
      if (pieces) call.argumentsJson = pieces + call.argumentsJson;
      if (pieces !== null) this.#start(id, call);
    } else if (argumentsPart) {
      this.#addPiece(id, argumentsPart);
    } else if (cancel) {
      this.#takePieces(id);
      this.#outbox.discardPieces(id);
      this.#running.get(id)?.();
      this.#forget(id);
    }
    if (this.#outbox.backedUp) this.rpc.pause();
  }

  #start(id: number, call: ExecuteRequest): void {
    if (!this.#takesCalls) return this.#answer(id, notStarted("the worker is stopping"));
    const report = (progress: Progress) => this.#outbox.backedUp || this.#outbox.push({ id, progress });
    const cancel = this.runner.start(call, (response) => this.#answer(id, response), report);
    if (cancel) this.#running.set(id, cancel);
  }

  #answer(id: number, result: ExecuteResponse): void {
    const { outputJson = "" } = result;
    if (outputJson.length <= PART_LENGTH) this.#outbox.push({ id, result }, outputJson.length);
    else this.#outbox.pushInPieces(id, outputJson, { id, result: { ...result, outputJson: "" } });
    this.#forget(id);
  }

  #forget(id: number): void {
    this.#running.delete(id);
    if (!this.#takesCalls) this.#retire();
  }

  #addPiece(id: number, piece: string): void {
    const before = this.#arriving.get(id);
    if (before === null) return;
    this.#arriving.set(id, (before ?? "") + piece);
    this.#arrivingLength += piece.length;
    if (this.#arrivingLength <= 2 * MAX_PAYLOAD_BYTES) return;
    this.#takePieces(id);
    this.#arriving.set(id, null);
    this.#answer(id, notStarted("too many large arguments"));
  }

  #takePieces(id: number): string | null | undefined {
    const pieces = this.#arriving.get(id);
    this.#arriving.delete(id);
    this.#arrivingLength -= pieces?.length ?? 0;
    return pieces;
  }
}
