import json
import subprocess
import sys

import pytest

from support.command import CHECKOUT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="The benchmark reads /proc."),
]


def bench(folder, *measures, path="/usr/bin:/bin"):
    return subprocess.run(
        [sys.executable, CHECKOUT / "bench/run.py", *measures, "--runs", "2", "--scale", "0.01"],
        cwd=folder,
        env={"PATH": path, "XDG_STATE_HOME": str(folder / "state")},
        capture_output=True,
        text=True,
    )


def test_it_prints_a_table_saves_the_samples_and_leaves_no_evidence(tmp_path):
    done = bench(tmp_path, "many", "floor", "append")

    assert done.returncode == 0, done.stderr
    (saved,) = tmp_path.glob(".artifacts/bench/*.json")
    results = json.loads(saved.read_text())
    assert list(results["measures"]) == ["many", "floor", "append"]
    ours, _, bare, ratio = results["measures"]["many"]
    assert (ours["label"], bare["label"]) == ("turnproof (2)", "bare loop (2)")
    assert len(ours["samples"]) == len(bare["samples"]) == 2
    assert ratio["median"] == ours["median"] / bare["median"]
    assert f"| many | {ratio['label']} | " in done.stdout
    assert results["hardware"] in done.stdout
    assert not list((tmp_path / "state").iterdir())


def test_a_run_whose_attempts_do_not_pass_gives_no_figure(tmp_path):
    grep = tmp_path / "bin/grep"
    grep.parent.mkdir()
    grep.write_text("#!/bin/sh\nexit 1\n")
    grep.chmod(0o755)

    done = bench(tmp_path, "one", path=f"{grep.parent}:/usr/bin:/bin")

    assert done.returncode == 1
    assert "did not do its work" in done.stderr
    assert not done.stdout
    assert not list(tmp_path.glob(".artifacts/bench/*"))


@pytest.mark.packaging
def test_the_nightlys_simulation_is_seeded(tmp_path):
    first, second = (bench(tmp_path, "nightly").stdout.partition("| nightly |")[2] for _ in range(2))
    assert "all cells at 80%, found | 100 %" in first
    assert first == second
