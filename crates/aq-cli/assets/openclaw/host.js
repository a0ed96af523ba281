// The parts of OpenClaw's plugin API that this plugin uses, as types.

/**
 * The plugin's entry in the config. The other keys are aq's settings, and are passed on unread.
 * @typedef {object} PluginConfig
 * @property {string} [aqPath]
 * @property {number} [approvalTimeoutSeconds]
 * @property {boolean} [enabled]
 * @property {string[]} [guards]
 */

/**
 * @typedef {object} Channel
 * @property {{enabled?: boolean | string, approvers?: (string | number)[], target?: string}} [execApprovals]
 * @property {Record<string, Channel | undefined>} [accounts]
 */

/**
 * @typedef {object} Config
 * @property {{plugin?: {enabled?: boolean, mode?: string, targets?: import("./chat.js").Chat[]}}} [approvals]
 * @property {Record<string, Channel | undefined>} [channels]
 * @property {{ownerAllowFrom?: (string | number)[]}} [commands]
 * @property {{entries?: Record<string, unknown>, list?: {id: string}[]}} [agents]
 * @property {{mainKey?: string, identityLinks?: unknown}} [session]
 * @property {{entries?: Record<string, {hooks?: {timeoutMs?: number, timeouts?: Record<string, number>}}>}} [plugins]
 */

/**
 * What a hook or a tool is told of its caller. Each gets only some of it.
 * @typedef {object} Context
 * @property {string} [agentId]
 * @property {string} [sessionKey]
 * @property {string} [sessionId]
 * @property {string} [runId]
 * @property {string} [workspaceDir]
 * @property {string} [trigger]
 * @property {{sourceTool?: string}} [inputProvenance]
 * @property {string} [senderId]
 * @property {string} [channel]
 * @property {string} [channelId]
 * @property {string} [chatId]
 * @property {string} [accountId]
 * @property {string} [conversationId]
 * @property {string} [requesterSessionKey]
 * @property {boolean} [sandboxed]
 * @property {AbortSignal} [abortSignal]
 */

/**
 * @typedef {object} ToolCall
 * @property {string} toolName
 * @property {unknown} params
 * @property {string} [toolCallId]
 * @property {string} [toolKind]
 * @property {string[]} [derivedPaths]
 * @property {string} [error] After the call, like the next.
 * @property {{details?: {status?: string, exitCode?: unknown, aggregated?: unknown, sessionId?: unknown}}} [result]
 */

/**
 * @typedef {object} Events
 * @property {{prompt: string, currentUserMessage?: string}} before_prompt_build
 * @property {ToolCall} before_tool_call
 * @property {ToolCall} after_tool_call
 * @property {{childSessionKey: string}} subagent_spawned
 * @property {{targetSessionKey: string}} subagent_ended
 * @property {{lastAssistantMessage?: string}} before_agent_finalize
 * @property {{success: boolean}} agent_end
 * @property {{kind: string, payload: {text?: string}}} reply_payload_sending
 * @property {{content: string}} message_sending
 * @property {{content: string}} message_received
 * @property {{sessionFile?: string, compactedCount: number}} after_compaction
 * @property {{reason?: string}} session_end
 */

/**
 * @typedef {object} Completion
 * @property {string} text
 * @property {string} provider
 * @property {string} model
 * @property {string} [stopReason]
 * @property {Partial<Record<`${"input" | "output" | "cacheRead" | "cacheWrite"}Tokens`, number>>} usage
 */

/**
 * @typedef {object} SessionEntry
 * @property {number} [contextTokens]
 * @property {number} [inputTokens]
 * @property {number} [outputTokens]
 * @property {string} [spawnedWorkspaceDir]
 * @property {unknown} [skillsSnapshot]
 */

/**
 * @typedef {object} Subagents
 * @property {(run: object) => Promise<{runId: string}>} run
 * @property {(wait: object) => Promise<{status: string, error?: string, endedAt?: number, terminalReply?: {text?: string}}>} waitForRun
 * @property {(session: {sessionKey: string}) => Promise<void>} deleteSession
 */

/**
 * @typedef {object} Runtime
 * @property {string} version
 * @property {{current(): Config}} config
 * @property {{complete(call: object): Promise<Completion>}} [llm]
 * @property {Subagents} subagent
 * @property {{resolveWorkspaceAuthority(session: object): {sandboxed: boolean}}} sandbox
 * @property {{
 *   resolveDefaultModelForAgent(agent: object): {provider: string, model: string},
 *   resolveAllowedModelRef(wish: object): {key: string} | {error: string},
 * }} modelConfig
 * @property {{
 *   resolveAgentWorkspaceDir(config: Config, agentId?: string): string,
 *   session: {getSessionEntry(session: object): SessionEntry | undefined},
 * }} agent
 * @property {{
 *   routing: {buildAgentSessionKey(peer: object): string},
 *   outbound: {loadAdapter(channel: string): Promise<{sendText?(message: object): Promise<unknown>} | undefined>},
 * }} channel
 */

/**
 * @typedef {object} Api
 * @property {PluginConfig} [pluginConfig]
 * @property {Runtime} runtime
 * @property {{info(line: string): void, warn(line: string): void}} logger
 * @property {<H extends keyof Events>(
 *   hook: H, handler: (event: Events[H], context: Context) => unknown, options?: {timeoutMs: number}) => void} on
 * @property {(service: {id: string, start(): void}) => void} registerService
 * @property {(factory: (context: Context) => object, options: {name: string}) => void} registerTool
 * @property {(name: string, handler: (call: {
 *   params: Record<string, unknown>, respond(ok: boolean, payload: unknown): void}) => unknown) => void} registerGatewayMethod
 */

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
