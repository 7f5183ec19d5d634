// The opening view: what changed and why, then the grid, the models and every attempt. And a cell's view.

const CARDS_AT_FIRST = 4;

function cards(title, items, render) {
  const list = h("ul.cards.wide");
  const part = section(title, list, paged(list, items, CARDS_AT_FIRST, render));
  part.style.setProperty("--cards", Math.min(items.length, CARDS_AT_FIRST));
  return items.length > 0 && part;
}

function mistakeCard({ name, attempts: numbers, rule, seen, command: text }) {
  const members = numbers.map((number) => numbered.get(String(number))), [example] = members;
  const route = { status: example.standing === "forgiven" ? "forgiven" : example.status, mistake: name };
  const some = (axis) => {
    const names = [...new Set(members.map(({ cell }) => cell[axis]))];
    return names.length > 2 ? plural(names.length, axis) : names.join(" and ");
  };
  return h(`li.card.mistake.${example.standing}`,
    h("h3", mark(example.standing), h("span", name),
      h("a.count", link(route), plural(members.length, "attempt"))),
    h("p.quiet", `In ${some("scenario")}, on ${some("model")}`, rehearsalTag(example.cell),
      example.standing === "forgiven" && h("span.tag", example.cell.ruling === "noise" ? "within noise" : "within the minimum")),
    rule && h("p", rule),
    h("p.example", h("a", link({ ...route, attempt: example.number }), `Example: ${attemptName(example)}`), h("code", seen)),
    command(text));
}

function regressionCard({ name, axes, check, isDrift, change, p }) {
  const route = { ...axes, status: "failed" }, failures = matching(route);
  const example = failures.find((one) => one.checks.includes(check) && one.standing === "failed") ?? failures[0];
  return h("li.card.regression", h("h3", mark("failed"), h("a", link(route), name), isDrift && h("span.tag", "drift")),
    h("p", h("strong", change), h("span.quiet", `, ${p}`)),
    example && h("p.example", check && `Mostly on ${check}. `,
      h("a", link({ ...route, attempt: example.number }), `Example: ${attemptName(example)}`), h("code", example.message)));
}

function armCard(arm) {
  const standing = { worse: "failed", better: "passed" }[arm.change];
  return h("li.card.arm", h("h3", standing && mark(standing), h("span", arm.title)),
    h("p.quiet", `${arm.model} · ${arm.agent}`, rehearsalTag(arm)), facts(arm.facts));
}

function failingChecks(measured, route) {
  return measured.checks.length > 0 && h("ul.failing", measured.checks.map(([check, count]) => (
    h("li", h("a", link({ ...route, check }), check), h("span.quiet", `failed ${count} of ${measured.graded}`))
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
    ...grid(cells, route),
    h("p.legend", "Passes out of the attempts that passed or failed: errors are left out. "
      + "A bar spans the 95% interval of the pass rate, so the wider it is, the less the attempts can tell."
      + (cells.some((cell) => cell.trend.length) ? " The small bars are the last nights' pass rates, ending with this run." : "")),
    section("Models", h("ul.cards", report.models.filter(({ model }) => models.has(model)).map(modelCard))),
    section(`Attempts (${found.length.toLocaleString("en")})`, attemptList(found, route)),
  ];
}

/** A link that filters is about what it chooses, so the explanations of the whole run make way. */
function overview(route) {
  const shown = h("div"), isWhole = !Object.keys(route).length;
  const show = (chosen) => shown.replaceChildren(...results(chosen));
  const ofStatus = (status) => report.mistakes.filter((group) => group.status === status);
  if (attempts.length) show(route);
  return [
    heading(report.standing, report.headline),
    h("p.subtitle", report.origin),
    ...report.problems.map((problem) => notice(problem, "error")),
    notice(report.rehearsals),
    notice(report.baseline),
    isWhole && h("div.lead",
      cards("What changed", report.regressions, regressionCard),
      cards("How often each check was broken", report.checks, checkCard),
      cards("Arms", report.arms, armCard),
      cards("What went wrong first", ofStatus("failed"), mistakeCard),
      cards("Errors", ofStatus("error"), mistakeCard)),
    isWhole && report.canAccept && h("p.legend", "If this is to be the baseline, give this page's folder to ",
      h("code", "turnproof report DIR --accept"), ", or start the nightly workflow with ", h("code", "accept"), "."),
    filters(route, show),
    shown,
    report.leftOut.length > 0 && section("Left out of the plan", h("ul", report.leftOut.map((why) => h("li", why)))),
    report.omitted && h("p.legend", report.omitted),
  ];
}

function cellView(cell) {
  const route = { cell: String(cell.number) }, arm = cell.arm ?? (choices.arm.size > 1 && "built-in");
  return [
    heading(cell.standing, rowName(cell)),
    h("p.subtitle", [columnName(cell), cell.reason, cell.against].filter(Boolean).join(" · "), rehearsalTag(cell)),
    h("div.card", rate(cell), facts(cell.facts), failingChecks(cell, { ...cell.axes, arm })),
    cell.trend.length > 0 && section("Trend", h("div.card", trend(cell), h("ol.nights", cell.trend.map(([date, text, , isRed]) => (
      h("li", h("span.quiet", date), h("strong", text), isRed && h("span.tag", "red"))
    ))))),
    section("Attempts", attemptList(matching(route), route)),
  ];
}
