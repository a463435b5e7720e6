import { execFile, execFileSync } from "node:child_process";
import { homedir } from "node:os";
import { delimiter } from "node:path";
import settings from "./settings.js";

/**
 * @typedef {{deny?: string, arguments?: object, output?: string, context?: string, notice?: string}} Reply
 * @typedef {{type: string, text?: string}} Part
 */

/** The hooks of each project plugin in this process, by directory. The user-level plugin skips them. */
const projectCalls = (/** @type {{spineProjects?: Map<string, typeof settings.calls>}} */ (globalThis).spineProjects ??=
  new Map());

/**
 * Returns a function that sends an event to `spine hook` and resolves to the reply.
 * @param {string} cwd The directory that the tool was started in.
 * @param {(notice: string) => unknown} showNotice Shows `notice` to the user.
 */
export function createHookClient(cwd, showNotice) {
  if (!settings.user) projectCalls.set(cwd, settings.calls);
  /**
   * @param {string} stage
   * @param {() => object | Promise<object>} buildPayload
   * @param {boolean} [isBlocking] Whether to block the event loop until the hook exits.
   * @returns {Promise<Reply>}
   */
  return async (stage, buildPayload, isBlocking = false) => {
    const call = settings.calls[stage];
    if (!call || (settings.user && projectCalls.get(cwd)?.[stage])) return {};
    const input = JSON.stringify({ ...(await buildPayload()), cwd });
    const reply = await runHook(call, cwd, input, isBlocking).catch((error) => buildFallbackReply(stage, error));
    if (reply.notice) showNotice(reply.notice);
    return reply;
  };
}

/**
 * Runs `command` with `input` on stdin, and parses its stdout. `timeout` is in milliseconds.
 * @param {{command: string, timeout: number}} call
 * @param {string} cwd
 * @param {string} input
 * @param {boolean} isBlocking
 * @returns {Promise<Reply>}
 */
async function runHook({ command, timeout }, cwd, input, isBlocking) {
  const [program, ...args] = command.split(" ");
  const directories = [settings.pathPrefix, process.env.PATH ?? [], settings.pathSuffixes].flat();
  const env = { ...process.env, PATH: directories.map((directory) => directory.replace(/^~/, homedir)).join(delimiter) };
  const options = { cwd, env, timeout, maxBuffer: Infinity };
  if (isBlocking) return JSON.parse(execFileSync(program, args, { ...options, input, encoding: "utf8" }) || "{}");
  /** @type {string} */
  const stdout = await new Promise((resolve, reject) => {
    const child = execFile(program, args, options, (error, stdout) => (error ? reject(error) : resolve(stdout)));
    // Ignore EPIPE: the callback reports a program that exits before reading `input`.
    child.stdin?.on("error", () => {}).end(input);
  });
  return JSON.parse(stdout || "{}");
}

/**
 * Returns the reply for when `spine` is missing or fails with `error`.
 * @param {string} stage
 * @param {{code?: unknown}} error
 * @returns {Reply}
 */
function buildFallbackReply(stage, error) {
  if (stage !== "pre-tool") return {};
  if (error.code !== "ENOENT") return { deny: settings.crashMessage };
  if (settings.user) return {};
  const denial = process.env[settings.disableVariable] === "off" ? null : settings.notInstalledDenial;
  return denial ? { deny: denial } : { notice: settings.notInstalledWarning };
}

/** @param {Part[] | undefined} parts */
export function extractText(parts) {
  return (parts ?? []).flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

/**
 * Returns the tool output `parts`, replaced by `reply.output` and followed by `reply.context`, if set.
 * @param {Part[]} parts
 * @param {Reply} reply
 * @returns {Part[]}
 */
export function applyReply(parts, { output, context }) {
  const outputParts = output === undefined ? parts : [{ type: "text", text: output }];
  return context ? [...outputParts, { type: "text", text: context }] : outputParts;
}

/** Returns `provider/id`, as the tool's `--model` option takes it. @param {string | undefined} provider @param {string | undefined} id */
export function formatModel(provider, id) {
  return provider && id ? `${provider}/${id}` : undefined;
}
