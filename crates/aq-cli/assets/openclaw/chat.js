// Sends a message through one of the host's own channels, at once and past the sending hooks.

/** @import { Api } from "./host.js" */

/** @typedef {{channel?: string, to?: string, accountId?: string}} Chat */

/** @type {(api: Api, chat: Chat, text: string) => Promise<void>} */
export async function say({ runtime }, { channel, to, accountId }, text) {
  const adapter = channel ? await runtime.channel.outbound.loadAdapter(channel) : undefined;
  if (!adapter?.sendText) throw new Error(`OpenClaw has no ${channel ?? "such"} channel to send through`);
  await adapter.sendText({ cfg: runtime.config.current(), to, accountId, text });
}

/** @type {(api: Api, alert: {chat: string, text: string}) => Promise<void>} */
export const alert = (api, { chat, text }) => say(api, { channel: "telegram", to: chat }, text);
