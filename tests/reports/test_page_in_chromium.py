import shutil
from typing import get_args

import pytest
from playwright.sync_api import expect, sync_playwright

from support.cells import cell, finding, report_of
from support.nightly import OFFENDING, nightly, published, trace_of
from turnproof.reports import page as report_page
from turnproof.verdict import ValidationOutcome

pytestmark = pytest.mark.browser

VIEWS = ("", "#cell=1", "#attempt=1")


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    return nightly(tmp_path_factory.mktemp("night"))


@pytest.fixture
def visit(browser):
    """Opens a page, which must neither request anything but itself nor report an error."""
    context, trouble = browser.new_context(offline=True), []

    def open_page(folder, fragment=""):
        page, url = context.new_page(), (folder / "report.html").as_uri()
        page.on("request", lambda request: request.url == url or trouble.append(request.url))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: trouble.append(message.text))
        page.goto(url + fragment)
        return page

    open_page.trouble = trouble
    yield open_page
    context.close()
    assert not trouble


def test_it_opens_on_a_grid_with_intervals_worst_first(visit, night):
    page = visit(night)
    expect(page.locator("h1")).to_contain_text("83 passed, 35 failed, 2 errors of 120")
    expect(page.locator("thead th")).to_contain_text(["Scenario", "failing", "flaky", "good"])
    row = page.locator("tbody tr").first
    expect(row.locator(".figures")).to_have_text(["0/100\u201328%", "9/1060\u201398%", "10/1072\u2013100%"])
    expect(row.locator(".reason").first).to_contain_text("fails validated")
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
    expect(page.locator(".event", has_text="ls -l").locator(".lane")).to_have_text("thread 2")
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
    expect(page.locator("h1")).not_to_contain_text("code-fix")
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
        expect(page.locator("main")).to_contain_text(f"passed · validationOutcome {outcome}")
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
