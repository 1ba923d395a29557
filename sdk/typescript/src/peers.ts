import * as grpc from "@grpc/grpc-js";

import { fromStatus, hasReason, MeshError, SetupError } from "./errors.js";
import { GRPC_OPTIONS } from "./frames.js";
import { address, type Address, type TlsFiles, urlOf } from "./settings.js";

const CHANNEL_OPTIONS: grpc.ChannelOptions = {
  ...GRPC_OPTIONS,
  // A new channel must connect now, rather than share the last one's backoff.
  "grpc.use_local_subchannel_pool": 1,
  "grpc.enable_http_proxy": 0,
  "grpc.enable_retries": 0,
  "grpc.service_config": '{"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]}',
};

interface Method<Request, Response> {
  path: string;
  requestSerialize: (request: Request) => Buffer;
  responseDeserialize: (bytes: Buffer) => Response;
}

export interface Connection {
  client: grpc.Client;
  address: Address;
}

export interface RequestOptions {
  /** How long one server may take. */
  patienceMs: number;
  userToken?: string;
  signal?: AbortSignal;
  /** Set for a request that may run a skill, which is sent again only if it surely did not. */
  once?: boolean;
}

/** Interchangeable servers, and a connection to one of them. */
export class Peers {
  #addresses: Address[];
  #leader?: Address;
  #current?: Connection;
  readonly #token: string;
  readonly #tls: TlsFiles;

  constructor(addresses: Address[], token: string, tls: TlsFiles) {
    const first = Math.floor(Math.random() * addresses.length);
    this.#addresses = [...addresses.slice(first), ...addresses.slice(0, first)];
    this.#token = token.trim();
    this.#tls = tls;
    if (/[^ -~]/.test(this.#token)) throw new SetupError("the token has a character that no token has");
  }

  metadata(userToken?: string): grpc.Metadata {
    const metadata = new grpc.Metadata();
    if (this.#token) metadata.set("authorization", `Bearer ${this.#token}`);
    if (userToken) metadata.set("x-user-token", userToken.trim());
    return metadata;
  }

  connection(): Connection {
    if (this.#current) return this.#current;
    const address = this.#leader ?? this.#addresses[0]!;
    const { ca, key, cert } = this.#tls;
    const credentials = address.tls ? grpc.credentials.createSsl(ca, key, cert) : grpc.credentials.createInsecure();
    const client = new grpc.Client(`dns:${address.host}:${address.port}`, credentials, CHANNEL_OPTIONS);
    return (this.#current = { client, address });
  }

  /** Moves later requests to another server. Those that have been sent go on. */
  abandon(connection = this.#current, leader = ""): void {
    if (!connection || connection !== this.#current) return;
    this.#current = undefined;
    this.#leader = leader ? address(leader) : undefined;
    this.#addresses.sort((a, b) => Number(a === connection.address) - Number(b === connection.address));
    connection.client.close();
  }

  /** Makes a unary request, leaving a server that is unavailable, does not lead, or is too slow. */
  async request<Request, Response>(
    method: Method<Request, Response>,
    request: Request,
    options: RequestOptions,
  ): Promise<Response> {
    for (let triesLeft = this.#addresses.length + 1; ; triesLeft--) {
      const connection = this.connection();
      try {
        return await this.#send(connection, method, request, options);
      } catch (error) {
        options.signal?.throwIfAborted();
        if (!hasReason(error, "UNAVAILABLE", "NOT_LEADER")) throw error;
        this.abandon(connection, error.leader);
        if (triesLeft > 0 && (!options.once || error.handler === "never_ran")) continue;
        const { status, handler } = error;
        throw new MeshError(error.reason, `${urlOf(connection.address)}: ${error.message}`, { status, handler });
      }
    }
  }

  #send<Request, Response>(
    { client }: Connection,
    { path, requestSerialize, responseDeserialize }: Method<Request, Response>,
    request: Request,
    { patienceMs, userToken, signal }: RequestOptions,
  ): Promise<Response> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const settle = (error: grpc.ServiceError | null, response?: Response) => {
        signal?.removeEventListener("abort", cancel);
        if (error) reject(fromStatus(error));
        else resolve(response!);
      };
      const [metadata, limits] = [this.metadata(userToken), { deadline: Date.now() + patienceMs }];
      const call = client.makeUnaryRequest(
        path,
        requestSerialize,
        responseDeserialize,
        request,
        metadata,
        limits,
        settle,
      );
      const cancel = () => call.cancel();
      signal?.addEventListener("abort", cancel);
    });
  }
}
