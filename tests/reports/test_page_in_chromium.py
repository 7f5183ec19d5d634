import re
from typing import get_args

import pytest
from playwright.sync_api import expect

from support.cells import cell, finding, report_of
from support.nightly import OFFENDING, after_a_week, nightly, published, trace_of
from turnproof.reports import page as report_page
from turnproof.trace import DeliveryChanged
from turnproof.verdict import ValidationOutcome

pytestmark = pytest.mark.browser

VIEWS = ("", "#cell=1", "#attempt=1")


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return nightly(tmp_path_factory.mktemp("night"))


def test_it_opens_on_a_grid_with_intervals_worst_first(visit, night):
    page = visit(night)
    expect(page.locator("h1")).to_contain_text("83 passed, 35 failed, 2 errors of 120")
    expect(page.locator("thead th")).to_contain_text(["Scenario", "failing", "flaky", "good"])
    row = page.locator("tbody tr").first
    expect(row.locator(".figures")).to_have_text(["0/100\u201328%", "9/1060\u201398%", "10/1072\u2013100%"])
    expect(row.locator(".reason").first).to_contain_text("always fails: validated")
    bar, span = (row.locator(part).nth(1).bounding_box() for part in (".interval", ".span"))
    assert (span["x"] - bar["x"]) / bar["width"] == pytest.approx(0.60, abs=0.01)
    assert span["width"] / bar["width"] == pytest.approx(0.39, abs=0.01)
    expect(page.get_by_text("validation/rejected is rehearsal-only")).to_be_visible()


def test_every_attempt_has_a_link(visit, night):
    page = visit(night)
    for _ in range(2):
        page.get_by_role("button", name="Show more").click()
    links = page.locator(".attempts a").evaluate_all("links => links.map((link) => link.hash)")
    assert sorted(links) == sorted(f"#attempt={number}" for number in range(1, 121))
    expect(page.get_by_role("button", name="Show more")).to_have_count(0)


def test_filters_narrow_the_view_and_survive_a_reload_and_going_back(visit, night):
    page = visit(night)
    page.get_by_role("combobox", name="model").select_option("compatible/flaky")
    page.get_by_role("combobox", name="status").select_option("failed")
    expect(page.locator(".attempts li")).to_have_count(6)
    page.get_by_role("searchbox").fill("REPORTED once")
    page.reload()
    page.locator(".attempts a").first.click()
    expect(page.locator("h1")).to_contain_text("background/delegate #9")
    page.go_back()
    expect(page.locator(".attempts li")).to_have_count(2)
    expect(page.locator(".cell .figures strong")).to_have_text(["8/10"])
    page.get_by_role("searchbox").fill("no such thing")
    page.get_by_role("link", name="Clear the filters").click()
    expect(page.locator(".cell")).to_have_count(12)


def test_the_timeline_shows_each_kind_of_event_and_marks_the_offending_one(visit, night):
    page = visit(night, "#attempt=2")
    for text in ("Run 1 started", "Gate receipts answered 200", "Notified of thread 2", "Judged complete"):
        expect(page.get_by_text(text)).to_be_visible()
    expect(page.locator(".event", has_text="ls -l").locator(".lane")).to_have_text("thread 2, child of 1")
    page.get_by_role("button", name="Show step 3 in the timeline").click()
    expect(page.locator(".offending")).to_be_focused()
    expect(page.locator(".offending")).to_contain_text('command="true"')


def test_tool_output_and_routine_events_are_folded(visit, night):
    page = visit(night, "#attempt=2")
    output, routine = page.locator("pre", has_text="line 39"), page.locator(".model-requested")
    expect(output).to_be_hidden()
    expect(routine).to_be_hidden()
    page.get_by_label("Unfold all").check()
    page.get_by_label("Every event").check()
    expect(output).to_be_visible()
    expect(routine).to_be_visible()


