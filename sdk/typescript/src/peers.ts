import * as grpc from "@grpc/grpc-js";

import { Connection, type Method } from "./connection.js";
import { fromStatus, hasReason, MAY_HAVE_RUN, MeshError, SetupError } from "./errors.js";
import { atLimit } from "./limits.js";
import { address, type Address, type TlsFiles, urlOf } from "./settings.js";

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
    return (this.#current ??= new Connection(this.#leader ?? this.#addresses[0]!, this.#tls));
  }

  /** Moves later requests to another server. Those that have been sent go on. */
  abandon(connection = this.#current, leader = ""): void {
    if (!connection || connection !== this.#current) return;
    this.#current = undefined;
    this.#leader = leader ? address(leader) : undefined;
    this.#addresses.sort((a, b) => Number(a === connection.address) - Number(b === connection.address));
    connection.close();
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

  /** The messages of a server's stream, which is for the reader to close: any other end is an error. */
  async *follow<Request, Response>(
    { path, requestSerialize, responseDeserialize }: Method<Request, Response>,
    request: Request,
    { userToken, signal }: Pick<RequestOptions, "userToken" | "signal">,
  ): AsyncGenerator<Response, never> {
    signal?.throwIfAborted();
    const [connection, metadata] = [this.connection(), this.metadata(userToken)];
    const rpc = connection.open((client) =>
      client.makeServerStreamRequest(path, requestSerialize, responseDeserialize, request, metadata),
    );
    let failure = new MeshError("UNAVAILABLE", "the stream ended early", MAY_HAVE_RUN);
    rpc.on("error", () => {});
    rpc.on("status", (status: grpc.StatusObject) => {
      if (status.code !== grpc.status.OK) failure = fromStatus(status);
    });
    const release = atLimit({ signal }, () => rpc.cancel());
    try {
      for await (const message of rpc) yield message as Response;
    } catch {
      // The status tells the same.
    } finally {
      release();
      rpc.cancel();
    }
    signal?.throwIfAborted();
    if (failure.reason === "UNAVAILABLE") this.abandon(connection);
    throw failure;
  }

  #send<Request, Response>(
    connection: Connection,
    { path, requestSerialize, responseDeserialize }: Method<Request, Response>,
    request: Request,
    { patienceMs, userToken, signal }: RequestOptions,
  ): Promise<Response> {
    return new Promise((resolve, reject) => {
      const [metadata, limits] = [this.metadata(userToken), { deadline: Date.now() + patienceMs }];
      const release = atLimit({ signal }, () => rpc.cancel());
      const settle = (error: grpc.ServiceError | null, response?: Response) => {
        release();
        if (error) reject(fromStatus(error));
        else resolve(response!);
      };
      const rpc = connection.open((client) =>
        client.makeUnaryRequest(path, requestSerialize, responseDeserialize, request, metadata, limits, settle),
      );
    });
  }
}
