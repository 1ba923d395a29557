import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

import { Server } from "@grpc/grpc-js";

import { buildId } from "./build-id.js";
import { MeshError, SetupError } from "./errors.js";
import { GRPC_OPTIONS } from "./frames.js";
import { WorkerService } from "./generated/skillway/v1/worker.js";
import { after } from "./limits.js";
import { bind } from "./listen.js";
import { Peers } from "./peers.js";
import { Registration } from "./registration.js";
import { Runner } from "./runner.js";
import { workerService } from "./service.js";
import { type WorkerOptions, workerSettings } from "./settings.js";
import type { Skill } from "./skill.js";

/** After deregistering, how long the worker stays open for the routers that have yet to hear of it. */
const NEWS_DELAY_MS = 100;

export interface RunningWorker {
  url: string;
  /** Leaves the mesh, lets the running calls finish, and stops. */
  stop(): Promise<void>;
}

interface Hooks {
  /** Runs before the worker registers. If it throws, the worker does not start. */
  onStart?(): unknown;
  /** Runs after the last call has ended. */
  onStop?(): unknown;
}

/** Serves skills to routers and keeps them registered. */
export class Worker {
  readonly #skills: Skill[];
  readonly #options: WorkerOptions & Hooks;

  constructor(skills: Skill[], options: WorkerOptions & Hooks = {}) {
    const seen = new Set<string>();
    for (const { name, version = "" } of skills.map((skill) => skill.contract)) {
      if (seen.has(`${name}@${version}`)) throw new SetupError(`the worker has two skills named ${name}`);
      seen.add(`${name}@${version}`);
    }
    this.#skills = skills;
    this.#options = options;
  }

  /** Serves until SIGTERM or SIGINT, drains, and ends the process. A second signal ends it at once. */
  async run(): Promise<never> {
    const stop = new AbortController();
    for (const name of ["SIGTERM", "SIGINT"]) {
      process.on(name, () => (stop.signal.aborted ? process.exit(130) : stop.abort()));
    }
    const stopped = once(stop.signal, "abort");
    try {
      const running = await this.start(stop.signal);
      console.error(`skillway: serving ${this.#skills.length} skills at ${running.url}`);
      await stopped;
      await running.stop();
    } catch (error) {
      if (error instanceof SetupError || error instanceof MeshError) {
        console.error(`skillway: ${error.message}`);
        process.exit(1);
      }
      if (!stop.signal.aborted || (error as Error | undefined)?.name !== "AbortError") throw error;
    }
    process.exit(0);
  }

  /** Listens and registers, waiting for a registry until `signal` aborts. */
  async start(signal?: AbortSignal): Promise<RunningWorker> {
    const settings = workerSettings(this.#options);
    const registries = new Peers(settings.registry, settings.token, settings.tls);
    const callToken = randomBytes(24).toString("hex");
    const runner = new Runner(this.#skills, settings.maxCalls);
    const service = workerService(runner, callToken);
    const server = new Server(GRPC_OPTIONS);
    server.addService(WorkerService, service.handlers);
    const drain = async () => {
      service.drain();
      const closed = new Promise((resolve) => server.tryShutdown(resolve));
      let timer;
      const late = new Promise((resolve) => (timer = after(settings.drainTimeMs, () => resolve(true))));
      if (await Promise.race([closed.then(() => runner.idle()), late])) {
        console.warn("skillway: stopping with calls still running");
      }
      clearTimeout(timer);
      server.forceShutdown();
      registries.abandon();
    };
    let started = false;
    try {
      const url = await bind(server, settings);
      await this.#options.onStart?.();
      started = true;
      const worker = { address: url, callToken, buildId: settings.buildId || buildId() };
      const registration = new Registration(registries, this.#skills, worker);
      await registration.join(signal);
      const leaving = new AbortController();
      const renewing = registration.keepAlive(leaving.signal);
      const stop = async () => {
        leaving.abort();
        await renewing;
        await registration.leave();
        await sleep(NEWS_DELAY_MS);
        await drain();
        await this.#options.onStop?.();
      };
      let stopping: Promise<void> | undefined;
      return { url, stop: () => (stopping ??= stop()) };
    } catch (error) {
      await drain();
      if (started) await this.#options.onStop?.();
      throw error;
    }
  }
}
