// Tells whether a tool's result goes to a program of the agent's, as in Code Mode, or into its context.
//
// A call from a program and one through the host's tool search have the same kind of id. The model's own call, which
// comes before either, tells them apart.

/** @import { Context, ToolCall } from "./host.js" */
import { remember, state } from "./state.js";

/** How the id of a call starts when another call of the model's makes it. */
const NESTED = "tool_search_code:";

/** @type {(call: ToolCall, context: Context) => void} */
export function noteCodeMode({ toolName, toolKind, toolCallId }, { sessionKey = "" }) {
  if (toolCallId?.startsWith(NESTED) || toolName === "wait") return;
  const runsProgram = toolKind === "code_mode_exec" || toolName === "tool_search_code";
  remember(state.usesCodeMode, sessionKey, runsProgram);
}

/**
 * Where no hook has seen the model's call, the result is returned whole, and the host marks any cut that it makes.
 * @type {(toolCallId: string, context: Context) => boolean}
 */
export const isFromProgram = (toolCallId, { sessionKey = "" }) =>
  toolCallId.startsWith(NESTED) && (state.usesCodeMode.get(sessionKey) ?? true);
