// Sends an event to aq, with the settings and the session that it belongs to.

/** @import { Api, Context } from "./host.js" */
import { messageOf } from "./host.js";
import { state } from "./state.js";
import { converse } from "./wire.js";

/** The most that OpenClaw lets a hook take. */
export const LONGEST_MS = 600_000;
/** For a hook that calls no model. A first snapshot of a large workspace is the slowest. */
export const BRIEF_MS = 90_000;
/** What is kept of the host's limit, to stop aq and still answer. */
const MARGIN_MS = 15_000;

/**
 * @typedef {object} Options
 * @property {number} [limitMs] When the host stops waiting.
 * @property {import("./wire.js").Services} [services]
 * @property {AbortSignal} [signal]
 */

/**
 * Resolves to aq's result, and rejects with the reason why there is none.
 * @param {Api} api
 * @param {string} name
 * @param {Context} context
 * @param {object} data
 * @param {Options} [options]
 * @returns {Promise<any>}
 */
export async function forward(api, name, context, data, { limitMs = BRIEF_MS, services = {}, signal } = {}) {
  const { aqPath, approvalTimeoutSeconds: _, ...settings } = api.pluginConfig ?? {};
  if (!aqPath) throw new Error("the plugin's config has no aqPath");
  const turn = state.turns.get(context.sessionKey ?? "");
  const session = {
    key: context.sessionKey ?? context.sessionId ?? "",
    id: context.sessionId,
    agent: context.agentId ?? turn?.context.agentId,
    run: context.runId,
    folder: context.workspaceDir ?? turn?.context.workspaceDir,
    sandbox: turn?.sandbox,
  };
  const result = await converse({
    program: aqPath,
    event: { name, data: { settings, session, limit_ms: limitMs, ...data } },
    timeoutMs: Math.ceil(Math.max(limitMs - MARGIN_MS, limitMs / 2)),
    services,
    signal,
  });
  if (result.error) throw new Error(result.error);
  return result;
}

/**
 * Forwards an event that the host does not wait for. A failure goes to the host's log.
 * @type {(...event: Parameters<typeof forward>) => Promise<any>}
 */
export function observe(api, name, ...rest) {
  const observation = forward(api, name, ...rest)
    .catch((error) => warn(api, name, error))
    .finally(() => state.observations.delete(observation));
  state.observations.add(observation);
  return observation;
}

/** Resolves once aq has heard of all that has happened so far. */
export const caughtUp = () => Promise.all(state.observations);

/** @type {(api: Api, what: string, error: unknown) => undefined} */
export const warn = (api, what, error) =>
  void api.logger.warn(`aq: ${what}: ${messageOf(error)}; run \`aq doctor\``);

/**
 * How long the host waits for `hook`: what the operator set, or else what the plugin asked for.
 * @type {(api: Api, hook: string, askedMs: number) => number}
 */
export function limitOf(api, hook, askedMs) {
  const hooks = api.runtime.config.current().plugins?.entries?.aq?.hooks;
  return hooks?.timeouts?.[hook] ?? hooks?.timeoutMs ?? askedMs;
}
