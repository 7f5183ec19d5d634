// The data, and the pieces that every view is made of.

const report = JSON.parse(document.getElementById("report").textContent);
const attempts = report.attempts.map(([number, cell, repeat, standing, status, cause, outcome, checks, message]) => (
  { number, cell: report.cells[cell], repeat: `#${repeat}`, standing, status, cause, outcome, checks, message }
));
report.cells.forEach((cell, index) => Object.assign(cell, cell.axes, { number: index + 1 }));
// Every axis but the scenario. The model is named first, and the others after it.
const COLUMN_AXES = [...new Set(["model", ...Object.keys(report.cells[0]?.axes ?? {})])].filter((axis) => axis !== "scenario");

const MARKS = { passed: "✓", failed: "✕", error: "!", forgiven: "~" };
const storedLines = {};

/** One attempt's line of a store, parsed only when it is asked for. Null if it was left out. */
function stored(id, attempt) {
  storedLines[id] ??= document.getElementById(id).textContent.split("\n");
  return JSON.parse(storedLines[id][attempt.number - 1] || "null");
}

/** An element from "tag.class.class". Strings become text nodes, so no text is ever parsed as markup. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const child of children.flat()) {
    if (child?.constructor === Object) Object.assign(element, child);
    else if (child) element.append(child);
  }
  return element;
}

const link = (route) => ({ href: `#${new URLSearchParams(route)}` });
const mark = (standing) => h(`span.mark.${standing}`, { role: "img", ariaLabel: standing }, MARKS[standing]);
const rehearsalTag = (subject) => subject.rehearsal && h("span.tag", "rehearsal");
const otherAxes = (cell) => COLUMN_AXES.slice(1).map((axis) => cell[axis]).filter(Boolean).join(" · ");
const section = (title, ...children) => h("section", h("h2", title), ...children);
const heading = (standing, text) => h("h1", { tabIndex: -1 }, mark(standing), h("span", text));
const notice = (text, standing = "unknown") => text && h(`p.notice.${standing}`, text);

function facts(pairs) {
  return h("dl.facts", Object.entries(pairs).map(([name, value]) => h("div", h("dt", name), h("dd", value))));
}

/** Passes out of attempts, over a bar that spans the interval and has a dot at the rate. */
function rate(measured) {
  const bar = h("span.interval", { ariaHidden: "true" }, h("span.span"), h("span.dot"));
  ["--low", "--rate", "--high"].forEach((name, index) => bar.style.setProperty(name, measured.bar[index]));
  return h("span.rate",
    h("span.figures", h("strong", `${measured.passed}/${measured.attempts}`), h("span.quiet", measured.interval)),
    bar);
}

/** Fills `parent` a page at a time, and returns the button that adds the next. */
function paged(parent, items, size, render) {
  let shown = 0;
  const more = h("button.more", { type: "button" });
  const add = () => {
    const added = items.slice(shown, shown += size).map(render);
    parent.append(...added);
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${(items.length - shown).toLocaleString("en")} left)`;
    return added[0];
  };
  more.onclick = () => add().querySelector("a")?.focus();
  add();
  return more;
}

function attemptList(listed) {
  const list = h("ol.attempts");
  return [list, paged(list, listed, 50, (attempt) => h("li", h("a", link({ attempt: attempt.number }),
    mark(attempt.standing),
    h("span.who",
      h("strong", `${attempt.cell.scenario} ${attempt.repeat}`),
      h("span.quiet", `${attempt.cell.model} · ${otherAxes(attempt.cell)}`, rehearsalTag(attempt.cell))),
    h("span.what",
      h("span", statusText(attempt), h("span.quiet", ` · validationOutcome ${attempt.outcome}`)),
      h("span.quiet.message", attempt.message)),
  )))];
}

function statusText({ status, cause, standing }) {
  return status + (cause ? `: ${cause}` : "") + (standing === "forgiven" ? ", within the minimum pass rate" : "");
}
