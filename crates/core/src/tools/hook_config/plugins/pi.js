import { applyReply, createHookClient, extractText, formatModel } from "./shared.js";

/** @param {{on: (event: string, handler: (event: any, context: any) => unknown) => void}} pi */
export default function (pi) {
  /** @type {any} */
  let currentContext;
  const callHook = createHookClient(process.cwd(), (text) => (currentContext.hasUI ? currentContext.ui.notify(text, "warning") : console.warn(text)));
  /** @param {string} stage @param {any} context @param {object} [fields] */
  const sendEvent = (stage, context, fields) => {
    currentContext = context;
    return callHook(stage, () => ({ ...fields, session_id: context.sessionManager.getSessionId() }));
  };
  const buildMessage = (/** @type {string} */ content) => ({ customType: "spine", content, display: true });
  /** @type {string | undefined} */
  let startContext;
  /** @type {string | undefined} */
  let lastMessageText;
  /** @type {string | undefined} */
  let lastError;
  /** @type {string | undefined} */
  let model;

  pi.on("tool_call", async (event, context) => {
    const reply = await sendEvent("pre-tool", context, event);
    Object.assign(event.input, reply.arguments);
    return reply.deny ? { block: true, reason: reply.deny } : undefined;
  });
  pi.on("tool_result", async ({ toolName, toolCallId, input, isError, content }, context) => {
    const reply = await sendEvent("post-tool", context, { toolName, toolCallId, input, isError, output_text: extractText(content) });
    return reply.output || reply.context ? { content: applyReply(content, reply) } : undefined;
  });
  pi.on("session_start", async (_, context) => {
    startContext = (await sendEvent("session-start", context)).context;
  });
  pi.on("before_agent_start", async ({ prompt }, context) => {
    const reply = await sendEvent("prompt", context, { prompt });
    const text = [startContext, reply.context].filter(Boolean).join("\n\n");
    startContext = undefined;
    return text ? { message: buildMessage(text) } : undefined;
  });
  pi.on("message_end", (event) => {
    if (event.message.role !== "assistant") return;
    lastMessageText = extractText(event.message.content);
    lastError = event.message.errorMessage;
    model = formatModel(event.message.provider, event.message.model);
  });
  pi.on("agent_before_settle", async (event, context) => {
    if (event.outcome === "error") await sendEvent("turn-failure", context, { error: lastError });
    if (event.outcome !== "completed") return undefined;
    const { deny } = await sendEvent("turn-end", context, { last_assistant_message: lastMessageText, model });
    if (!deny) return undefined;
    return { continue: true, entries: [...event.entries, { type: "custom_message", ...buildMessage(deny) }] };
  });
  pi.on("session_before_compact", async ({ reason }, context) => {
    // The context window is full, so canceling the compaction would end the session.
    if (reason === "overflow") return undefined;
    return (await sendEvent("pre-compact", context, { trigger: reason })).deny ? { cancel: true } : undefined;
  });
  pi.on("session_shutdown", async ({ reason }, context) => {
    if (reason !== "reload") await sendEvent("session-end", context);
  });
}
