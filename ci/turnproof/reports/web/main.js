// The fragment says which view is shown, so every view has a link. Back finds a view as it was left.

const KEPT_VIEWS = 30;
const crumbs = document.getElementById("crumbs"), view = document.getElementById("view");
const left = new Map();
let entry;

function currentRoute() {
  const { revision, ...route } = Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value));
  return revision ? { arm: revision, ...route } : route;
}

/** The parts of a route that name nothing in this report. */
function unknownIn(route, attempt, cell) {
  const found = {
    attempt, search: true, cell: cell && report.cells[route.cell - 1],
    step: view.querySelector(`[data-step="${Number(route.step)}"]`), beside: view.querySelector("#beside"),
  };
  return Object.entries(route).filter(([name, value]) => (
    !(Object.hasOwn(found, name) ? found[name] : Object.hasOwn(choices, name) && choices[name].has(value))
  ));
}

function draw() {
  const route = currentRoute(), attempt = numbered.get(route.attempt);
  const cell = attempt?.cell ?? (route.attempt ? null : report.cells.find(({ number }) => String(number) === route.cell));
  const filter = Object.fromEntries(Object.entries(route).filter(([name]) => name === "search" || Object.hasOwn(FILTERS, name)));
  const parts = attempt ? attemptView(attempt, route) : cell ? cellView(cell) : overview(filter);
  view.replaceChildren(...parts.filter(Boolean));
  crumbs.replaceChildren(...[
    h("a.brand", link({}), "turnproof"),
    cell && Object.keys(filter).length > 0 && h("a", link(filter), "Filtered attempts"),
    cell && h("a", link({ cell: cell.number }), `${rowName(cell)} on ${cell.model}`),
    attempt && h("span", attempt.repeat),
  ].filter(Boolean));
  const unknown = unknownIn(route, attempt, cell).map(([name, value]) => `${name} “${value}”`);
  if (unknown.length) {
    view.prepend(h("p.notice.error", { role: "alert" },
      `This link names something that is not in this report: ${unknown.join(", ")}. It may be a link to another run.`));
  }
  scrollTo(0, 0);
  return view.querySelector(`[data-step="${Number(route.step)}"]`) ?? view.querySelector(".diverges") ?? view.querySelector("#beside");
}

function remember() {
  left.delete(entry);
  left.set(entry, {
    crumbs: [...crumbs.children], view: [...view.children], focused: document.activeElement,
    top: scrollY, across: view.querySelector(".scroll")?.scrollLeft,
  });
  if (left.size > KEPT_VIEWS) left.delete(left.keys().next().value);
}

function restore(place) {
  crumbs.replaceChildren(...place.crumbs);
  view.replaceChildren(...place.view);
  view.querySelector(".scroll")?.scrollTo(place.across, 0);
  place.focused.focus({ preventScroll: true });
  scrollTo(0, place.top);
}

function show() {
  const isOpening = !entry;
  if (!isOpening) remember();
  entry = history.state ?? String(Math.random());
  history.replaceState(entry, "");
  if (left.has(entry)) restore(left.get(entry));
  else {
    const target = draw();
    if (target) reveal(target);
    else if (!isOpening) view.querySelector("h1").focus({ preventScroll: true });
  }
  document.title = `${view.querySelector("h1 > :last-child").textContent} · turnproof`;
}

// Left to the browser, a link to "#" would scroll to the top before the place was remembered.
addEventListener("click", (event) => {
  const anchor = event.target.closest("a");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  history.pushState(null, "", anchor.href);
  show();
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("[type=search], select")) return;
  const target = document.querySelector({ "/": "[name=search]", j: "[rel=next]", k: "[rel=prev]" }[event.key] ?? null);
  if (!target) return;
  event.preventDefault();
  target.focus();
  target.click();
});

history.scrollRestoration = "manual";
addEventListener("popstate", show);
show();
