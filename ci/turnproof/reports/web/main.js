// The fragment is the whole state, so every view has a link and the browser's Back button works.

function show() {
  const route = new URLSearchParams(location.hash.slice(1));
  const attempt = attempts.find(({ number }) => number === Number(route.get("attempt")));
  const cell = attempt?.cell ?? report.cells[route.get("cell") - 1];
  const crumbs = [
    h("a.brand", link({}), "turnproof"),
    cell && h("a", link({ cell: cell.number }), `${cell.scenario} on ${cell.model}`),
    attempt && h("span", attempt.repeat),
  ].filter(Boolean);
  const view = attempt ? attemptView(attempt) : cell ? cellView(cell) : overview(route);
  document.getElementById("crumbs").replaceChildren(...crumbs);
  document.getElementById("view").replaceChildren(...view.filter(Boolean));
  document.title = `${document.querySelector("h1 > :last-child").textContent} · turnproof`;
}

addEventListener("hashchange", () => {
  show();
  scrollTo(0, 0);
  document.querySelector("h1").focus();
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const target = document.querySelector({ "/": "[name=search]", j: "[rel=next]", k: "[rel=prev]" }[event.key] ?? null);
  if (!target) return;
  event.preventDefault();
  target.focus();
  target.click();
});

show();
