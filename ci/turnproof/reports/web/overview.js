// The opening view: the grid, the models and every attempt, under one set of filters. And a cell's view.

const GRID_CELLS_PER_PAGE = 400;

// What each filter can find an attempt by.
const FILTERS = {
  status: (attempt) => [attempt.status],
  ...Object.fromEntries(COLUMN_AXES.map((axis) => [axis, (attempt) => [attempt.cell[axis] ?? "built-in"]])),
  check: (attempt) => attempt.checks,
  validation: (attempt) => [attempt.outcome],
};

function matching(route) {
  const words = (route.get("search") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = Object.keys(FILTERS).filter((name) => route.get(name));
  return attempts.filter((attempt) => {
    const { cell, cause, checks, message } = attempt;
    attempt.text ??= [...Object.values(cell.axes), cause, ...checks, message]
      .join(" ").toLowerCase();
    return chosen.every((name) => FILTERS[name](attempt).includes(route.get(name)))
      && words.every((word) => attempt.text.includes(word));
  });
}

function filters(route, show) {
  const selects = Object.entries(FILTERS).map(([name, valuesOf]) => {
    const values = new Set(attempts.flatMap(valuesOf));
    const narrows = values.size > (name === "check" ? 0 : 1);
    if (route.get(name)) values.add(route.get(name));
    else if (!narrows) return null;
    return h("select",
      h("option", { value: "" }, `Any ${name}`),
      [...values].sort().map((value) => h("option", { value }, value)),
      { name, ariaLabel: name, value: route.get(name) ?? "" });
  });
  const search = h("input", {
    type: "search", name: "search", ariaLabel: "search", placeholder: "Search (press /)", value: route.get("search"),
  });
  const form = h("form.filters", { role: "search", onsubmit: () => false }, search, selects);
  form.oninput = () => {
    const chosen = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    history.replaceState(null, "", link(chosen).href);
    show(chosen);
  };
  return form;
}

function gridCell(cell) {
  return h(`a.cell.${cell.standing}`, link({ cell: cell.number }),
    h("span.column", cell.model, h("span.quiet", otherAxes(cell), rehearsalTag(cell))),
    rate(cell),
    h("span.reason", mark(cell.standing), h("span", cell.reason)));
}

/** Scenarios down, worst first, and one column for each combination of the other axes. */
function grid(cells) {
  const keyOf = (cell) => JSON.stringify([cell.rehearsal, ...COLUMN_AXES.map((axis) => cell[axis] ?? "")]);
  const columns = [...new Map(cells.map((cell) => [keyOf(cell), cell]))].sort(([a], [b]) => a.localeCompare(b));
  const rows = new Map(cells.map((cell) => [cell.scenario, new Map()]));
  for (const cell of cells) rows.get(cell.scenario).set(keyOf(cell), cell);
  const body = h("tbody");
  const more = paged(body, [...rows], Math.ceil(GRID_CELLS_PER_PAGE / columns.length), ([scenario, row]) => h("tr",
    h("th", { scope: "row" }, scenario),
    columns.map(([key]) => (row.has(key) ? h("td", gridCell(row.get(key))) : h("td.absent", "–")))));
  const head = h("tr", h("th", { scope: "col" }, "Scenario"), columns.map(([, cell]) => (
    h("th", { scope: "col" }, cell.model, h("span.quiet", otherAxes(cell), rehearsalTag(cell)))
  )));
  return [h("div.scroll", h("table.grid", h("thead", head), body)), more];
}

function failingChecks(measured, route) {
  return measured.checks.length > 0 && h("ul.failing", measured.checks.map(([check, count]) => (
    h("li", h("a", link({ ...route, check }), check), h("span.quiet", `failed ${count} of ${measured.attempts}`))
  )));
}

function modelCard(model) {
  return h("li.card", h("h3", model.model, rehearsalTag(model)), rate(model),
    facts(model.facts), failingChecks(model, { model: model.model }));
}

function results(route) {
  const found = matching(route);
  if (!found.length) return [h("p.empty", "No attempt matches. ", h("a", link({}), "Clear the filters"))];
  const cells = [...new Set(found.map((attempt) => attempt.cell))].sort((a, b) => a.number - b.number);
  const models = new Set(cells.map((cell) => cell.model));
  return [
    ...grid(cells),
    h("p.legend", "Passes out of attempts. A bar spans the 95% interval of the pass rate: "
      + "the wider it is, the less the attempts can tell. Errors count as attempts, never as passes."),
    section("Models", h("ul.cards", report.models.filter(({ model }) => models.has(model)).map(modelCard))),
    section(`Attempts (${found.length.toLocaleString("en")})`, attemptList(found)),
  ];
}

function overview(route) {
  const shown = h("div");
  const show = (chosen) => shown.replaceChildren(...results(chosen));
  if (attempts.length) show(route);
  return [
    heading(report.standing, report.headline),
    ...report.problems.map((problem) => notice(problem, "error")),
    notice(report.rehearsals),
    filters(route, show),
    shown,
    report.leftOut.length > 0 && section("Left out of the plan", h("ul", report.leftOut.map((why) => h("li", why)))),
    report.omitted && h("p.legend", report.omitted),
  ];
}

function cellView(cell) {
  return [
    heading(cell.standing, cell.scenario),
    h("p.subtitle", `${cell.model} · ${otherAxes(cell)}`, rehearsalTag(cell)),
    h("div.card", rate(cell), facts(cell.facts), failingChecks(cell, { model: cell.model, search: cell.scenario })),
    section("Attempts", attemptList(attempts.filter((attempt) => attempt.cell === cell))),
  ];
}
