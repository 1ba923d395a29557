// Uses a mesh with the official TypeScript client.

const assert = require("node:assert/strict");
const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

const [url, binary, router] = process.argv.slice(2);

async function check(transport, mode) {
  const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } };
  const client = new Client({ name: "test", version: "1" }, options);
  const answers = [{ action: "decline" }, { action: "accept", content: { approve: true } }];
  let changed = () => {};
  client.setRequestHandler("elicitation/create", async () => answers.shift());
  client.setNotificationHandler("notifications/tools/list_changed", () => changed());
  await client.connect(transport);
  assert.equal(client.getNegotiatedProtocolVersion() === "2026-07-28", mode !== "legacy");
  const call = (name, args, more) => client.callTool({ name, arguments: args }, more);
  const has = async (name) => (await client.listTools()).tools.some((tool) => tool.name === name);

  assert(await has("total"));
  assert.deepEqual((await call("total", { total: 3 })).structuredContent, { total: 3 });
  assert.match((await call("total", {})).content[0].text, /order not found/);
  assert.match((await call("pay", { amount: 5 })).content[0].text, /APPROVAL_DENIED/);
  assert.deepEqual((await call("pay", { amount: 6 })).structuredContent, { amount: 6 });

  const cancel = new AbortController();
  await assert.rejects(call("wait", {}, { signal: cancel.signal, onprogress: () => cancel.abort() }));
  assert(cancel.signal.aborted);

  if (mode !== "legacy") await client.listen({ toolsListChanged: true });
  for (const isThere of [true, false]) {
    const seen = new Promise((resolve) => {
      changed = async () => (await has("late").catch(() => !isThere)) === isThere && resolve();
    });
    await call("toggle", {});
    await seen;
  }
  await client.close();
}

async function main() {
  for (const mode of [{ pin: "2026-07-28" }, "legacy"]) {
    await check(new StreamableHTTPClientTransport(new URL(url)), mode);
    await check(new StdioClientTransport({ command: binary, args: ["mcp", "--router", router] }), mode);
  }
}

main();
