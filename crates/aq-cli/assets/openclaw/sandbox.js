// Finds the sandbox that a session's tools run in.

/** @import { Api, Context } from "./host.js" */
import { messageOf } from "./host.js";

/** @typedef {{backend: string, container: string, workdir: string} | {unreachable: string}} Sandbox */

/** The host resolves this name for its plugins. Loading it is slow, so only a sandboxed session does. */
const SDK = "openclaw/plugin-sdk/agent-harness-runtime";

/** @type {(api: Api, agentId: string | undefined, sessionKey: string | undefined) => boolean} */
export const isSandboxed = ({ runtime }, agentId, sessionKey) =>
  runtime.sandbox.resolveWorkspaceAuthority({ config: runtime.config.current(), agentId, sessionKey })
    .sandboxed;

/**
 * Resolves to nothing only if the session is known to have no sandbox.
 * @param {Api} api
 * @param {Context} context
 * @returns {Promise<Sandbox | undefined>}
 */
export async function sandboxOf(api, context) {
  try {
    const { agentId } = context;
    const sessionKey = policyKey(api, context);
    if (!isSandboxed(api, agentId, sessionKey)) return undefined;
    const { agent, config } = api.runtime;
    const entry = agent.session.getSessionEntry({ agentId, sessionKey: context.sessionKey });
    const { resolveSandboxContext } = await import(SDK);
    const sandbox = await resolveSandboxContext({
      config: config.current(),
      agentId,
      sessionKey,
      workspaceDir: entry?.spawnedWorkspaceDir ?? agent.resolveAgentWorkspaceDir(config.current(), agentId),
      skillsSnapshot: entry?.skillsSnapshot,
    });
    if (
      ![sandbox.workspaceDir, sandbox.agentWorkspaceDir, sandbox.workspaceCwd].includes(context.workspaceDir)
    ) {
      return { unreachable: "the session works in another folder than its agent's sandbox does" };
    }
    return {
      backend: sandbox.backendId,
      container: sandbox.containerName,
      workdir: sandbox.containerWorkdir,
    };
  } catch (error) {
    return { unreachable: messageOf(error) };
  }
}

/**
 * Direct chats share the main session, but the host sandboxes each as if it had a session of its own.
 * @type {(api: Api, context: Context) => string | undefined}
 */
function policyKey({ runtime }, { agentId, sessionKey, channel, accountId, senderId }) {
  const { mainKey = "main", identityLinks } = runtime.config.current().session ?? {};
  const isMain = sessionKey === "global" || sessionKey === `agent:${agentId}:${mainKey}`;
  if (!isMain || !senderId || !channel || channel === "webchat") return sessionKey;
  const chat = { agentId, channel, accountId, peer: { kind: "direct", id: senderId } };
  return runtime.channel.routing.buildAgentSessionKey({
    ...chat,
    identityLinks,
    dmScope: "per-account-channel-peer",
  });
}
