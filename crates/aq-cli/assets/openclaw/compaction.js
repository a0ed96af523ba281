// Has aq audit each compaction. What it lost comes back with the following prompts.

/** @import { Api } from "./host.js" */
import { alert } from "./chat.js";
import { isFixer } from "./fixer.js";
import { BRIEF_MS, observe } from "./forward.js";
import { agentsOf, complete } from "./model.js";

/** The reasons for a session's end after which its key names a new conversation. */
const FRESH_STARTS = new Set(["new", "reset", "idle", "daily", "deleted"]);

/** @param {Api} api */
export function registerCompaction(api) {
  api.on(
    "after_compaction",
    async ({ sessionFile, compactedCount }, context) => {
      if (compactedCount === 0 || isFixer(context.sessionKey)) return;
      /** @type {import("./wire.js").Services} */
      const services = { alert: alert.bind(null, api), model: (call, signal) => complete(api, call, signal) };
      const compacted = { session_file: sessionFile, agents: agentsOf(api) };
      const result = await observe(api, "compacted", context, compacted, { services });
      if (result?.line) api.logger.info(result.line);
    },
    { timeoutMs: BRIEF_MS },
  );
  api.on("session_end", async ({ reason = "" }, context) => {
    if (FRESH_STARTS.has(reason) && !isFixer(context.sessionKey)) await observe(api, "reset", context, {});
  });
}
