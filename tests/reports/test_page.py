import json

import pytest
from lxml import html

from support.cells import cell
from support.nightly import published, trace_of
from turnproof.reports import page
from turnproof.reports.report import Report


def stores(folder):
    document = html.fromstring((folder / "report.html").read_text())
    return {
        script.get("id"): [json.loads(line or "null") for line in (script.text or "").split("\n")]
        for script in document.findall(".//script[@id]")
    }


def render_again(folder):
    (folder / page.PAGE).write_bytes(page.render(Report.read(folder / "report.json"), folder))


def test_text_cannot_end_the_element_that_holds_it(tmp_path):
    text = "</script><!-- <script>$script ${report}\u2028"
    kept = stores(published(tmp_path, cell(0, 1, scenario=text, message=text), trace=trace_of(f"{text}.")))
    assert kept["report"][0]["cells"][0]["axes"]["scenario"] == kept["details"][0]["message"] == text
    assert f"Said: {text}." in [row[3] for row in kept["timelines"][0]["rows"]]


def test_a_scan_for_secrets_can_read_the_data(tmp_path):
    folder = published(tmp_path, cell(1), trace=trace_of("naïve_plain+text/here=="))
    assert "naïve_plain+text/here==" in (folder / "report.html").read_text()


def test_when_room_runs_out_each_cells_first_failure_is_kept_and_the_rest_counted(tmp_path, monkeypatch):
    folder = published(tmp_path, cell(2, scenario="a"), cell(0, 3, scenario="b"), cell(0, 1, 1, scenario="c"))
    assert stores(folder)["report"][0]["omitted"] == ""
    monkeypatch.setattr(page, "TIMELINES_BYTES", int(len(json.dumps(stores(folder)["timelines"][0])) * 2.5))
    render_again(folder)
    kept = stores(folder)
    assert [number for number, timeline in enumerate(kept["timelines"], 1) if timeline] == [3, 6]
    assert "leaves out the timeline of 4 attempts" in kept["report"][0]["omitted"]
    assert len(kept["report"][0]["attempts"]) == 7


def test_only_a_cells_first_passes_have_timelines(tmp_path):
    kept = stores(published(tmp_path, cell(22, 1), cell(1, model="other")))
    assert [number for number, timeline in enumerate(kept["timelines"], 1) if not timeline] == [21, 22]
    assert "leaves out the timeline of 2 attempts" in kept["report"][0]["omitted"]


@pytest.mark.parametrize("harm", ["deleted", "damaged", "linked outside"])
def test_a_trace_that_cannot_be_trusted_is_said_to_be_absent(tmp_path, harm):
    folder = published(tmp_path / "out", cell(1))
    [trace] = folder.glob("traces/*")
    private = trace.rename(tmp_path / "private.jsonl")
    if harm == "damaged":
        trace.write_text("not an event\n")
    elif harm == "linked outside":
        trace.symlink_to(private)
    render_again(folder)
    assert list(stores(folder)["timelines"][0]) == ["absent"]