def test_the_keyboard_alone_reaches_a_tools_output(visit, night):
    page = visit(night)

    def press_on(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reached {selector}")

    page.keyboard.press("/")
    page.keyboard.type("flaky code-fix")
    press_on(".cell")
    expect(page.locator("h1")).to_be_focused()
    expect(page.get_by_text("pass^3")).to_be_visible()
    press_on(".attempts a")
    expect(page.locator("h1")).to_contain_text("backlog/code-fix #10")
    press_on("summary")
    expect(page.locator("pre", has_text="line 39")).to_be_visible()
    page.keyboard.press("j")
    expect(page.locator("h1")).to_contain_text("backlog/code-fix #1")
    expect(page.get_by_text("2 of 10")).to_be_visible()
    page.keyboard.press("k")
    expect(page.locator("h1")).to_contain_text("backlog/code-fix #10")


def saying_everywhere(out, text):
    said = dict.fromkeys(["scenario", "agent", "model", "revision", "message", "agent_version"], text)
    broken = finding(text, rule=text, expected=text, seen=text, file=text, event=OFFENDING)
    failure = cell(0, 1, check=text, findings=(broken,), notes=(text,), passed_checks=(text,), **said)
    return published(out, failure, cell(1), trace=trace_of(text, text * 9), left_out=(text,))


@pytest.mark.parametrize("view", VIEWS)
def test_nothing_is_wider_than_a_phone(visit, tmp_path, view):
    page = visit(saying_everywhere(tmp_path, "unbroken" * 30), view)
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.locator(".scroll").evaluate_all("all => all.every((e) => e.scrollWidth <= e.clientWidth)")


@pytest.mark.parametrize("view", VIEWS)
def test_markup_stays_text(visit, tmp_path, view):
    text = "</script><img src=x.png onerror=console.log(1)><b>bold</b><!--"
    page = visit(saying_everywhere(tmp_path, text), view)
    expect(page.locator("main")).to_contain_text(text)
    expect(page.locator("img, b")).to_have_count(0)


def test_the_policy_refuses_requests_and_markup_even_from_a_script(visit, night):
    page = visit(night)
    blocked = page.evaluate("""() => new Promise((resolve) => {
        addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
        setTimeout(resolve, 5000);
        new Image().src = "summary.md";
    })""")
    assert blocked == "img-src"
    assert page.evaluate("() => { try { document.body.innerHTML = '<b>' } catch (e) { return e.name } }")
    page.close()
    visit.trouble.clear()


def test_it_follows_the_colour_scheme(visit, night):
    page, greens = visit(night), {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        style = "(name) => Number(getComputedStyle(document.body)[name].split(',')[1])"
        greens[scheme] = [page.evaluate(style, name) > 128 for name in ("backgroundColor", "color")]
    assert greens == {"light": [True, False], "dark": [False, True]}


@pytest.mark.parametrize("outcome", get_args(ValidationOutcome))
def test_a_rehearsal_and_its_validation_outcome_are_labelled_in_every_view(visit, tmp_path, outcome):
    folder = published(tmp_path, cell(1, model="scripted", rehearsal=True, validation_outcome=outcome))
    for view in VIEWS:
        page = visit(folder, view)
        assert (f"passed · validationOutcome {outcome}" in page.inner_text("main")) == (outcome != "skipped")
        assert "skipped" not in page.inner_text("main")
        expect(page.locator(".tag:visible").first).to_have_text("rehearsal")


def test_ten_thousand_attempts_are_drawn_only_as_they_are_needed(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "DETAILS_BYTES", 2**20)
    cells = [cell(1, 1, scenario=f"s/{n // 10}", model=f"m/{n % 10}") for n in range(5000)]
    (tmp_path / report_page.PAGE).write_bytes(report_page.render(report_of(*cells), tmp_path))
    page = visit(tmp_path)
    expect(page.get_by_text("Attempts (10,000)")).to_be_visible()
    expect(page.get_by_text("this page leaves out the checks of")).to_be_visible()
    assert page.locator("*").count() < 10_000
    expect(visit(tmp_path, "#attempt=9999").get_by_text("checks are left out")).to_be_visible()


def test_an_empty_shard_and_a_link_to_nothing_still_open(visit, tmp_path):
    (tmp_path / report_page.PAGE).write_bytes(
        report_page.render(report_of(shard={"index": 2, "of": 3}, problems=("The disk is full.",)), tmp_path)
    )
    page = visit(tmp_path, "#attempt=7&cell=x")
    expect(page.locator("h1")).to_contain_text("No verdict: 0 passed of 0 in shard 2/3")
    expect(page.get_by_text("The disk is full.")).to_be_visible()


@pytest.mark.parametrize(
    "fragment",
    ["#attempt=999", "#cell=0", "#attempt=2&step=77", "#attempt=2&beside=2", "#model=gone", "#constructor=1"],
)
def test_a_bad_link_says_so(visit, night, fragment):
    name, value = fragment[1:].split("&")[-1].split("=")
    expect(visit(night, fragment).get_by_role("alert")).to_contain_text(f"{name} “{value}”")


def test_next_and_previous_keep_the_filter_and_back_keeps_the_place(visit, night):
    page = visit(night, "#status=passed")
    page.get_by_role("button", name="Show more (33 left)").click()
    chosen = page.locator(".attempts a").nth(70)
    chosen.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    chosen.click()
    page.keyboard.press("j")
    expect(page.get_by_text("72 of 83")).to_be_visible()
    page.go_back()
    page.go_back()
    expect(chosen).to_be_focused()
    assert page.evaluate("scrollY") == top > 1000
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.parametrize(
    ("words", "found"),
    [("code-fix #10", 3), ("error: provider", 2), ("a check of receipt.txt", 35), ("line 39", 118)],
)
def test_search_finds_what_the_page_shows(visit, night, words, found):
    page = visit(night)
    page.get_by_role("searchbox").fill(words)
    expect(page.get_by_text(f"Attempts ({found})")).to_be_visible()


def test_a_checks_link_matches_its_scenario_exactly(visit, tmp_path):
    page = visit(published(tmp_path, cell(0, 2), cell(1, 3, scenario="backlog/receipt-2")), "#cell=1")
    page.get_by_role("link", name="validated", exact=True).click()
    expect(page.locator(".attempts li")).to_have_count(2)


def test_the_worst_of_many_models_are_on_a_wide_screen(visit, tmp_path):
    cells = [cell(5 - n % 6 * (n > 14), n % 6 * (n > 14), model=f"compatible/m{n:02}") for n in range(18)]
    page = visit(published(tmp_path, *cells, cell(errors=2, model="compatible/z")))
    page.set_viewport_size({"width": 1920, "height": 1080})
    expect(page.locator("thead th")).to_contain_text(["Scenario", "m17", "m16", "m15", "/z", "m00"])
    assert page.locator(".scroll").bounding_box()["width"] > 1850
    style = "(name) => getComputedStyle(document.querySelector(name)).background"
    assert (
        len({page.evaluate(style, kind) for kind in (".always-fails", ".flaky", ".never-ran", ".passes")})
        == 4
    )


def test_thirty_cases_in_two_arms_are_one_row_until_they_are_asked_for(visit, tmp_path):
    cells = [
        cell(not (failed := arm == "new" and n < 9), failed, case=f"prompt-{n}", arm=arm)
        for n in range(30)
        for arm in ("old", "new")
    ]
    page = visit(published(tmp_path, *cells, arms=[("old", "new")]))
    expect(page.locator(".arm")).to_contain_text("100% → 70%")
    expect(page.locator(".cell .reason")).to_contain_text(["9 of 30 cases failed", "all passed"])
    page.get_by_role("link", name="Show 30 cases").click()
    expect(page.locator("tbody tr")).to_have_count(30)
    expect(page.locator("tbody tr").first).to_contain_text("failed once: validated")


def test_it_leads_with_what_changed_and_shows_each_trend(visit, tmp_path):
    page = visit(after_a_week(tmp_path))
    expect(page.locator("h2").first).to_have_text("What changed")
    expect(page.locator(".subtitle")).to_contain_text(re.compile(r"\d{4}-\d\d-\d\d .* commit 3d0ff32"))
    expect(page.locator(".regression").first).to_contain_text("0/10 (0%)")
    expect(page.locator(".cell").first.locator(".night")).to_have_count(8)
    page.locator(".regression .example a").first.click()
    expect(page.locator(".finding h3")).to_contain_text("first mistake")


def test_an_acknowledgement_is_shown(visit, tmp_path):
    trace = [*trace_of(), DeliveryChanged(at=9, thread="1", child="2", state="acknowledged")]
    page = visit(published(tmp_path, cell(1), trace=trace), "#attempt=1")
    expect(page.locator(".event", has_text="is acknowledged").get_by_text("thread 1, main")).to_be_visible()
