// What `turnproof check` counts: how often each check was broken, by whom, and where.

const GROUPS_AT_FIRST = 6;
const PLACES_AT_FIRST = 20;

function checkGroup(check, [who, tally, numbers]) {
  const title = [who, " ", h("span.quiet", tally)], places = h("ul");
  const place = (number) => h("li", h("a", link({ check, attempt: number }), rowName(numbered.get(String(number)).cell)));
  return h("li", numbers.length ? h("details", h("summary", title), places, paged(places, numbers, PLACES_AT_FIRST, place)) : title);
}

function checkCard({ check, isBroken, tally, groups }) {
  const list = h("ul.groups");
  return h("li.card",
    h("h3", isBroken && mark("failed"), h("span", check)),
    h("p", isBroken ? h("a", link({ check }), tally) : tally),
    list, paged(list, groups, GROUPS_AT_FIRST, (group) => checkGroup(check, group)));
}
