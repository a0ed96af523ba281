// The end of a turn: runs aq's loop, and gets its summary to the user.

/** @import { Api, Context } from "./host.js" */
/** @import { Chat } from "./chat.js" */
/** @import { Turn } from "./state.js" */
import { setTimeout as sleep } from "node:timers/promises";
import { say } from "./chat.js";
import { fix, fixersOf, isFixer } from "./fixer.js";
import { LONGEST_MS, caughtUp, forward, limitOf, warn } from "./forward.js";
import { messageOf } from "./host.js";
import { agentsOf, complete } from "./model.js";
import { remember, state } from "./state.js";

/** OpenClaw aborts a run that shows no progress for this long, whatever the hook's own limit. */
const STALLED_MS = 360_000;
/** How long after a turn's end its reply may take to appear. */
const REPLY_WAIT_MS = 15_000;
/** The host resolves this for its plugins. */
const HOST_COMMANDS = "openclaw/plugin-sdk/command-primitives-runtime";

/** @type {(context: Context) => Turn | undefined} */
const turnOf = (context) => state.turns.get(context.sessionKey ?? "");

/** @type {(text: string | undefined, summary: string) => string} */
const withSummary = (text, summary) => (text ? `${text}\n\n${summary}` : summary);

/** @type {(turn: Turn | undefined) => string | undefined} */
function takeSummary(turn) {
  const summary = turn?.summary;
  delete turn?.summary;
  return summary;
}

/** @param {Api} api */
export function registerReply(api) {
  const patient = { timeoutMs: LONGEST_MS };

  api.on(
    "reply_payload_sending",
    async ({ kind, payload }, context) => {
      const turn = turnOf(context);
      const isTurnsReply = context.runId ? !turn || turn.context.runId === context.runId : turn?.awaitsReply;
      if (kind !== "final" || !isTurnsReply || turn?.loop || isFixer(context.sessionKey)) return undefined;
      const chat = { channel: context.channelId, to: context.conversationId, accountId: context.accountId };
      const limitMs = limitOf(api, "reply_payload_sending", LONGEST_MS);
      const summary = await runLoop(api, turn?.context ?? context, payload.text, limitMs, chat);
      return summary ? { payload: { ...payload, text: withSummary(payload.text, summary) } } : undefined;
    },
    patient,
  );

  // A turn that nobody sent, as from the command line or a subagent's report, passes no sending hook that can wait.
  api.on(
    "before_agent_finalize",
    async ({ lastAssistantMessage }, context) => {
      const turn = turnOf(context);
      if (!turn || context.senderId || turn.context.runId !== context.runId) return;
      const limitMs = Math.min(limitOf(api, "before_agent_finalize", LONGEST_MS), STALLED_MS);
      turn.summary = await runLoop(api, turn.context, lastAssistantMessage, limitMs);
    },
    patient,
  );

  api.on("message_sending", ({ content }, context) => {
    const summary = takeSummary(turnOf(context));
    return summary ? { content: withSummary(content, summary) } : undefined;
  });

  // An agent may also stay silent, or have said it all already. Then no message comes to carry the summary.
  api.on(
    "agent_end",
    async ({ success }, context) => {
      const turn = turnOf(context);
      const hasAudience =
        context.senderId ?? turn?.context.inputProvenance?.sourceTool?.startsWith("subagent");
      if (!turn || !success || !hasAudience || turn.context.runId !== context.runId) return;
      turn.awaitsReply = true;
      const isUntold = () => (!turn.loop || turn.summary) && turnOf(context) === turn;
      for (const end = Date.now() + REPLY_WAIT_MS; isUntold() && Date.now() < end;) await sleep(100);
      if (!isUntold()) return;
      const summary = takeSummary(turn) ?? (await runLoop(api, turn.context, undefined, LONGEST_MS));
      const chat = { channel: context.channel, to: context.chatId, accountId: context.accountId };
      if (summary && chat.to)
        await say(api, chat, summary).catch((error) => warn(api, "sending the summary", error));
    },
    patient,
  );

  // The host cannot stop a turn whose reply is being held.
  api.on("message_received", async ({ content }, context) => {
    const turn = turnOf(context);
    if (turn?.loop && context.senderId === turn.context.senderId && (await isStop(content))) turn.loop.abort();
  });
}

/**
 * Whether the host takes a message for a request to stop. It knows dozens, in several languages.
 * @type {(text: string) => Promise<boolean>}
 */
async function isStop(text) {
  if (/^\/stop\b/.test(text)) return true;
  const { isAbortRequestText } = await import(HOST_COMMANDS);
  return isAbortRequestText(text);
}

/**
 * Prompts the agent once more in its own session. The run waits until the held reply has gone out.
 * @type {(api: Api, sessionKey: string, message: string) => Promise<void>}
 */
async function sendBack(api, sessionKey, message) {
  remember(state.followUps, sessionKey, message);
  await api.runtime.subagent.run({ sessionKey, message, deliver: true });
}

/**
 * Resolves to the summary, if there is anything to say. It never rejects, so the reply always goes out.
 * @param {Api} api
 * @param {Context} context
 * @param {string | undefined} reply
 * @param {number} limitMs
 * @param {Chat} [chat] Where to say what the loop is doing.
 * @returns {Promise<string | undefined>}
 */
async function runLoop(api, context, reply, limitMs, chat) {
  const loop = new AbortController();
  Object.assign(turnOf(context) ?? {}, { loop });
  const start = Date.now();
  let said = Promise.resolve();
  /** @type {import("./wire.js").Services} */
  const services = {
    model: (call, signal) => complete(api, call, signal),
    fix: (job, signal) => fix(api, job, signal),
    // One after the other, so that they arrive in order. Not every channel can take them.
    progress: ({ text }) => chat && (said = said.then(() => say(api, chat, text)).catch(() => {})),
  };
  try {
    await caughtUp();
    const is_idle = turnOf(context)?.isIdle ?? false;
    const lent = { agents: agentsOf(api), fixers: fixersOf(api), can_follow_up: state.isGateway ?? false };
    const end = { reply: reply ?? "", is_idle, ...lent };
    const options = { limitMs: Math.max(limitMs - (Date.now() - start), 1), services, signal: loop.signal };
    const { summary, follow_up } = await forward(api, "end", context, end, options);
    if (follow_up) await sendBack(api, context.sessionKey ?? "", follow_up);
    return summary ?? undefined;
  } catch (error) {
    warn(api, "not reviewed", error);
    return `aq: not reviewed: ${messageOf(error)}. Run \`aq doctor\`.`;
  }
}
