// One conversation with `aq hook openclaw`: an event in, requests answered, a result out.

import { spawn } from "node:child_process";
import { messageOf } from "./host.js";

const VERSION = 1;
/** How long aq has to end its own children and report, once it is told to stop. */
const GRACE_MS = 5000;

/**
 * What answers each kind of request. The signal fires when aq no longer waits for the answer.
 * @typedef {Record<string, (data: any, signal: AbortSignal) => unknown>} Services
 */

/**
 * @typedef {object} Conversation
 * @property {string} program
 * @property {{name: string, data: object}} event
 * @property {Services} services
 * @property {number} timeoutMs
 * @property {AbortSignal} [signal]
 */

/**
 * Resolves to aq's result, once all that was done for it has ended. Rejects if it gives none.
 * @param {Conversation} conversation
 * @returns {Promise<any>}
 */
export async function converse({ program, event, services, timeoutMs, signal }) {
  signal?.throwIfAborted();
  const child = spawn(program, ["hook", "openclaw"], { stdio: ["pipe", "pipe", "ignore"] });
  /** @type {(message: object) => void} */
  const send = (message) =>
    void child.stdin.write(`${JSON.stringify({ version: VERSION, ...message }, wellFormed)}\n`);
  /** @type {Promise<string>} */
  const ending = new Promise((resolve) => {
    child.on("error", (error) => resolve(`could not be started (${error.message})`));
    child.on("exit", (code, cause) => resolve(`ended without a result (${cause ?? `exit code ${code}`})`));
  });
  // Writing to a program that is gone is no fault of its own: `ending` tells why it went.
  child.stdin.on("error", () => {});

  /** @type {NodeJS.Timeout | undefined} */
  let killer;
  const stop = () => {
    child.stdin.end();
    killer ??= setTimeout(() => child.kill("SIGKILL") && child.stdout.destroy(), GRACE_MS);
  };
  const deadline = AbortSignal.timeout(timeoutMs);
  const stopped = AbortSignal.any(signal ? [deadline, signal] : [deadline]);
  stopped.addEventListener("abort", stop);

  /** @type {Map<number, AbortController>} */
  const open = new Map();
  const work = [];
  /** @type {(request: {id: number, kind: string, data: unknown}) => Promise<void>} */
  const answer = async ({ id, kind, data }) => {
    const cancel = new AbortController();
    open.set(id, cancel);
    try {
      if (!Object.hasOwn(services, kind)) throw new Error(`this hook serves no ${kind} request`);
      send({ type: "reply", id, data: (await services[kind](data, cancel.signal)) ?? {} });
    } catch (error) {
      send({ type: "reply", id, error: { kind: "unavailable", message: messageOf(error) } });
    }
    open.delete(id);
  };

  try {
    send({ type: "event", ...event });
    for await (const line of lines(child.stdout)) {
      const message = JSON.parse(line);
      if (message.version !== VERSION) throw new Error("aq and its plugin are of different versions");
      if (message.type === "result") return message.data;
      if (message.type === "cancel") open.get(message.id)?.abort();
      if (message.type === "request") work.push(answer(message));
    }
    throw new Error(`${program} ${await ending}`);
  } catch (error) {
    throw deadline.aborted ? new Error(`aq did not answer within ${Math.round(timeoutMs / 1000)} s`) : error;
  } finally {
    stopped.removeEventListener("abort", stop);
    stop();
    void ending.then(() => clearTimeout(killer));
    for (const cancel of open.values()) cancel.abort();
    await Promise.race([Promise.all(work), new Promise((resolve) => setTimeout(resolve, GRACE_MS).unref())]);
  }
}

/**
 * Splits at line feeds only, where Node's own reader would also split at characters that JSON may hold.
 * @param {import("node:stream").Readable} stream
 * @returns {AsyncGenerator<string>}
 */
async function* lines(stream) {
  let start = "";
  for await (const chunk of stream.setEncoding("utf8")) {
    const parts = chunk.split("\n");
    parts[0] = start + parts[0];
    start = parts.pop();
    yield* parts;
  }
}

/**
 * Half a surrogate pair, as a cut emoji leaves, is not text that aq can parse.
 * @type {(key: string, value: unknown) => unknown}
 */
const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
