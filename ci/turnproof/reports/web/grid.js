// Scenarios down, and one column for each agent, model and arm. The worst come first, both ways.

const GRID_CELLS_PER_PAGE = 400;

const RULINGS = { regression: "regression · ", noise: "within noise · " };

const pairKey = (cell) => JSON.stringify([cell.rehearsal, cell.model, cell.agent]);
const columnKey = (cell) => JSON.stringify([pairKey(cell), cell.arm]);
const rolledUp = new Map(report.scenarios.map((whole) => [columnKey(whole) + whole.scenario, whole]));

function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return groups;
}

/** One cell of each column. The arms of an agent and model stay side by side. */
function columnsOf(cells) {
  const sum = (column, name) => column.reduce((total, cell) => total + cell[name], 0);
  const standing = (column) => ["failed", "error", "forgiven", "passed"].indexOf(column[0].standing);
  const passRate = (column) => sum(column, "passed") / sum(column, "graded") || 0;
  const columns = [...groupedBy(cells, columnKey).values()].sort((a, b) => standing(a) - standing(b)
    || passRate(a) - passRate(b) || columnKey(a[0]).localeCompare(columnKey(b[0])));
  return [...groupedBy(columns.map(([first]) => first), pairKey).values()].flat();
}

function gridCell(measured, standing, route) {
  return h(`a.cell.${standing}.${measured.pattern.replace(" ", "-")}`, link(route),
    h("span.column", measured.model, h("span.quiet", agentAndArm(measured), rehearsalTag(measured))),
    rate(measured),
    h("span.reason", mark(standing), h("span", RULINGS[measured.ruling], measured.reason)),
    trend(measured));
}

/** A scenario's cases share one row, until the route chooses that scenario or some of its cases. */
function grid(cells, route) {
  const isRolledUp = (cell) => cell.case !== null && !(route.scenario || route.case || route.search);
  const columns = columnsOf(cells);
  const rows = groupedBy(cells, (cell) => JSON.stringify([cell.scenario, isRolledUp(cell) || cell.case]));
  const body = h("tbody");
  const more = paged(body, [...rows.values()], Math.ceil(GRID_CELLS_PER_PAGE / columns.length), (row) => {
    const [first] = row, byColumn = groupedBy(row, columnKey), cases = { ...route, scenario: first.scenario };
    const name = isRolledUp(first)
      ? [first.scenario, h("a.cases", link(cases), `Show ${plural(new Set(row.map((cell) => cell.case)).size, "case")}`)]
      : [first.case ?? first.scenario, first.case !== null && !route.scenario && h("span.quiet", first.scenario)];
    return h("tr", h("th", { scope: "row" }, name), columns.map((column) => {
      const [worst] = byColumn.get(columnKey(column)) ?? [];
      if (!worst) return h("td.absent", "–");
      return h("td", isRolledUp(worst)
        ? gridCell(rolledUp.get(columnKey(worst) + worst.scenario), worst.standing, cases)
        : gridCell(worst, worst.standing, { cell: worst.number }));
    }));
  });
  const corner = route.scenario && cells[0].case !== null ? `Case of ${route.scenario}` : "Scenario";
  const head = h("tr", h("th", { scope: "col" }, corner), columns.map((cell) => (
    h("th", { scope: "col" }, cell.model, h("span.quiet", agentAndArm(cell), rehearsalTag(cell)))
  )));
  return [h("div.scroll", h("table.grid", h("thead", head), body)), more];
}
