// Drives `aq mcp` with the official SDK's client, and prints what happened as one JSON object.
// Usage: node mcp_client.mjs legacy|auto CONFIG

import { readFileSync } from "node:fs";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, config] = process.argv.slice(2);

/**
 * @param {object} capabilities
 * @returns {Client}
 */
const newClient = (capabilities) =>
  new Client({ name: "tests", version: "1" }, { capabilities, versionNegotiation: { mode } });

/** @param {Client} client */
const connect = (client) => client.connect(new StdioClientTransport({ command: "aq", args: ["mcp"], env: process.env }));

/** @type {string[]} */
let questions = [];
let answer = { action: "cancel" };
const asking = newClient({ elicitation: { form: {} } });
asking.setRequestHandler("elicitation/create", (request) => {
  questions.push(request.params.message);
  return answer;
});
const mute = newClient({});
await Promise.all([connect(asking), connect(mute)]);

/**
 * @param {string} name
 * @param {object} input
 * @param {Client} client
 * @returns {Promise<object>} The result, what was reported and asked on the way, and the config afterwards.
 */
async function call(name, input = {}, client = asking) {
  /** @type {string[]} */
  const progress = [];
  questions = [];
  const options = { onprogress: ({ message }) => progress.push(message), timeout: 120_000 };
  const { isError, structuredContent } = await client.callTool({ name, arguments: input }, options);
  return { isError, result: structuredContent, progress, questions, config: readFileSync(config, "utf8") };
}

const seen = { protocol: asking.getNegotiatedProtocolVersion(), tools: (await asking.listTools()).tools };
seen.review = await call("autoreview", { mode: "local", maxPriority: "P1", prompt: "Mind the divisions." });
seen.compaction = await call("compact_audit", { path: "../session.jsonl" });
seen.audit = await call("optimizer_audit");
seen.scan = await call("optimizer_scan");
seen.plan = await call("optimizer_plan", { profile: "balanced" });
const { planId } = seen.plan.result.data;
seen.unasked = await call("optimizer_apply", { planId }, mute);
answer = { action: "decline" };
seen.declined = await call("optimizer_apply", { planId });
answer = { action: "accept", content: { approve: true } };
seen.applied = await call("optimizer_apply", { planId });
answer = { action: "decline" };
seen.listed = await call("optimizer_rollback", { list: true });
seen.notRestored = await call("optimizer_rollback");
answer = { action: "accept", content: { approve: true } };
seen.restored = await call("optimizer_rollback");

await Promise.all([asking.close(), mute.close()]);
console.log(JSON.stringify(seen));
