// The data, and the pieces that every view is made of.

const report = JSON.parse(document.getElementById("report").textContent);
const attempts = report.attempts.map(([number, cell, repeat, standing, status, cause, outcome, checks, message, mistake]) => (
  { number, cell: report.cells[cell], repeat: `#${repeat}`, standing, status, cause, outcome, checks, message, mistake }
));
const numbered = new Map(attempts.map((attempt) => [String(attempt.number), attempt]));
report.cells.forEach((cell, index) => Object.assign(cell, cell.axes, { number: index + 1 }));

const MARKS = { passed: "✓", failed: "✕", error: "!", forgiven: "~" };
const storedLines = {};

/** One line of a store, counted from 1 and parsed only when it is asked for. Null if it was left out. */
function stored(id, number) {
  storedLines[id] ??= document.getElementById(id).textContent.split("\n");
  return JSON.parse(storedLines[id][number - 1] || "null");
}

/** An element from "tag.class.class". Strings become text nodes, so no text is ever parsed as markup. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child?.constructor === Object) Object.assign(element, child);
    else if (child) element.append(child);
  }
  return element;
}

/** A route is a plain object. What is absent from it is left out of the link. */
const link = (route) => ({ href: `#${new URLSearchParams(Object.entries(route).filter(([, value]) => value))}` });
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const mark = (standing) => h(`span.mark.${standing}`, { role: "img", ariaLabel: standing }, MARKS[standing]);
const rehearsalTag = (subject) => subject.rehearsal && h("span.tag", "rehearsal");
const rowName = (cell) => [cell.scenario, cell.case].filter(Boolean).join(" · ");
const agentAndArm = (cell) => [cell.agent, cell.arm].filter(Boolean).join(" · ");
const columnName = (cell) => `${cell.model} · ${agentAndArm(cell)}`;
const attemptName = (attempt) => `${rowName(attempt.cell)} ${attempt.repeat}`;
const outcomeText = (attempt) => attempt.outcome && ` · validationOutcome ${attempt.outcome}`;
const section = (title, ...children) => h("section", h("h2", title), ...children);
const heading = (standing, text) => h("h1", { tabIndex: -1 }, mark(standing), h("span", text));
const notice = (text, standing = "unknown") => text && h(`p.notice.${standing}`, text);
const command = (text) => text && h("p.command", h("span.quiet", "Repeat it: "),
  h("code", text.split(/( +)/).map((word) => (word.trim() ? h("span", word) : word))));

function facts(pairs) {
  return h("dl.facts", Object.entries(pairs).map(([name, value]) => h("div", h("dt", name), h("dd", value))));
}

/** Passes out of graded attempts, over a bar that spans the interval and has a dot at the rate. */
function rate(measured) {
  if (!measured.bar) return h("span.rate", h("span.figures", h("strong", "no result")), h("span.interval.none"));
  const bar = h("span.interval", { ariaHidden: "true" }, h("span.span"), h("span.dot"));
  ["--low", "--rate", "--high"].forEach((name, index) => bar.style.setProperty(name, measured.bar[index]));
  return h("span.rate",
    h("span.figures", h("strong", `${measured.passed}/${measured.graded}`), h("span.quiet", measured.interval)),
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

/** `route` chose these attempts. Their links keep it, so that Next and Previous stay among them. */
function attemptList(listed, route) {
  const list = h("ol.attempts");
  return [list, paged(list, listed, 50, (attempt) => h("li", h("a", link({ ...route, attempt: attempt.number }),
    mark(attempt.standing),
    h("span.who",
      h("strong", attemptName(attempt)),
      h("span.quiet", columnName(attempt.cell), rehearsalTag(attempt.cell))),
    h("span.what",
      h("span", statusText(attempt), h("span.quiet", outcomeText(attempt))),
      h("span.quiet.message", attempt.message)),
  )))];
}

function statusText({ status, cause, standing, cell }) {
  const within = cell.ruling === "noise" ? "the baseline's noise" : "the minimum pass rate";
  return status + (cause ? `: ${cause}` : "") + (standing === "forgiven" ? `, within ${within}` : "");
}

/** A bar for each night, as high as its pass rate. This run is the last. */
function trend({ trend: nights = [] }) {
  const label = `Trend: ${nights.map(([, text]) => text).join(", ")}`;
  return nights.length > 0 && h("span.trend", { role: "img", ariaLabel: label }, nights.map(([date, text, share, isRed]) => {
    const bar = h(`span.night.${share === null ? "error" : isRed ? "failed" : "unknown"}`, { title: `${date}: ${text}` });
    bar.style.setProperty("--rate", share ?? 1);
    return bar;
  }));
}
