import type { Writable } from "node:stream";

export const MAX_PAYLOAD_BYTES = 64 << 20;
export const ENVELOPE_BYTES = 256 << 10;
export const MAX_OPEN_CALLS = 16_384;
export const PART_LENGTH = 32 << 10;

const MAX_QUEUED_FRAMES = 4096;
const MAX_QUEUED_LENGTH = 16 << 20;

/** For both ends. `Connection` tells why there is no keepalive. */
export const GRPC_OPTIONS = {
  "grpc.max_receive_message_length": MAX_PAYLOAD_BYTES + ENVELOPE_BYTES,
  "grpc.enable_channelz": 0,
  "grpc-node.flow_control_window": 1 << 20,
};

/** About `bytes` bytes of the text at most. */
export function clip(text: unknown, bytes: number): string {
  return Buffer.from(String(text).slice(0, bytes)).toString("utf8", 0, bytes);
}

interface Large<Frame> {
  payload: string;
  written: number;
  last: Frame;
}

/** Frames that wait to be written. Small ones go first; large payloads follow a piece at a time. */
export class Outbox<Frame> {
  readonly #small: [Frame, number][] = [];
  readonly #large = new Map<number, Large<Frame>>();
  #length = 0;
  #closed = false;

  constructor(
    private readonly stream: Writable,
    private readonly hooks: {
      part(id: number, piece: string): Frame;
      /** Called as a frame leaves; false drops it. */
      leaving?(frame: Frame): boolean;
      emptied?(): void;
    },
  ) {
    stream.on("drain", () => this.#flush());
  }

  get backedUp(): boolean {
    return this.#small.length >= MAX_QUEUED_FRAMES || this.#length >= MAX_QUEUED_LENGTH;
  }

  push(frame: Frame, length = 0): void {
    this.#small.push([frame, length]);
    this.#length += length;
    this.#flush();
  }

  pushInPieces(id: number, payload: string, last: Frame): void {
    this.#large.set(id, { payload, written: 0, last });
    this.#length += payload.length;
    this.#flush();
  }

  discardPieces(id: number): void {
    this.#length -= this.#large.get(id)?.payload.length ?? 0;
    this.#large.delete(id);
  }

  /** Ends the stream once the queue is empty. */
  close(): void {
    this.#closed = true;
    this.#flush();
  }

  #flush(): void {
    while (this.stream.writable && !this.stream.writableNeedDrain) {
      const frame = this.#next();
      if (!frame) {
        if (this.#closed) this.stream.end();
        return this.hooks.emptied?.();
      }
      if (this.hooks.leaving?.(frame) ?? true) this.stream.write(frame);
    }
  }

  #next(): Frame | undefined {
    const small = this.#small.shift();
    if (small) {
      this.#length -= small[1];
      return small[0];
    }
    for (const [id, large] of this.#large) {
      const { payload, written } = large;
      if (written >= payload.length) {
        this.discardPieces(id);
        return large.last;
      }
      const splitsPair = (payload.codePointAt(written + PART_LENGTH - 1) ?? 0) > 0xffff;
      large.written += PART_LENGTH + Number(splitsPair);
      return this.hooks.part(id, payload.slice(written, large.written));
    }
  }
}
