// Offers the agent aq's tools. `aq install` writes their names and inputs to tools.json.

/** @import { Api, Context } from "./host.js" */
import { readFileSync } from "node:fs";
import { callKey } from "./calls.js";
import { isFromProgram } from "./code-mode.js";
import { forward } from "./forward.js";
import { messageOf } from "./host.js";
import { agentsOf, complete } from "./model.js";
import { sandboxOf } from "./sandbox.js";
import { remember, state } from "./state.js";

/** A review keeps its own time, and the host ends a run that takes too long. This is for an aq that hangs. */
const LIMIT_MS = 3_600_000;

/** @typedef {{name: string, label: string, description: string, parameters: object}} Tool */

/** @type {(api: Api, guards: string[]) => void} */
export function registerTools(api, guards) {
  /** @type {{tools: (Tool & {guard: string})[]}} */
  const { tools } = JSON.parse(readFileSync(new URL("tools.json", import.meta.url), "utf8"));
  for (const { guard, ...tool } of tools) {
    if (!guards.includes(guard)) continue;
    api.registerTool((context) => ({ ...tool, execute: execute.bind(null, api, tool.name, context) }), {
      name: tool.name,
    });
  }
}

/**
 * @param {Api} api
 * @param {string} tool
 * @param {Context} context
 * @param {string} toolCallId
 * @param {unknown} input
 * @param {AbortSignal} [signal]
 */
async function execute(api, tool, context, toolCallId, input, signal) {
  // `agent exec` runs tools without their hooks, so only this record shows that a person agreed.
  const approved = state.approvals.get(callKey(context, toolCallId));
  state.approvals.delete(callKey(context, toolCallId));
  /** @type {import("./wire.js").Services} */
  const services = {
    model: (call, cancelled) => complete(api, call, cancelled),
    approval: ({ digest }) => ({ approved: approved !== undefined && digest === approved }),
  };
  try {
    await noteSandbox(api, context);
    const { agentId, sessionKey } = context;
    const window =
      sessionKey && api.runtime.agent.session.getSessionEntry({ agentId, sessionKey })?.contextTokens;
    const is_code_mode = isFromProgram(toolCallId, context);
    const call = { tool, input, agents: agentsOf(api), context_tokens: window || undefined, is_code_mode };
    const { reply, is_error } = await forward(api, "call", context, call, {
      limitMs: LIMIT_MS,
      services,
      signal,
    });
    return resultOf(reply, is_error);
  } catch (error) {
    return resultOf(
      { error: "cli-failed", message: `${messageOf(error)}; run \`aq doctor\``, exitCode: null, stderr: "" },
      true,
    );
  }
}

/**
 * A tool is told whether it is sandboxed, and that overrules what the start of a turn found, or failed to.
 * @type {(api: Api, context: Context) => Promise<void>}
 */
async function noteSandbox(api, context) {
  const key = context.sessionKey ?? "";
  const turn = state.turns.get(key) ?? { context };
  const find = async () =>
    (await sandboxOf(api, context)) ?? { unreachable: "OpenClaw does not say which one it is" };
  turn.sandbox = context.sandboxed ? (turn.sandbox ?? (await find())) : undefined;
  remember(state.turns, key, turn);
}

/** @type {(reply: object, isError: boolean) => object} */
const resultOf = (reply, isError) => ({
  content: [{ type: "text", text: JSON.stringify(reply) }],
  details: reply,
  isError,
});
