import { lookup } from "node:dns/promises";
import { isIPv6 } from "node:net";
import { promisify } from "node:util";

import { type Server, ServerCredentials } from "@grpc/grpc-js";

import { SetupError } from "./errors.js";
import { address, urlOf, type WorkerSettings } from "./settings.js";

const bracketed = (host: string) => (isIPv6(host) ? `[${host}]` : host);

/** Binds the worker's port, unless that would expose it, and returns the URL for routers. */
export async function bind(server: Server, settings: WorkerSettings): Promise<string> {
  const { listen, advertise, token, allowPlaintext } = settings;
  const { ca, cert, key, mutual } = settings.tls;
  const cannotListen = (cause: Error): never => {
    throw new SetupError(`cannot listen on ${listen}: ${cause.message}`, { cause });
  };
  const wanted = address(listen);
  const { address: ip } = await lookup(wanted.host.replace(/[[\]]/g, "")).catch(cannotListen);
  const exposed = !ip.startsWith("127.") && ip !== "::1";
  if (exposed && !token) {
    throw new SetupError(`refusing to listen on ${listen}, beyond loopback, with no credentials; set SKILLWAY_TOKEN`);
  }
  if (exposed && !cert && !allowPlaintext) {
    throw new SetupError(
      `refusing to listen on ${listen}, beyond loopback, without TLS; set SKILLWAY_TLS_CERT and SKILLWAY_TLS_KEY, ` +
        "or SKILLWAY_ALLOW_PLAINTEXT=true if a proxy or the network encrypts for you",
    );
  }
  if ((ip === "0.0.0.0" || ip === "::") && !advertise) {
    throw new SetupError(`routers cannot connect to ${listen}; say where they reach the worker in SKILLWAY_ADVERTISE`);
  }
  const credentials =
    cert && key
      ? ServerCredentials.createSsl(mutual ? ca : null, [{ cert_chain: cert, private_key: key }], mutual)
      : ServerCredentials.createInsecure();
  const target = `${bracketed(ip)}:${wanted.port}`;
  const port = await promisify(server.bindAsync.bind(server))(target, credentials).catch(cannotListen);

  const reachable = bracketed(advertise || ip);
  if (reachable.includes("://")) return urlOf(address(reachable));
  return urlOf(address(`${cert ? "https" : "http"}://${reachable}${/:\d+$/.test(reachable) ? "" : `:${port}`}`));
}
