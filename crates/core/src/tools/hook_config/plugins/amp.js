import { createHookClient } from "./shared.js";

/** @param {{on: (event: string, handler: (event: any) => unknown) => void}} amp */
export default function (amp) {
  const callHook = createHookClient(process.cwd(), console.warn);
  amp.on("tool.call", async ({ tool, input, thread, toolUseID }) => {
    const { deny } = await callHook("pre-tool", () => ({ tool, input, call_id: toolUseID, session_id: thread?.id }));
    return deny ? { action: "reject-and-continue", message: deny } : { action: "allow" };
  });
  amp.on("agent.end", async ({ status, thread }) => {
    if (status !== "done") return undefined;
    const { deny } = await callHook("turn-end", () => ({ session_id: thread?.id }));
    return deny ? { action: "continue", userMessage: deny } : undefined;
  });
}
