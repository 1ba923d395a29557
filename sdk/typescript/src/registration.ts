import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { hasReason } from "./errors.js";
import { RegisterRequest, RegistryService, type SkillOffer } from "./generated/skillway/v1/registry.js";
import { stringifyJson } from "./json.js";
import type { Peers } from "./peers.js";
import type { Skill } from "./skill.js";

/** A batch of contracts stays well under the 4 MiB that a request holds. */
const BATCH_BYTES = 1 << 20;
const BATCH_SKILLS = 1000;
const REGISTER_PATIENCE_MS = 15_000;
const HEARTBEAT_PATIENCE_MS = 1500;

function backoff(base: number, most: number, failures: number): number {
  return Math.min(base * 2 ** failures, most) * (0.5 + Math.random() / 2);
}

/** Tells a registry about the worker's skills, and keeps its lease. */
export class Registration {
  readonly #workerId = randomBytes(8).toString("hex");
  #intervalMs = 1000;

  constructor(
    private readonly registries: Peers,
    private readonly skills: Skill[],
    private readonly worker: { address: string; callToken: string; buildId: string },
  ) {}

  /** Registers, waiting for a registry if none is up. */
  async join(signal?: AbortSignal): Promise<void> {
    for (let failures = 0; ; failures++) {
      try {
        return await this.#register(signal);
      } catch (error) {
        if (!hasReason(error, "UNAVAILABLE", "NOT_LEADER", "UNKNOWN_FORM")) throw error;
        if (failures % 10 === 0) console.warn("skillway: waiting for a registry:", error.message);
      }
      await sleep(backoff(50, 1000, failures), undefined, { signal });
    }
  }

  async keepAlive(signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted;) {
      try {
        const pause = failures ? backoff(this.#intervalMs / 8, this.#intervalMs, failures) : this.#intervalMs;
        await sleep(pause, undefined, { signal });
        await this.#renew(signal);
        failures = 0;
      } catch (error) {
        if (signal.aborted || failures++ % 30) continue;
        console.warn("skillway: cannot renew the lease; calls are still served:", String(error));
      }
    }
  }

  async leave(): Promise<void> {
    await this.registries
      .request(RegistryService.deregister, { workerId: this.#workerId }, { patienceMs: HEARTBEAT_PATIENCE_MS })
      .catch((error) => console.warn("skillway: cannot deregister, so the lease is left to lapse:", String(error)));
  }

  async #renew(signal: AbortSignal): Promise<void> {
    try {
      const request = { workerId: this.#workerId, receipt: "" };
      await this.registries.request(RegistryService.heartbeat, request, { patienceMs: HEARTBEAT_PATIENCE_MS, signal });
    } catch (error) {
      if (!hasReason(error, "NOT_REGISTERED")) throw error;
      await this.#register(signal);
    }
  }

  async #register(signal?: AbortSignal): Promise<void> {
    const { buildId, ...worker } = this.worker;
    const send = (skills: SkillOffer[], contractsOnly: boolean) => {
      const fields = { ...worker, workerId: this.#workerId, servesStream: true, skills, contractsOnly };
      const options = { patienceMs: REGISTER_PATIENCE_MS, signal };
      return this.registries.request(RegistryService.register, RegisterRequest.create(fields), options);
    };
    const offers: SkillOffer[] = [];
    for (const batch of this.#batches()) {
      offers.push(...(await send(batch, true)).results.map(({ formId }) => ({ formId, buildId })));
    }
    this.#intervalMs = Math.max((await send(offers, false)).heartbeatIntervalMs, 100);
  }

  *#batches(): Generator<SkillOffer[]> {
    let [batch, bytes]: [SkillOffer[], number] = [[], 0];
    for (const skill of this.skills) {
      const contractJson = stringifyJson(skill.contract);
      batch.push({ contractJson, buildId: "" });
      bytes += Buffer.byteLength(contractJson);
      if (bytes < BATCH_BYTES && batch.length < BATCH_SKILLS) continue;
      yield batch;
      [batch, bytes] = [[], 0];
    }
    if (batch.length) yield batch;
  }
}
