import { readFileSync } from "node:fs";

import { SetupError } from "./errors.js";

/** PEM files: the authorities to trust in place of Node's, and this process's certificate and key. */
export interface Tls {
  ca?: string;
  cert?: string;
  key?: string;
  /** Whether a worker takes only routers that have a certificate from `ca`. */
  mutual?: boolean;
}

/** A setting that is not given comes from its SKILLWAY_* variable. */
export interface WorkerOptions {
  registry?: string | string[];
  listen?: string;
  advertise?: string;
  token?: string;
  tls?: Tls;
  allowPlaintext?: boolean;
  buildId?: string;
  maxCalls?: number;
  drainTimeMs?: number;
}

export function setting(name: string, otherwise = ""): string {
  return process.env[`SKILLWAY_${name}`]?.trim() || otherwise;
}

function matching(name: string, otherwise: string, pattern: RegExp, expected: string): RegExpExecArray {
  const match = pattern.exec(setting(name, otherwise));
  if (!match) throw new SetupError(`SKILLWAY_${name} must be ${expected}`);
  return match;
}

function flag(name: string): boolean {
  return matching(name, "false", /^(true|false)$/, "true or false")[0] === "true";
}

function milliseconds(name: string, otherwise: string): number {
  const [, amount, unit] = matching(name, otherwise, /^(\d+(?:\.\d+)?) ?(ms|s|m|h)$/, "a time such as 500ms or 30s");
  return Number(amount) * { ms: 1, s: 1000, m: 60_000, h: 3_600_000 }[unit as "ms" | "s" | "m" | "h"];
}

export function workerSettings(options: WorkerOptions) {
  return {
    registry: addresses(options.registry ?? setting("REGISTRY", "http://127.0.0.1:7410")),
    listen: options.listen ?? setting("LISTEN", "127.0.0.1:0"),
    advertise: options.advertise ?? setting("ADVERTISE"),
    token: options.token ?? setting("TOKEN"),
    tls: readTls(options.tls),
    allowPlaintext: options.allowPlaintext ?? flag("ALLOW_PLAINTEXT"),
    buildId: options.buildId ?? setting("BUILD_ID"),
    maxCalls: options.maxCalls ?? Number(matching("MAX_CALLS", "4096", /^\d+$/, "a whole number")[0]),
    drainTimeMs: options.drainTimeMs ?? milliseconds("DRAIN_TIME", "60s"),
  };
}

export type WorkerSettings = ReturnType<typeof workerSettings>;
export type TlsFiles = ReturnType<typeof readTls>;

export function readTls(given?: Tls) {
  const { ca, cert, key, mutual } = given ?? {
    ca: setting("TLS_CA"),
    cert: setting("TLS_CERT"),
    key: setting("TLS_KEY"),
    mutual: flag("TLS_MUTUAL"),
  };
  if (!cert !== !key) throw new SetupError("SKILLWAY_TLS_CERT and SKILLWAY_TLS_KEY go together; one is missing");
  if (mutual && !(ca && cert)) throw new SetupError("mutual TLS needs SKILLWAY_TLS_CERT, _KEY and _CA");
  return { ca: readPem(ca), cert: readPem(cert), key: readPem(key), mutual: Boolean(mutual) };
}

function readPem(file?: string): Buffer | null {
  if (!file) return null;
  let content;
  try {
    content = readFileSync(file);
  } catch (cause) {
    throw new SetupError((cause as Error).message, { cause });
  }
  if (!content.includes("-----BEGIN")) throw new SetupError(`${file} is not a PEM file`);
  return content;
}

export interface Address {
  /** An IPv6 address keeps its brackets. */
  host: string;
  port: number;
  tls: boolean;
}

export function address(text: string): Address {
  const written = text.includes("://") ? text.trim() : `http://${text.trim()}`;
  const url = URL.canParse(written) ? new URL(written) : undefined;
  if (!url || !["http:", "https:"].includes(url.protocol) || url.pathname !== "/") {
    throw new SetupError(`${JSON.stringify(text)} is not an address; write it like http://127.0.0.1:7400`);
  }
  const tls = url.protocol === "https:";
  return { host: url.hostname, port: Number(url.port || (tls ? 443 : 80)), tls };
}

export function addresses(given: string | string[]): Address[] {
  if (!given.length) throw new SetupError("no address is set");
  return (typeof given === "string" ? given.split(",") : given).map(address);
}

export function urlOf({ host, port, tls }: Address): string {
  return `${tls ? "https" : "http"}://${host}:${port}`;
}
