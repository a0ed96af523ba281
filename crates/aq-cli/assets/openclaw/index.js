// aq for OpenClaw. The plugin forwards hooks to the aq program and lends it the host's model, subagents and
// channels. Every decision is aq's. `aq install openclaw` puts these files in place, and overwrites them.

import { registerAfterCalls, registerBeforeCalls } from "./calls.js";
import { registerCompaction } from "./compaction.js";
import { registerDoctor } from "./doctor.js";
import { registerFixers } from "./fixer.js";
import { registerPrompt } from "./prompt.js";
import { registerReply } from "./reply.js";
import { registerTools } from "./tools.js";

/** Each group of hooks, and the guards that need it. */
const HOOKS = [
  { register: registerPrompt, needs: ["loop", "compaction", "gate"] },
  { register: registerBeforeCalls, needs: ["loop", "gate"] },
  { register: registerAfterCalls, needs: ["loop", "gate"] },
  { register: registerReply, needs: ["loop", "gate"] },
  { register: registerFixers, needs: ["loop"] },
  { register: registerCompaction, needs: ["compaction"] },
];

export default {
  id: "aq",
  name: "aq",
  /** @param {import("./host.js").Api} api */
  register(api) {
    const { enabled = true, guards = ["loop", "review", "compaction", "gate"] } = api.pluginConfig ?? {};
    if (!enabled) return;
    for (const { register, needs } of HOOKS) {
      if (needs.some((guard) => guards.includes(guard))) register(api);
    }
    registerTools(api, guards);
    registerDoctor(api);
  },
};
