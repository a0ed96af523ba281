// OpenClaw loads a plugin several times in one process, and sends one turn's hooks to different copies.

/**
 * A session's latest turn.
 * @typedef {object} Turn
 * @property {import("./host.js").Context} context
 * @property {import("./sandbox.js").Sandbox} [sandbox]
 * @property {boolean} [isIdle] No tool has run in it, and no subagent has reported.
 * @property {boolean} [awaitsReply] The agent is done, and its reply has yet to pass by.
 * @property {AbortController} [loop] Stops the loop. It is set once the loop has begun.
 * @property {string} [summary] Waits for a message to go out with.
 */

/**
 * @typedef {object} State
 * @property {Map<string, Turn>} turns By session key.
 * @property {Set<Promise<unknown>>} observations Events that are on their way to aq, though the host went on.
 * @property {boolean} [isGateway] Whether this process can run subagents.
 * @property {Set<string>} fixers The sessions of the fixers at work.
 * @property {Map<string, string>} approvals The digest that a person allowed, by session and tool call.
 * @property {Map<string, boolean>} usesCodeMode Whether the model's latest call ran a program, by session key.
 * @property {Map<string, string>} followUps The last prompt with which aq sent an agent back, by session key.
 */

const MAX_ENTRIES = 1000;
const shared = /** @type {Record<symbol, State>} */ (globalThis);

export const state = (shared[Symbol.for("aq.plugin.v2")] ??= {
  turns: new Map(),
  observations: new Set(),
  fixers: new Set(),
  approvals: new Map(),
  usesCodeMode: new Map(),
  followUps: new Map(),
});

/**
 * Sets a key, and forgets the oldest if there are too many.
 * @type {<T>(map: Map<string, T>, key: string, value: T) => void}
 */
export function remember(map, key, value) {
  map.delete(key);
  map.set(key, value);
  const [oldest = key] = map.keys();
  if (map.size > MAX_ENTRIES) map.delete(oldest);
}
