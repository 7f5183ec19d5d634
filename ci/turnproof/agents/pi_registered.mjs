// pi 1.11 has no request that lists its tools, and an extension may register one at any time.
// Until the first run, this tells the driver what is registered whenever that changes.
export default (pi) => {
  let timer, last;
  pi.on("session_start", (_, ctx) => {
    timer = setInterval(() => {
      const now = JSON.stringify({ tools: pi.getActiveTools(), commands: pi.getCommands().map((c) => c.name) });
      if (now !== last) ctx.ui.setStatus("turnproof", (last = now));
    }, 5).unref();
  });
  pi.on("agent_start", () => clearInterval(timer));
  pi.on("session_shutdown", () => clearInterval(timer));
};
