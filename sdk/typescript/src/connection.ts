import * as grpc from "@grpc/grpc-js";

import { GRPC_OPTIONS } from "./frames.js";
import type { Address, TlsFiles } from "./settings.js";

const CHANNEL_OPTIONS: grpc.ChannelOptions = {
  ...GRPC_OPTIONS,
  // A new channel must connect now, rather than share the last one's backoff.
  "grpc.use_local_subchannel_pool": 1,
  "grpc.enable_http_proxy": 0,
  "grpc.enable_retries": 0,
  "grpc.service_config": '{"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]}',
};

const CHECK_INTERVAL_MS = 4000;
const CHECK_PATIENCE_MS = 5000;

export interface Method<Request, Response> {
  path: string;
  requestSerialize: (request: Request) => Buffer;
  responseDeserialize: (bytes: Buffer) => Response;
}

/**
 * A channel to one server, which ends its RPCs when the server goes silent.
 *
 * It asks by health checks. gRPC's own keepalive will not do: Node fails a ping on a draining connection, and grpc-js
 * then drops the calls that the server is still running.
 */
export class Connection {
  readonly #client: grpc.Client;
  readonly #rpcs = new Set<grpc.ClientUnaryCall>();
  #watching = false;
  #closing = false;

  constructor(
    readonly address: Address,
    { ca, key, cert }: TlsFiles,
  ) {
    const credentials = address.tls ? grpc.credentials.createSsl(ca, key, cert) : grpc.credentials.createInsecure();
    this.#client = new grpc.Client(`dns:${address.host}:${address.port}`, credentials, CHANNEL_OPTIONS);
  }

  /** Makes an RPC, and keeps the channel open and watched until that has ended. */
  open<Rpc extends grpc.ClientUnaryCall>(start: (client: grpc.Client) => Rpc): Rpc {
    const rpc = start(this.#client);
    this.#rpcs.add(rpc);
    rpc.once("status", () => {
      this.#rpcs.delete(rpc);
      if (this.#closing) this.close();
    });
    if (!this.#watching) this.#checkLater();
    return rpc;
  }

  /** Disconnects once the open RPCs have ended. */
  close(): void {
    this.#closing = true;
    if (!this.#rpcs.size) this.#client.close();
  }

  #checkLater(): void {
    this.#watching = this.#rpcs.size > 0;
    if (this.#watching) setTimeout(() => void this.#check(), CHECK_INTERVAL_MS).unref();
  }

  async #check(): Promise<void> {
    // Twice, because a check also times out when this process's own event loop was blocked.
    if ((await this.#isSilent()) && (await this.#isSilent())) {
      for (const rpc of this.#rpcs) rpc.call?.cancelWithStatus(grpc.status.UNAVAILABLE, "the server went silent");
    }
    this.#checkLater();
  }

  /** A refusal is no silence: a draining server takes no new requests, and still finishes its calls. */
  #isSilent(): Promise<boolean> {
    return new Promise((resolve) => {
      if (!this.#rpcs.size) return resolve(false);
      const same = (bytes: Buffer) => bytes;
      const limits = { deadline: Date.now() + CHECK_PATIENCE_MS };
      this.#client.makeUnaryRequest("/grpc.health.v1.Health/Check", same, same, Buffer.alloc(0), limits, (error) =>
        resolve(error?.code === grpc.status.DEADLINE_EXCEEDED),
      );
    });
  }
}
