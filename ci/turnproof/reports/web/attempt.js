// An attempt's view: its checks, its files, its timeline and what its model was sent.

const NO_TRACE = "This attempt has no trace among the artifacts.";
const LEFT_OUT = "This timeline is left out to keep the page small. Any trace is in the output folder.";
const UNFOLDED_FILES = 3;

function reveal(element) {
  element.scrollIntoView({ block: "center" });
  element.focus({ preventScroll: true });
}

function findingCard(finding, row, isFirst) {
  const step = finding.step === null ? "" : `step ${finding.step}`;
  return h("li.card.finding",
    h("h3", mark("failed"), finding.check, isFirst && h("span.tag", "first mistake"),
      finding.severity !== "critical" && h("span.tag", finding.severity)),
    h("p", finding.rule),
    h("dl", h("dt", "Expected"), h("dd", finding.expected), h("dt", "Seen"), h("dd", finding.seen)),
    h("footer", row ? h("button", { type: "button", onclick: () => reveal(row) }, `Show ${step || "it"} in the timeline`) : step,
      h("code.quiet", finding.place)));
}

function checksView(attempt, { findings, passed, undecided, skipped }, rows) {
  const own = findings.filter(({ follows }) => !follows), following = findings.filter(({ follows }) => follows);
  const card = (finding) => findingCard(finding, rows?.[finding.event], finding === own[0] && finding.check === attempt.mistake);
  return findings.length + passed.length + undecided.length + skipped.length > 0 && section("Checks",
    h("ul.findings", own.map(card)),
    following.length > 0 && h("details.following",
      h("summary", `And so ${following.map(({ check }) => check).join(", ")} failed too`), h("ul.findings", following.map(card))),
    h("ul.held", passed.map((check) => h("li", mark("passed"), check)),
      undecided.map((check) => h("li", mark("error"), check, h("span.tag", "undecided"))),
      skipped.map((check) => h("li.quiet", check, h("span.tag", "did not apply")))));
}

/** Spaces, tabs and the end of a changed line are drawn by the style, so the text can still be copied. */
function diffLine(line, isInHunk, next = "") {
  const kind = isInHunk && { "+": "added", "-": "removed", " ": "same" }[line[0]];
  if (!kind) return h("span.line.quiet", line);
  const parts = kind === "same" ? [line] : line.split(/(\t|[^\S\t ]| (?= *(?:⟨CR⟩)?$))/);
  return h(`span.line.${kind}${next.startsWith("\\") ? ".unended" : ""}`,
    parts.map((part, index) => (index % 2 ? h(part === "\t" ? "span.tab" : "span.space", part) : part)));
}

function fileDiff(text, index) {
  const [header, ...lines] = text.replace(/\n$/, "").split("\n");
  const names = header.replace(/^diff --git /, "");
  const name = names === header ? header : names.slice(Math.ceil(names.length / 2)).replace(/^("?)b\//, "$1");
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const shown = lines.map((line, at) => [line, firstHunk >= 0 && at > firstHunk])
    .filter(([line, isInHunk]) => isInHunk || !/^(---|\+\+\+) /.test(line));
  return h("details.card.diff", { open: index < UNFOLDED_FILES }, h("summary", h("code", name)),
    h("pre", { tabIndex: 0 }, shown.map(([line, isInHunk], at) => diffLine(line, isInHunk, shown[at + 1]?.[0]))));
}

/** Links to the attempts on either side, among those that the route chooses. */
function neighbours(attempt, filter) {
  const listed = matching(filter), at = listed.indexOf(attempt);
  const to = (other, rel, text) => other && h("a", link({ ...filter, attempt: other.number }), { rel }, text);
  return at >= 0 && h("nav.neighbours", { ariaLabel: "Attempts" }, to(listed[at - 1], "prev", "← Previous (k)"),
    h("span", `${at + 1} of ${listed.length.toLocaleString("en")}`), to(listed[at + 1], "next", "Next (j) →"));
}

function besideSection(attempt, findings, here, beside) {
  const passes = passesLike(attempt, findings[0]?.step);
  const chosen = passes.find(({ pass }) => String(pass.number) === beside);
  const to = ({ pass }, text) => h("a", link({ ...here, beside: pass.number }), text);
  if (!chosen) {
    return passes.length ? h("p.compare", to(passes[0], "Set it beside a passing attempt"))
      : attempt.status === "failed" && h("p.compare.quiet", "This page has no passing attempt of its cell to set beside it.");
  }
  const others = passes.filter((one) => one !== chosen).slice(0, 5);
  return h("section", { id: "beside", tabIndex: -1 }, h("h2", "Beside a passing attempt"), besideView(attempt, chosen, findings),
    h("p.legend.others", others.map((one) => to(one, `Beside ${one.pass.repeat}`)), h("a", link(here), "Close")));
}

function attemptView(attempt, { attempt: _, step, beside, ...filter }) {
  const { cell } = attempt, here = { ...filter, attempt: attempt.number };
  const details = stored("details", attempt.number);
  const { findings = [], notes = [], message = attempt.message } = details ?? {};
  const own = findings.filter(({ follows }) => !follows);
  const timeline = stored("timelines", attempt.number) ?? { absent: details?.trace === null ? NO_TRACE : LEFT_OUT };
  const rows = timeline.rows && timelineRows(timeline, own, here);
  return [
    heading(attempt.standing, attemptName(attempt)),
    h("div.subtitle", h("span", columnName(cell), rehearsalTag(cell)), neighbours(attempt, filter)),
    h(`p.notice.${attempt.standing}`, h("strong", statusText(attempt)), outcomeText(attempt), message && `\n${message}`),
    command(details?.command),
    ...notes.map((note) => notice(note)),
    details ? checksView(attempt, details, rows)
      : notice("This attempt's checks are left out to keep the page small. report.json has them."),
    besideSection(attempt, own, here, beside),
    timeline.diffs?.length > 0 && section("Files changed", timeline.diffs.map(fileDiff)),
    section("Timeline", rows ? timelineView(rows) : notice(timeline.absent)),
    timeline.requests?.length > 0 && section("What the model was sent", sentView(timeline)),
    details && section("Figures", h("div.card", facts(details.facts))),
    details?.trace && h("p.legend", "Trace: ", h("code", details.trace)),
    details?.evidence && h("p.legend", "Evidence, on the machine that ran it: ", h("code", details.evidence)),
  ];
}
