// One role in the benchmark that sdk/tests/bench_rig.py describes. Each imports only what it uses.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

import * as grpc from "@grpc/grpc-js";

import * as wire from "../dist/generated/skillway/v1/worker.js";

type Payload = Record<string, { length: number }>;

interface Caller {
  call(skill: string, input: object, timeoutMs?: number): Promise<unknown>;
  list?(): Promise<unknown[]>;
  parse(text: string): unknown;
}

const [role, address = "", number, seconds] = process.argv.slice(2);
const add = ({ a, b }: { a: number; b: number }) => a + b;
const [ca, private_key, cert_chain] = ["CA", "KEY", "CERT"].flatMap((name) => {
  const file = process.env[`SKILLWAY_TLS_${name}`];
  return file ? [readFileSync(file)] : [];
});

async function serveSkills(): Promise<void> {
  const [{ skill, Worker }, { z }] = await Promise.all([import("skillway"), import("zod")]);
  const adding = (name: string) => {
    const input = z.object({ a: z.int(), b: z.int() });
    return skill({ name, description: `Adds two numbers for ${name}.`, side_effects: [], input, output: z.int() }, add);
  };
  const records = z.array(z.object({ id: z.int(), name: z.string(), tags: z.array(z.string()) }));
  const payload = z.object({ text: z.string(), records, floats: z.array(z.number()), ids: z.array(z.bigint()) });
  const echo = skill({ name: "echo", side_effects: [], input: payload, output: payload }, (same) => same);
  const many = Array.from({ length: Number(number) }, (_, index) => adding(`add_${index}`));
  await new Worker(role === "worker" ? [adding("add"), echo] : many).run();
}

function servePlain(): void {
  const execute: wire.WorkerServer["execute"] = ({ request }, reply) => {
    const input = JSON.parse(request.argumentsJson);
    reply(
      null,
      wire.ExecuteResponse.create({ outputJson: JSON.stringify(request.skill === "add" ? add(input) : input) }),
    );
  };
  const server = new grpc.Server();
  server.addService(wire.WorkerService, { execute });
  const credentials =
    ca && private_key && cert_chain
      ? grpc.ServerCredentials.createSsl(ca, [{ private_key, cert_chain }], true)
      : grpc.ServerCredentials.createInsecure();
  server.bindAsync(address, credentials, assert.ifError);
}

async function sdkCaller(): Promise<Caller> {
  const { Client, parseJson } = await import("skillway");
  const client = new Client({ router: address });
  const call: Caller["call"] = (skill, input, timeoutMs) => client.call(skill, input, { timeoutMs });
  return { call, list: () => client.listSkills(), parse: parseJson };
}

function plainCaller(): Caller {
  const credentials = ca ? grpc.credentials.createSsl(ca, private_key, cert_chain) : grpc.credentials.createInsecure();
  const client = new wire.WorkerClient(address, credentials);
  const call: Caller["call"] = (skill, input, timeoutMs = Infinity) =>
    new Promise((resolve, reject) => {
      const request = wire.ExecuteRequest.create({ skill, argumentsJson: JSON.stringify(input) });
      client.execute(request, new grpc.Metadata(), { deadline: Date.now() + timeoutMs }, (error, response) =>
        error ? reject(error) : resolve(JSON.parse(response.outputJson!)),
      );
    });
  return { call, parse: JSON.parse };
}

function load(lanes: (() => Promise<void>)[], length: number): Promise<number[][]> {
  const until = performance.now() + length * 1000;
  const repeat = async (step: () => Promise<void>) => {
    const times = [];
    do {
      const started = performance.now();
      await step();
      times.push(Math.round(1000 * (performance.now() - started)));
    } while (performance.now() < until);
    return times;
  };
  return Promise.all(lanes.map(repeat));
}

async function makeCalls(caller: Caller): Promise<void> {
  if (seconds) {
    const sumUp = async () => assert.equal(await caller.call("add", { a: 41, b: 1 }), 42);
    const lanes = Array.from({ length: Number(number) }, () => sumUp);
    await load(lanes, 1);
    return console.log(String((await load(lanes, Number(seconds))).flat().length / Number(seconds)));
  }
  const step = async (op: string, value: Payload) => {
    if (op === "list") return assert.ok((await caller.list?.())?.length);
    const back = op === "json" ? JSON.parse(JSON.stringify(value)) : await caller.call("echo", value, 30_000);
    for (const field in value) assert.equal(back[field].length, value[field]?.length);
  };
  let values = new Map<string, unknown>();
  for await (const line of createInterface({ input: process.stdin })) {
    const order = JSON.parse(line) as { op: string; files: string[]; seconds: number };
    const read = (file: string) => values.get(file) ?? caller.parse(readFileSync(file, "utf8"));
    values = new Map([...new Set(order.files)].map((file) => [file, read(file)]));
    const lanes = order.files.map((file) => () => step(order.op, values.get(file) as Payload));
    console.log(JSON.stringify(await load(lanes, order.seconds)));
  }
}

if (role === "worker" || role === "many-skills") await serveSkills();
else if (role === "plain-server") servePlain();
else await makeCalls(role === "client" ? await sdkCaller() : plainCaller());
