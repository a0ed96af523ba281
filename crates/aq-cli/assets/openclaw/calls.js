// Every tool call of the agent: aq keeps track of edits, and says when a person must be asked.

/** @import { Api, Context, ToolCall } from "./host.js" */
import { showApprovers } from "./approvers.js";
import { noteCodeMode } from "./code-mode.js";
import { isFixer } from "./fixer.js";
import { BRIEF_MS, forward, limitOf, observe, warn } from "./forward.js";
import { messageOf } from "./host.js";
import { remember, state } from "./state.js";

const DEFAULT_APPROVAL_SECONDS = 120;
const MAX_OUTPUT_CHARS = 64_000;

/** @type {(context: Context, toolCallId: string | undefined) => string} */
export const callKey = (context, toolCallId) => JSON.stringify([context.sessionKey, toolCallId]);

/** @type {(call: ToolCall, context: Context) => object} */
const describe = (call, context) => ({
  tool: call.toolName,
  input: call.params,
  paths: call.derivedPaths ?? [],
  is_fixer: isFixer(context.sessionKey),
});

/**
 * What came of a call. Any tool may put anything in its details, so only what a shell puts there is passed on.
 * @type {(call: ToolCall) => object}
 */
function outcomeOf({ error, result }) {
  const { status, exitCode, aggregated, sessionId } = result?.details ?? {};
  return {
    has_failed: Boolean(error),
    status: typeof status === "string" ? status : null,
    exit_code: Number.isInteger(exitCode) ? Number(exitCode) | 0 : null,
    output: typeof aggregated === "string" ? aggregated.slice(-MAX_OUTPUT_CHARS).toWellFormed() : "",
    task: typeof sessionId === "string" ? sessionId : null,
  };
}

/** @param {Api} api */
export function registerBeforeCalls(api) {
  const hook = "before_tool_call";
  api.on(
    hook,
    async (call, caller) => {
      if (isFixer(caller.sessionKey) && !state.fixers.has(caller.sessionKey ?? "")) {
        return { block: true, blockReason: "aq has ended this fix. Change nothing more." };
      }
      noteCodeMode(call, caller);
      delete state.turns.get(caller.sessionKey ?? "")?.isIdle;
      const context = withWorkspace(api, caller);
      const options = { limitMs: limitOf(api, hook, BRIEF_MS), signal: context.abortSignal };
      // Without aq the agent can still work, and the tools that need an approval refuse by themselves.
      const result = await forward(api, "before_tool", context, describe(call, context), options).catch(
        (error) => warn(api, hook, error),
      );
      if (!result?.question) return undefined;
      const { messages, refusal, digest } = result.question;
      try {
        await showApprovers(api, context, messages);
      } catch (error) {
        api.logger.warn(`aq: nobody was asked: ${messageOf(error)}`);
        if (digest) void observe(api, "refused", context, { ...describe(call, context), is_denied: false });
        return { block: true, blockReason: refusal };
      }
      return { requireApproval: approval(api, call, context, result.question) };
    },
    { timeoutMs: BRIEF_MS },
  );
}

/** @param {Api} api */
export function registerAfterCalls(api) {
  api.on("after_tool_call", async (call, context) => {
    if (isFixer(context.sessionKey)) return;
    await observe(api, "after_tool", context, { ...describe(call, context), outcome: outcomeOf(call) });
  });
  api.on("subagent_spawned", async ({ childSessionKey: child }, { requesterSessionKey: sessionKey }) => {
    if (sessionKey && !isFixer(sessionKey)) await observe(api, "spawned", { sessionKey }, { child });
  });
  api.on("subagent_ended", async ({ targetSessionKey: child }, { requesterSessionKey: sessionKey }) => {
    if (sessionKey && !isFixer(sessionKey)) await observe(api, "returned", { sessionKey }, { child });
  });
}

/**
 * The tool hooks are not told where a relative path starts.
 * @type {(api: Api, context: Context) => Context}
 */
function withWorkspace({ runtime }, context) {
  const known = state.turns.get(context.sessionKey ?? "")?.context.workspaceDir;
  return {
    ...context,
    workspaceDir: known ?? runtime.agent.resolveAgentWorkspaceDir(runtime.config.current(), context.agentId),
  };
}

/**
 * @param {Api} api
 * @param {ToolCall} call
 * @param {Context} context
 * @param {{title: string, description: string, digest: string | null}} question
 */
function approval(api, call, context, { title, description, digest }) {
  return {
    title,
    description,
    severity: "warning",
    allowedDecisions: ["allow-once", "deny"],
    timeoutMs: (api.pluginConfig?.approvalTimeoutSeconds ?? DEFAULT_APPROVAL_SECONDS) * 1000,
    /** @param {string} decision */
    onResolution(decision) {
      if (!digest) return;
      if (decision === "allow-once") remember(state.approvals, callKey(context, call.toolCallId), digest);
      else
        void observe(api, "refused", context, { ...describe(call, context), is_denied: decision === "deny" });
    },
  };
}
