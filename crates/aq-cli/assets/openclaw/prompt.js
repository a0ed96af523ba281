// The start of a turn: aq notes how the files are, and may have something to tell the agent.

/** @import { Api, Context } from "./host.js" */
import { isFixer } from "./fixer.js";
import { BRIEF_MS, caughtUp, forward, limitOf, warn } from "./forward.js";
import { sandboxOf } from "./sandbox.js";
import { remember, state } from "./state.js";

/** @type {(context: Context) => {isIdle: boolean, summary?: string}} */
const fresh = ({ inputProvenance }) => ({ isIdle: !inputProvenance?.sourceTool });

/**
 * Whether no person has just typed `request`: it is a heartbeat, a timer, another agent's message or aq's own.
 * @type {(context: Context, request: string) => boolean}
 */
function isAutomatic({ trigger, inputProvenance, sessionKey }, request) {
  const followUp = state.followUps.get(sessionKey ?? "");
  const isFollowUp = followUp !== undefined && request.includes(followUp.trim());
  return trigger === "heartbeat" || trigger === "cron" || Boolean(inputProvenance?.sourceTool) || isFollowUp;
}

/** @param {Api} api */
export function registerPrompt(api) {
  const hook = "before_prompt_build";
  api.on(
    hook,
    async (event, context) => {
      // The host saves memories in a run of its own, in the middle of a turn.
      if (!context.sessionKey || isFixer(context.sessionKey) || context.trigger === "memory")
        return undefined;
      // The host builds the prompt anew when it retries a run.
      const earlier = state.turns.get(context.sessionKey);
      const { summary, isIdle } =
        earlier?.context.runId === context.runId && earlier ? earlier : fresh(context);
      remember(state.turns, context.sessionKey, {
        context,
        summary,
        isIdle,
        sandbox: await sandboxOf(api, context),
      });
      await caughtUp();
      const request = event.currentUserMessage ?? event.prompt;
      const prompt = { request, is_automatic: isAutomatic(context, request) };
      return forward(api, "prompt", context, prompt, { limitMs: limitOf(api, hook, BRIEF_MS) }).then(
        ({ told }) => (told ? { prependContext: told } : undefined),
        (error) => warn(api, hook, error),
      );
    },
    { timeoutMs: BRIEF_MS },
  );
}
