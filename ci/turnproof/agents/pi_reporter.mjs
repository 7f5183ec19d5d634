// Tells the driver what pi 1.11's own protocol does not: what is loaded, and where an extension's wake begins.
const textOf = ({ content }) => (typeof content === "string" ? content : content.map((part) => part.text ?? "").join("\n"));

export default (pi) => {
  let timer, last, instructions = [], fresh = [], answered = true;
  const report = (ctx) => {
    const commands = pi.getCommands().map(({ name, source }) => ({ name, source }));
    const now = JSON.stringify({ tools: pi.getActiveTools(), known: pi.getAllTools().map((t) => t.name), commands, instructions });
    if (now !== last) ctx.ui.setStatus("turnproof", (last = now));
  };
  // An extension may register a tool at any time, so until the first prompt every change is reported.
  pi.on("session_start", (_, ctx) => void (timer = setInterval(report, 5, ctx).unref()));
  pi.on("session_shutdown", () => clearInterval(timer));

  // pi registers only the tools that it may offer, so one that was merely waited for is withdrawn here.
  const unoffered = process.env.TURNPROOF_UNOFFERED.split(",");
  pi.on("input", () => {
    const kept = (name) => !unoffered.includes(name.replace(/^mcp__.+?__/, ""));
    if (!pi.getActiveTools().every(kept)) pi.setActiveTools(pi.getActiveTools().filter(kept));
  });

  pi.on("message_end", ({ message }) => {
    if (message.role === "user" || message.role === "custom") fresh.push(textOf(message));
    if (message.role === "assistant") answered = message.stopReason === "stop";
  });
  pi.on("agent_settled", () => void (answered = true));
  // The request waits for the driver's answer, so that it is traced in the run that it belongs to.
  pi.on("context", async (_, ctx) => {
    clearInterval(timer);
    const [ours, used] = [process.env.TURNPROOF_ADDRESS, ctx.model?.baseUrl];
    if (ours && used && used !== ours) await ctx.ui.confirm("turnproof-elsewhere", used);
    const texts = fresh.splice(0);
    if (!texts.length || !answered) return;
    instructions = [...ctx.getSystemPrompt().matchAll(/<project_instructions path="(.+?)">/g)].map((found) => found[1]);
    report(ctx);
    await ctx.ui.confirm("turnproof", JSON.stringify(texts));
  });
};
