// One role in the benchmark that sdk/tests/bench.py describes.
import assert from "node:assert/strict";

import * as grpc from "@grpc/grpc-js";
import { Client, skill, Worker } from "skillway";
import { z } from "zod";

import {
  ExecuteRequest,
  ExecuteResponse,
  type WorkerServer,
  WorkerClient,
  WorkerService,
} from "../dist/generated/skillway/v1/worker.js";

const [role, address = "", inFlight, seconds] = process.argv.slice(2);
const add = ({ a, b }: { a: number; b: number }) => a + b;

async function load(call: (input: object) => Promise<unknown>): Promise<void> {
  const lane = async (until: number) => {
    let calls = 0;
    while (Date.now() < until) assert.equal(await call({ a: calls, b: 1 }), ++calls);
    return calls;
  };
  let rate;
  for (const length of [1, Number(seconds)]) {
    const started = Date.now();
    const lanes = await Promise.all(Array.from({ length: Number(inFlight) }, () => lane(started + length * 1000)));
    rate = (1000 * lanes.reduce((sum, calls) => sum + calls)) / (Date.now() - started);
  }
  console.log(String(rate));
}

if (role === "worker") {
  const input = z.object({ a: z.int(), b: z.int() });
  await new Worker([skill({ name: "add", side_effects: [], input, output: z.int() }, add)]).run();
} else if (role === "client") {
  const client = new Client({ router: address });
  await load((input) => client.call("add", input));
} else if (role === "plain-server") {
  const execute: WorkerServer["execute"] = ({ request }, reply) =>
    reply(null, ExecuteResponse.create({ outputJson: JSON.stringify(add(JSON.parse(request.argumentsJson))) }));
  const server = new grpc.Server();
  server.addService(WorkerService, { execute });
  server.bindAsync(address, grpc.ServerCredentials.createInsecure(), assert.ifError);
} else {
  const client = new WorkerClient(address, grpc.credentials.createInsecure());
  await load((input) => {
    const request = ExecuteRequest.create({ skill: "add", argumentsJson: JSON.stringify(input) });
    return new Promise((resolve, reject) =>
      client.execute(request, (error, response) => (error ? reject(error) : resolve(JSON.parse(response.outputJson!)))),
    );
  });
}
