"""Budgets, prices and refused keys."""

import threading

import pytest

from support.live import ANSWERS, Project, by_model, shell
from support.provider import FakeProvider, Says, Status
from turnproof import api

PRICED = '[prices."compatible/m"]\ninput = 1000\noutput = 2000\n'


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(model, settings="", models=("compatible/m",), **options):
        Project(tmp_path, settings, work=ANSWERS)
        with FakeProvider(model) as provider:
            ran = api.run(api.Options(models=models, base_url=provider.url, **{"jobs": 1} | options))
        return ran, [sent.body["model"] for sent in provider.requests]

    return run


def causes(ran):
    return [attempt.cause for attempt in ran.report.attempts]


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ("", {"max_tokens": 30}),
        ("[limits]\ntokens = 30", {}),
        (PRICED, {"max_cost": 0.03}),
        (f"{PRICED}[limits]\ncost = 0.03", {}),
    ],
)
def test_a_spent_budget_stops_new_work(run, settings, options):
    ran, asked = run(lambda _: "Done.", settings, repeat=4, **options)
    assert (ran.exit_code, causes(ran), len(asked)) == (3, [None, None, "budget", "budget"], 2)


def test_a_spent_budget_stops_an_attempt_between_its_steps(run):
    ran, asked = run(shell(*["true"] * 9), max_tokens=30)
    assert (causes(ran), len(asked)) == (["budget"], 2)


def test_a_limit_is_not_kept_by_counting_nothing(run):
    ran, asked = run(lambda _: Says("Done.", input_tokens=0, output_tokens=0), max_tokens=30, repeat=3)
    assert (causes(ran), len(asked)) == ([None, "budget", "budget"], 1)
    assert "reports no usage" in ran.report.attempts[1].message


def test_an_unknown_price_is_not_zero(run):
    ran, _ = run(lambda _: "Done.", PRICED, models=["compatible/m", "compatible/unpriced"])
    assert [attempt.cost for attempt in ran.report.attempts] == [0.02, None]
    assert "unknown" in (ran.artifacts / "summary.md").read_text()


def test_a_refused_key_ends_that_models_other_attempts_and_no_others(run):
    models = by_model({"refused": lambda _: Status(401), "m": lambda _: "Done."})
    ran, asked = run(models, models=["compatible/refused", "compatible/m"], repeat=3)
    assert (causes(ran), asked) == (["auth"] * 3 + [None] * 3, ["refused", "m", "m", "m"])


def test_a_vendors_models_share_its_limit_on_requests(run):
    room, pair = threading.Semaphore(2), threading.Barrier(2, timeout=30)

    def model(_):
        if not room.acquire(blocking=False):
            return Status(400, "A third request at once.")
        pair.wait()
        room.release()
        return "Done."

    ran, _ = run(model, "[vendors.own]\nmax_requests = 2", models=["own/a", "own/b"], repeat=4, jobs=8)
    assert causes(ran) == [None] * 8
