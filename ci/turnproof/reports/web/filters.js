// Which attempts a route chooses, and the form that changes the route.

// What each filter can find an attempt by.
const FILTERS = {
  status: (attempt) => [attempt.status, attempt.standing],
  scenario: ({ cell }) => [cell.scenario],
  case: ({ cell }) => [cell.case],
  model: ({ cell }) => [cell.model],
  agent: ({ cell }) => [cell.agent],
  arm: ({ cell }) => [cell.arm ?? "built-in"],
  mistake: (attempt) => [attempt.mistake],
  check: (attempt) => attempt.checks,
  validation: (attempt) => [attempt.outcome ?? "skipped"],
};
const choices = Object.fromEntries(Object.entries(FILTERS).map(([name, valuesOf]) => (
  [name, new Set(attempts.flatMap(valuesOf).filter(Boolean))]
)));

const searchable = (...parts) => parts.flat(Infinity).filter((part) => typeof part === "string").join(" ").toLowerCase();

function resultText(attempt) {
  const { cell } = attempt;
  const { message, findings = [], notes } = stored("details", attempt.number) ?? {};
  return searchable(attemptName(attempt), columnName(cell), cell.rehearsal && "rehearsal", statusText(attempt),
    outcomeText(attempt), attempt.status !== "passed" && [cell.pattern, cell.ruling], attempt.checks, message ?? attempt.message, notes,
    findings.map(({ rule, expected, seen, place }) => [rule, expected, seen, place]));
}

function wholeText(attempt) {
  const details = stored("details", attempt.number) ?? {};
  const { rows = [], requests = [], diffs } = stored("timelines", attempt.number) ?? {};
  return searchable(resultText(attempt), attempt.cell.reason, details.passed, details.undecided, details.skipped,
    details.command, Object.entries(details.facts ?? {}), rows.map(([, , , title, detail]) => [title, detail]), diffs,
    requests.map(([, , parts]) => parts.map(([, text]) => stored("texts", text))));
}

/** Words are looked for in the results first, since a check's name is also in every attempt that passed it. */
function matching(route) {
  const chosen = Object.keys(FILTERS).filter((name) => route[name]);
  const filtered = attempts.filter((attempt) => (!route.cell || String(attempt.cell.number) === route.cell)
    && chosen.every((name) => FILTERS[name](attempt).includes(route[name])));
  const words = (route.search ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return filtered;
  const holding = (textOf) => filtered.filter((attempt) => (
    words.every((word) => (attempt[textOf.name] ??= textOf(attempt)).includes(word))
  ));
  const found = holding(resultText);
  return found.length ? found : holding(wholeText);
}

function filters(route, show) {
  const selects = Object.entries(choices).map(([name, values]) => {
    const narrows = values.size > (["check", "mistake"].includes(name) ? 0 : 1);
    return (narrows || route[name]) && h("select",
      h("option", { value: "" }, `Any ${name === "mistake" ? "first mistake" : name}`),
      [...new Set([...values, route[name]])].filter(Boolean).sort().map((value) => h("option", { value }, value)),
      { name, ariaLabel: name, value: route[name] ?? "" });
  });
  const search = h("input", {
    type: "search", name: "search", ariaLabel: "search", placeholder: "Search (press /)", value: route.search ?? "",
  });
  const form = h("form.filters", { role: "search", onsubmit: () => false }, search, selects);
  form.oninput = () => {
    const chosen = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
    history.replaceState(history.state, "", link(chosen).href);
    show(chosen);
  };
  return form;
}
