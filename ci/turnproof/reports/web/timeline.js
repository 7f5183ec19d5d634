// An attempt's events in order, and what its model was sent.

// Events that a reader seldom needs. They are shown on request, or when they went wrong or broke a rule.
const ROUTINE = new Set([
  "attempt-started", "agent-ready", "watched", "step-started", "model-requested", "model-responded",
  "worker-changed", "projected", "settled",
]);
const LABELS = {
  "tool-called": "call", "tool-returned": "result", "run-started": "run", "run-ended": "run",
  "thread-started": "thread", "result-published": "thread", notified: "notice", "delivery-changed": "notice",
  "gate-held": "gate", "gate-answered": "gate", assessed: "judge", rated: "judge", concluded: "outcome",
  prompted: "prompt", said: "agent", "task-changed": "task", probed: "probe", faulted: "fault",
  "workspace-changed": "files", "file-observed": "files", "command-ran": "check",
  intervened: "runner", noted: "note", "background-changed": "shell", "turn-started": "turn", waited: "turn", asked: "asks",
  "model-requested": "model", "model-responded": "model", "model-failed": "model",
};
const DEEPEST_INDENT = 4;

const eventsOf = (timeline) => timeline.rows.map(([time, thread, kind, title, detail, bad, step]) => (
  { time, thread, kind, title, detail, bad, step }
));

function depthOf(thread, parents) {
  let depth = 0;
  for (let at = parents[thread]; at && depth < DEEPEST_INDENT; at = parents[at]) depth += 1;
  return depth;
}

/** Nothing, if the attempt had only one thread. */
function lane(thread, parents) {
  if (!thread || !Object.values(parents).some(Boolean)) return null;
  const role = parents[thread] ? `${thread.includes(".") ? "subagent" : "child"} of ${parents[thread]}` : "main";
  return h("span.lane", `thread ${thread}, ${role}`);
}

/** One row for each event. The first that is shown of each step carries the step's number, as a link. */
function timelineRows(timeline, findings, route) {
  const opened = new Set([0]);
  return eventsOf(timeline).map(({ time, thread, kind, title, detail, bad, step }, index) => {
    const broken = findings.filter(({ event }) => event === index);
    const isRoutine = ROUTINE.has(kind) && !bad && !broken.length;
    const opensStep = !opened.has(step) && !isRoutine;
    if (opensStep) opened.add(step);
    const text = h("span.title", title);
    const row = h(`li.event.${kind}`, { tabIndex: -1 },
      h("span.step", opensStep && h("a", link({ ...route, step }), `Step ${step}`)),
      h("span.time", `${time.toFixed(2)} s`),
      h("span.kind", LABELS[kind]),
      h("div.body",
        lane(thread, timeline.parents),
        detail ? h("details", { open: broken.length > 0 }, h("summary", text), h("pre", { tabIndex: 0 }, detail)) : text,
        broken.map((finding) => h("p.breaks", mark("failed"), `Breaks ${finding.check}`))));
    row.style.setProperty("--depth", depthOf(thread, timeline.parents));
    if (opensStep) row.dataset.step = step;
    row.classList.toggle("bad", bad);
    row.classList.toggle("offending", broken.length > 0);
    row.classList.toggle("routine", isRoutine);
    return row;
  });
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

/** What each request added to its conversation, a part at a time. */
function sentView(timeline) {
  const events = eventsOf(timeline);
  return h("ol.sent", timeline.requests.map(([index, role, parts]) => {
    const { thread } = events[index];
    const answer = events.slice(index).find((event) => event.kind === "model-responded" && event.thread === thread);
    const name = role === "judge" ? "To the judge" : answer?.step ? `For step ${answer.step}` : "A request";
    return h("li", h("span.quiet", name), h("div", lane(thread, timeline.parents),
      parts.length ? parts.map(sentPart) : h("span.quiet", "Nothing new")));
  }));
}

function sentPart([name, number]) {
  const text = stored("texts", number);
  return h("details", h("summary", h("strong", name), " ", h("span.quiet", text.slice(0, 200))), h("pre", { tabIndex: 0 }, text));
}
