"""The page of a real run, on models that each make one known mistake."""

import re

import pytest
from playwright.sync_api import expect

from support.live import DUTIFUL, Project, by_model, seen, worker
from support.provider import FakeProvider, Says

pytestmark = pytest.mark.browser

GOOD = worker(*DUTIFUL)


def every_other_time(tool, **arguments):
    """A dutiful worker, whose every second attempt gives this tool other arguments."""
    receipts = {}

    def answer(body):
        says, receipt = GOOD(body), seen("receipt-[0-9a-f]{16}", body)
        if receipt == "unseen" or receipts.setdefault(receipt, len(receipts)) % 2:
            return says
        wrong = {name: text.format(receipt) for name, text in arguments.items()}
        return Says(says.text, [(name, own | wrong if name == tool else own) for name, own in says.calls])

    return answer


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    models = {
        "status-only": worker("TaskList", "One task is pending."),
        "invents-claim": every_other_time("TaskUpdate", claimId="guessed"),
        "empty-validation": every_other_time("bash", command="true"),
        "pads": every_other_time("write", content="\t{} \n\n"),
    }
    project, state = Project(tmp_path_factory.mktemp("project")), tmp_path_factory.mktemp("state")
    with FakeProvider(by_model(models)) as provider:
        arguments = ("backlog/receipt", "--repeat", 2, "--jobs", 1)
        project.run(provider, *arguments, models=models, env={"XDG_STATE_HOME": str(state)})
    return project.artifacts


def press(page, link):
    """Reach it with Tab alone, and follow it."""
    for _ in range(40):
        page.keyboard.press("Tab")
        if link.evaluate("(link) => link === document.activeElement"):
            return page.keyboard.press("Enter")
    pytest.fail(f"Tab never reached {link}")


@pytest.mark.parametrize("width", [1920, 360])
@pytest.mark.parametrize(
    ("model", "check", "shown", "diverges"),
    [
        ("status-only", "task-read-and-claimed", "before the agent stopped", None),
        ("invents-claim", "claim-retained", "not the claimId that was given", "TaskUpdate failed"),
        ("empty-validation", "validated", '"true": it gave the same result', 'command="true"'),
    ],
)
def test_the_true_first_mistake_is_named(visit, folder, width, model, check, shown, diverges):
    page = visit(folder)
    page.set_viewport_size({"width": width, "height": 800})
    card = page.locator(".mistake", has_text=model)
    expect(card.locator("h3")).to_contain_text(check)
    expect(card.locator(".command")).to_contain_text(
        f"run backlog/receipt --agent builtin --model compatible/{model}"
    )
    press(page, card.locator(".example a"))
    first = page.locator(".finding:visible")
    for text in (f"{check}first mistake", shown):
        expect(first).to_contain_text(text)
    expect(first.locator("footer code")).to_have_text(re.compile(r"^backlog/_\w+\.yaml:\d+$"))
    if diverges:
        press(page, page.get_by_role("link", name="Set it beside a passing attempt"))
        expect(page.get_by_text("They diverge here")).to_be_in_viewport()
        expect(page.locator(".diverging td").first).to_contain_text(diverges)
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_an_attempt_shows_its_diff_its_steps_and_what_the_model_was_sent(visit, folder):
    page = visit(folder, "#attempt=7")
    added = page.locator(".added").all_text_contents()
    assert [re.sub("receipt-.{16}", "R", line) for line in added] == ["+\tR ", "+"]
    expect(page.locator(".added .tab, .added .space")).to_have_count(2)
    expect(page.locator(".sent li").first.locator("strong")).to_have_text(
        ["System prompt", "Tools", "Message"]
    )
    page.get_by_role("link", name="Step 4").click()
    page.reload()
    expect(page.locator(".event:focus")).to_contain_text("Called write")
