// Lends aq a subagent to make a fix.

/** @import { Api } from "./host.js" */
import { randomUUID } from "node:crypto";
import { warn } from "./forward.js";
import { messageOf } from "./host.js";
import { agentsOf, resolveModel } from "./model.js";
import { isSandboxed } from "./sandbox.js";
import { state } from "./state.js";

const MARK = ":subagent:aq-fix-";
const WAIT_MS = 30_000;

/** @type {(sessionKey: string | undefined) => boolean} */
export const isFixer = (sessionKey) => sessionKey?.includes(MARK) ?? false;

/**
 * Only a gateway starts services. The host's own test for one also passes under `agent --local`.
 * @param {Api} api
 */
export function registerFixers(api) {
  api.registerService({ id: "aq", start: () => void (state.isGateway = true) });
}

/**
 * The agents whose subagent would work on the host's own files. There are none without a gateway.
 * @type {(api: Api) => string[]}
 */
export function fixersOf(api) {
  if (!state.isGateway) return [];
  return Object.keys(agentsOf(api)).filter((agent) => !isSandboxed(api, agent, `agent:${agent}${MARK}any`));
}

/**
 * Runs a fixer to its end, or until the signal fires. Either way it can edit no more afterwards.
 * @param {Api} api
 * @param {{prompt: string, folder: string, model: string, agent: string, caller: string}} job
 * @param {AbortSignal} signal
 */
export async function fix(api, job, signal) {
  const { subagent, agent } = api.runtime;
  const model = resolveModel(api, job);
  if ("declined" in model) return model;
  const sessionKey = `agent:${job.agent}${MARK}${randomUUID()}`;
  const run = {
    sessionKey,
    message: job.prompt,
    cwd: job.folder,
    lane: "subagent",
    promptMode: "minimal",
    deliver: false,
  };
  let runId;
  state.fixers.add(sessionKey);
  try {
    ({ runId } = await subagent.run({ ...run, model: model.override }));
  } catch (error) {
    state.fixers.delete(sessionKey);
    if (model.override) return { declined: "forbidden", reason: messageOf(error) };
    throw error;
  }
  try {
    const text = await lastWords(api, runId, signal);
    const spent = agent.session.getSessionEntry({ agentId: job.agent, sessionKey });
    const usage = { input_tokens: spent?.inputTokens ?? 0, output_tokens: spent?.outputTokens ?? 0 };
    return { text, model: model.key, usage };
  } finally {
    state.fixers.delete(sessionKey);
    // Deleting its session is the one way that a plugin has to end a run.
    const deleted = subagent
      .deleteSession({ sessionKey })
      .catch((error) => warn(api, "ending the fixer", error));
    if (signal.aborted) await deleted;
  }
}

/** @type {(api: Api, runId: string, signal: AbortSignal) => Promise<string>} */
async function lastWords(api, runId, signal) {
  signal.throwIfAborted();
  /** @type {Promise<never>} */
  const cancelled = new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  for (;;) {
    const run = await Promise.race([
      api.runtime.subagent.waitForRun({ runId, timeoutMs: WAIT_MS }),
      cancelled,
    ]);
    if (run.status === "ok") return run.terminalReply?.text ?? "";
    if (run.status === "error" || run.endedAt)
      throw new Error(`the fixer failed: ${run.error ?? run.status}`);
  }
}
