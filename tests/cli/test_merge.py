import json

from click.testing import CliRunner

from support.artifacts import invoke, plan
from turnproof.cli import main


def test_a_merge_is_red_and_names_the_shard_until_that_arrives(tmp_path):
    command = ["merge", str(tmp_path / "in"), "--out", str(tmp_path / "out"), "--json"]
    invoke(tmp_path / "in", plan(2), ["passed"], shard=(1, 2))
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 3 and "shard 2/2" in result.stderr

    invoke(tmp_path / "in", plan(2), ["passed"], shard=(2, 2))
    result = CliRunner().invoke(main, command)
    assert (result.exit_code, json.loads(result.stdout)["counts"]["passed"]) == (0, 2)
    assert len(list((tmp_path / "out").glob("*/report.json"))) == 2
