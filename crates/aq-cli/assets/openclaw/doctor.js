// Lets `aq doctor` try, inside the running gateway, what the guards depend on.

/** @import { Api } from "./host.js" */
import { alert } from "./chat.js";
import { forward } from "./forward.js";
import { messageOf } from "./host.js";
import { agentsOf, complete } from "./model.js";

/** @type {(api: Api) => void} */
export function registerDoctor(api) {
  api.registerGatewayMethod("aq.probe", async ({ params, respond }) => {
    /** @type {import("./wire.js").Services} */
    const services = { model: (call, signal) => complete(api, call, signal), alert: alert.bind(null, api) };
    try {
      const agents = agentsOf(api);
      const probe = { agents, sends_alert: params.sendsAlert === true };
      respond(
        true,
        await forward(api, "probe", { agentId: "main" in agents ? "main" : Object.keys(agents)[0] }, probe, {
          services,
        }),
      );
    } catch (error) {
      respond(true, { error: messageOf(error) });
    }
  });
}
