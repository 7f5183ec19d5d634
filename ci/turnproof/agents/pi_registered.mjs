// pi 1.11 has no request that lists its tools, and an extension may register one at any time.
// Until the first prompt, this tells the driver what is registered whenever that changes.
export default (pi) => {
  let timer, last;
  pi.on("session_start", (_, ctx) => {
    timer = setInterval(() => {
      const now = JSON.stringify({ tools: pi.getActiveTools(), commands: pi.getCommands().map((c) => c.name) });
      if (now !== last) ctx.ui.setStatus("turnproof", (last = now));
    }, 5).unref();
  });
  // pi registers only the tools that it may offer, so one that was merely waited for is withdrawn here.
  const unoffered = process.env.TURNPROOF_UNOFFERED.split(",");
  pi.on("input", () => {
    clearInterval(timer);
    const kept = (name) => !unoffered.includes(name.replace(/^mcp__.+?__/, ""));
    if (!pi.getActiveTools().every(kept)) pi.setActiveTools(pi.getActiveTools().filter(kept));
  });
  pi.on("session_shutdown", () => clearInterval(timer));
};
