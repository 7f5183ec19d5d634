// An attempt's calls beside those of a passing attempt of its cell.

function actionsOf(attempt) {
  const timeline = stored("timelines", attempt.number);
  if (!timeline?.rows) return null;
  const events = eventsOf(timeline);
  return timeline.actions.map(([index, result, kind, given]) => (
    { index, kind, given, event: events[index], result: events[result], parents: timeline.parents }
  ));
}

/**
 * Where two attempts diverge, or -1. Models word the same call in many ways, so other arguments count
 * only in the step that broke a check, or when nothing else differs.
 */
function divergence(own, other, offending) {
  const first = (differ) => Array.from({ length: Math.max(own.length, other.length) }, (_, at) => at).find(differ);
  const inArguments = (at) => own[at].given !== other[at].given;
  return first((at) => own[at]?.kind !== other[at]?.kind || (own[at].event.step === offending && inArguments(at)))
    ?? first(inArguments) ?? -1;
}

/** The passing attempts that have a timeline. The one that stays alike for longest comes first. */
function passesLike(attempt, offending) {
  const own = actionsOf(attempt);
  if (!own || attempt.status === "passed") return [];
  return attempts.filter(({ cell, status }) => cell === attempt.cell && status === "passed")
    .map((pass) => ({ pass, actions: actionsOf(pass) })).filter(({ actions }) => actions)
    .map((one) => ({ ...one, at: divergence(own, one.actions, offending) }))
    .sort((a, b) => b.at - a.at);
}

function actionCell(action, findings = []) {
  if (!action) return h("td.quiet", "–");
  const { event, result, index, parents } = action;
  return h("td", event.step > 0 && h("span.quiet.lane", `step ${event.step}`), lane(event.thread, parents),
    h("code", event.title), result && h(`code.quiet.message${result.bad ? ".refused" : ""}`, result.title),
    findings.filter((finding) => finding.event === index).map(({ check }) => h("p.breaks", mark("failed"), `Breaks ${check}`)));
}

function besideView(attempt, { pass, actions, at }, findings) {
  const own = actionsOf(attempt);
  const rows = Array.from({ length: Math.max(own.length, actions.length) }, (_, index) => [
    index === at && h("tr.diverges", { tabIndex: -1 }, h("th", { colSpan: 2 }, "They diverge here")),
    h(index === at ? "tr.diverging" : "tr", actionCell(own[index], findings), actionCell(actions[index])),
  ]);
  return [
    at < 0 && notice("Both made the same calls. What differs is in their results or their words."),
    h("table.beside",
      h("thead", h("tr", h("th", mark(attempt.standing), ` This attempt, ${attempt.repeat}`),
        h("th", mark("passed"), " ", h("a", link({ attempt: pass.number }), `Attempt ${pass.repeat}`)))),
      h("tbody", rows)),
  ];
}
