// Sends the whole of a change to the people whom OpenClaw is about to ask, since its question holds 512 characters.

/** @import { Api, Context } from "./host.js" */
/** @import { Chat } from "./chat.js" */
import { say } from "./chat.js";
import { state } from "./state.js";

/** The channels that name a person's own chat with a prefix. */
const USER_PREFIXED = ["discord", "slack"];

/**
 * Rejects unless all of them got all of the messages.
 * @type {(api: Api, context: Context, messages: string[] | null) => Promise<void>}
 */
export async function showApprovers(api, context, messages) {
  if (!messages) throw new Error("the change is too long for a chat");
  if (messages.length === 0) return;
  const chats = chatsOfApprovers(api, state.turns.get(context.sessionKey ?? "")?.context ?? context);
  if (chats.length === 0) throw new Error("no chat is known in which the question will be asked");
  const distinct = new Map(chats.map((chat) => [`${chat.channel} ${chat.to}`, chat]));
  for (const chat of distinct.values()) {
    for (const text of messages) await say(api, chat, text);
  }
}

/**
 * Follows the host's routing: the chats that approvals are forwarded to, the channel's approvers, and for a channel
 * without any the sender's own chat. A group gets the change only if the config sends the question there too.
 * @type {(api: Api, turn: Context) => Chat[]}
 */
function chatsOfApprovers(api, { channel, accountId, chatId, senderId }) {
  const config = api.runtime.config.current();
  const forwarding = config.approvals?.plugin;
  const forwards = forwarding?.enabled && (forwarding.mode === "targets" || forwarding.mode === "both");
  const forwarded = (forwards && forwarding.targets) || [];
  if (!channel) return forwarded;

  const ofChannel = config.channels?.[channel];
  const native = ofChannel?.accounts?.[accountId ?? ""]?.execApprovals ?? ofChannel?.execApprovals;
  const owners = (config.commands?.ownerAllowFrom ?? []).map(String);
  const approvers = (native?.approvers ?? owners)
    .map((id) => String(id).replace(`${channel}:`, "").replace(/^user:/, ""))
    .filter((id) => id !== "*" && !id.includes(":"));
  const asksApprovers = approvers.length > 0 && native?.enabled !== false && (native || channel === "telegram");
  const target = asksApprovers ? (native?.target ?? "dm") : undefined;

  const prefix = USER_PREFIXED.includes(channel) ? "user:" : "";
  const ownChats = target && target !== "channel" ? approvers.map((id) => prefix + id) : [];
  const asksHere = target ? target !== "dm" : chatId === senderId;
  const here = asksHere && chatId && ofChannel ? [chatId] : [];
  return [...forwarded, ...[...ownChats, ...here].map((to) => ({ channel, accountId, to }))];
}
