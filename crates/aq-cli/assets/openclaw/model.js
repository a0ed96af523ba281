// Lends aq the host's model, within the model policy of the agent that it works for.

/** @import { Api, Completion } from "./host.js" */
import { messageOf } from "./host.js";

const POLICY_POLL_MS = 1000;

/**
 * @typedef {object} Call
 * @property {string} system
 * @property {string} prompt
 * @property {string} model
 * @property {string | null} thinking
 * @property {string} agent Whose model and credentials answer.
 * @property {string} caller The agent of the session, whose policy holds too.
 */

/**
 * Nothing was sent to a provider, because the model is not allowed or the host has no way to it.
 * @typedef {{declined: "forbidden" | "absent", reason: string}} Declined
 */

/**
 * The `provider/model` of each configured agent, by its id.
 * @type {(api: Api) => Record<string, string>}
 */
export function agentsOf({ runtime }) {
  const cfg = runtime.config.current();
  const { entries = {}, list = [] } = cfg.agents ?? {};
  const ids = [...Object.keys(entries), ...list.map(({ id }) => id)].map((id) => id.toLowerCase());
  /** @type {(agentId: string) => [string, string]} */
  const withModel = (agentId) => {
    const { provider, model } = runtime.modelConfig.resolveDefaultModelForAgent({ cfg, agentId });
    return [agentId, `${provider}/${model}`];
  };
  return Object.fromEntries((ids.length > 0 ? ids : ["main"]).map(withModel));
}

/**
 * The `provider/model` that would answer as the config is now, and whether that overrides the agent's own.
 * @param {Api} api
 * @param {Pick<Call, "model" | "agent" | "caller">} wish
 * @returns {{key: string, override?: string} | Declined}
 */
export function resolveModel(api, { model, agent, caller }) {
  const { config, modelConfig } = api.runtime;
  const own = agentsOf(api);
  let key = model;
  for (const agentId of new Set([agent, caller])) {
    if (key === own[agentId]) continue;
    const [defaultProvider] = own[agent].split("/");
    const ref = modelConfig.resolveAllowedModelRef({
      cfg: config.current(),
      catalog: [],
      raw: key,
      defaultProvider,
      agentId,
    });
    if ("error" in ref) return { declined: "forbidden", reason: ref.error };
    key = ref.key;
  }
  return { key, override: key === own[agent] ? undefined : key };
}

/**
 * Answers one of aq's model requests. The call is ended if its model is withdrawn meanwhile.
 * @param {Api} api
 * @param {Call} call
 * @param {AbortSignal} signal
 */
export async function complete(api, call, signal) {
  const { llm } = api.runtime;
  if (!llm?.complete) return { declined: "absent", reason: "this OpenClaw lends plugins no model" };
  const model = resolveModel(api, call);
  if ("declined" in model) return model;

  const withdrawn = new AbortController();
  const checkPolicy = () => {
    try {
      if (!("declined" in resolveModel(api, { ...call, model: model.key }))) return;
      withdrawn.abort(new Error(`${model.key} was withdrawn during the call`));
    } catch (error) {
      // The host has unloaded the plugin, and with it all that it granted.
      withdrawn.abort(error);
    }
  };
  const watch = setInterval(checkPolicy, POLICY_POLL_MS);
  try {
    const completion = await llm.complete({
      purpose: "aq",
      systemPrompt: call.system,
      messages: [{ role: "user", content: call.prompt }],
      model: model.override,
      // Naming an agent takes a grant, which a host with one agent does not need.
      agentId: Object.keys(agentsOf(api)).length > 1 ? call.agent : undefined,
      reasoning: call.thinking ?? undefined,
      signal: AbortSignal.any([signal, withdrawn.signal]),
    });
    checkPolicy();
    withdrawn.signal.throwIfAborted();
    return answerOf(completion);
  } catch (error) {
    withdrawn.signal.throwIfAborted();
    const reason = messageOf(error);
    if (Object(error).code === "LLM_COMPLETION_NOT_AUTHORIZED") return { declined: "forbidden", reason };
    // The host words it so when it finds no such model, or no credentials for it.
    if (/^(Plugin LLM completion failed: |No model configured)/.test(reason))
      return { declined: "absent", reason };
    throw error;
  } finally {
    clearInterval(watch);
  }
}

/** @type {(completion: Completion) => object} */
function answerOf({ text, provider, model, stopReason, usage }) {
  const { inputTokens = 0, cacheReadTokens = 0, cacheWriteTokens = 0, outputTokens = 0 } = usage;
  return {
    text,
    model: `${provider}/${model}`,
    stop_reason: stopReason,
    usage: { input_tokens: inputTokens + cacheReadTokens + cacheWriteTokens, output_tokens: outputTokens },
  };
}
