// An attempt's view: its checks, then its timeline.

// Events that a reader seldom needs. They are shown on request, or when they went wrong or broke a rule.
const ROUTINE = new Set([
  "attempt-started", "agent-ready", "watched", "step-started", "model-requested", "model-responded",
  "worker-changed", "delivery-changed", "projected", "settled",
]);
const LABELS = {
  "tool-called": "call", "tool-returned": "result", "run-started": "run", "run-ended": "run",
  "thread-started": "thread", "result-published": "thread", notified: "notice", "delivery-changed": "notice",
  "gate-held": "gate", "gate-answered": "gate", assessed: "judge", concluded: "outcome",
  prompted: "prompt", said: "agent", "task-changed": "task", probed: "probe", faulted: "fault",
  "workspace-changed": "files", "file-observed": "files", "command-ran": "check",
  intervened: "runner", noted: "note", "background-changed": "shell",
  "model-requested": "model", "model-responded": "model", "model-failed": "model",
};
const DEEPEST_INDENT = 4;
const NO_TRACE = "This attempt has no trace among the artifacts.";
const LEFT_OUT = "This timeline is left out to keep the page small. Any trace is in the output folder.";

function depthOf(thread, parents) {
  let depth = 0;
  for (let at = parents[thread]; at && depth < DEEPEST_INDENT; at = parents[at]) depth += 1;
  return depth;
}

function timelineRow([time, thread, kind, title, detail, bad], broken, parents) {
  const depth = depthOf(thread, parents);
  const text = h("span.title", title);
  const row = h(`li.event.${kind}`, { tabIndex: -1 },
    h("span.time", `${time.toFixed(2)} s`),
    h("span.kind", LABELS[kind]),
    h("div.body",
      depth > 0 && h("span.lane", `thread ${thread}`),
      detail ? h("details", { open: broken.length > 0 }, h("summary", text), h("pre", { tabIndex: 0 }, detail)) : text,
      broken.map((finding) => h("p.breaks", mark("failed"), `Breaks ${finding.check}`))));
  row.style.setProperty("--depth", depth);
  row.classList.toggle("bad", bad);
  row.classList.toggle("offending", broken.length > 0);
  row.classList.toggle("routine", ROUTINE.has(kind) && !bad && !broken.length);
  return row;
}

function toggle(label, onchange) {
  return h("label", h("input", { type: "checkbox", onchange: ({ target }) => onchange(target.checked) }), label);
}

function timelineView(rows) {
  const list = h("ol.timeline", rows);
  const unfold = (open) => list.querySelectorAll("details").forEach((fold) => { fold.open = open; });
  return [
    h("div.toggles", toggle("Unfold all", unfold), toggle("Every event", (on) => list.classList.toggle("whole", on))),
    list,
  ];
}

function findingCard(finding, row) {
  const reveal = () => {
    row.scrollIntoView({ block: "center" });
    row.focus();
  };
  const step = finding.step === null ? "" : `step ${finding.step}`;
  const place = finding.file && [finding.file, finding.line].filter(Boolean).join(":");
  return h("li.card.finding",
    h("h3", mark("failed"), finding.check, finding.severity !== "critical" && h("span.tag", finding.severity)),
    h("p", finding.rule),
    h("dl", h("dt", "Expected"), h("dd", finding.expected), h("dt", "Seen"), h("dd", finding.seen)),
    h("footer", row ? h("button", { type: "button", onclick: reveal }, `Show ${step || "it"} in the timeline`) : step,
      h("code.quiet", place)));
}

/** Links to the attempts on either side, in the order of the opening list. */
function neighbours(attempt) {
  const at = attempts.indexOf(attempt);
  const to = (other, rel, text) => other && h("a", link({ attempt: other.number }), { rel }, text);
  return h("nav.neighbours", { ariaLabel: "Attempts" },
    to(attempts[at - 1], "prev", "← Previous (k)"), to(attempts[at + 1], "next", "Next (j) →"));
}

function attemptView(attempt) {
  const { cell } = attempt;
  const details = stored("details", attempt);
  const { findings = [], passed = [], notes = [], message = attempt.message } = details ?? {};
  const own = findings.filter(({ follows }) => !follows), following = findings.filter(({ follows }) => follows);
  const card = (finding) => findingCard(finding, rows?.[finding.event]);
  const timeline = stored("timelines", attempt) ?? { absent: details?.trace === null ? NO_TRACE : LEFT_OUT };
  const rows = timeline.rows?.map((row, index) => (
    timelineRow(row, own.filter(({ event }) => event === index), timeline.parents)
  ));
  return [
    heading(attempt.standing, `${cell.scenario} ${attempt.repeat}`),
    h("div.subtitle", h("span", `${cell.model} · ${otherAxes(cell)}`, rehearsalTag(cell)), neighbours(attempt)),
    h(`p.notice.${attempt.standing}`, h("strong", statusText(attempt)), ` · validationOutcome ${attempt.outcome}`,
      message && `\n${message}`),
    ...notes.map((note) => notice(note)),
    details ? h("div.card", facts(details.facts))
      : notice("This attempt's checks are left out to keep the page small. report.json has them."),
    findings.length + passed.length > 0 && section("Checks",
      h("ul.findings", own.map(card)),
      following.length > 0 && h("details", h("summary", `And so ${following.map(({ check }) => check).join(", ")} failed too`),
        h("ul.findings", following.map(card))),
      h("ul.held", passed.map((check) => h("li", mark("passed"), check)))),
    section("Timeline", rows ? timelineView(rows) : notice(timeline.absent)),
    details?.trace && h("p.legend", "Trace: ", h("code", details.trace)),
    details?.evidence && h("p.legend", "Evidence, on the machine that ran it: ", h("code", details.evidence)),
  ];
}
