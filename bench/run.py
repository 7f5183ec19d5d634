"""The benchmark's command. It measures the turnproof that is installed beside this Python, on Linux."""

import gc
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click

import peers
import results
from figures import Figure
from jobs import Unproven
from measures import agents, attempts, commands, features, nightly, plugin, relay, rpc, traces, workspaces
from rig import CHECKOUT, Rig
from turnproof.__main__ import YOUNG_OBJECTS
from turnproof.evidence.folder import evidence_root

ALL: tuple[Callable[[Rig], Iterator[Figure]], ...] = (
    *(attempts.one, attempts.many, attempts.floor, attempts.help),
    *(attempts.memory, attempts.growth, attempts.latency, workspaces.workspaces),
    *(agents.agents, relay.relay, traces.checks, traces.redaction, traces.append, rpc.rpc, plugin.plugin),
    *(commands.gate, commands.rehearse, commands.merge, commands.project, commands.evidence, nightly.nightly),
    features.features,
)
MEASURES = {measure.__name__: measure for measure in ALL}
LISTED = "\b\nMeasures:\n" + "\n".join(f"  {name:10} {measure.__doc__}" for name, measure in MEASURES.items())
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command(epilog=LISTED)
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)), metavar="[MEASURE]...")
@click.option("--runs", type=click.IntRange(1), default=3, help="Runs for each median. Default: 3.")
@click.option("--scale", type=click.FloatRange(0, 1), default=1.0, help="Shrink the sizes, for a quick try.")
@click.option("--peers", "with_peers", is_flag=True, help="Add pydantic-evals and promptfoo. It needs Node.")
@click.option("--peers-dir", type=FOLDER, default=CHECKOUT / ".nox/peers", help="Default: .nox/peers.")
@click.option("--agents", "agents_dir", type=FOLDER, help="Has pi and claude, as .nox/agents/bin does.")
@click.option("--out", type=FOLDER, default=".artifacts/bench", help="Default: .artifacts/bench.")
@click.option("--scratch", type=FOLDER, hidden=True)
def main(
    names: tuple[str, ...],
    runs: int,
    scale: float,
    with_peers: bool,
    peers_dir: Path,
    agents_dir: Path | None,
    out: Path,
    scratch: Path | None,
) -> None:
    """Run the measures that are named, or all. Print a Markdown table, and save it as JSON.

    With --peers or --agents, everything is measured with loopback as its only network. A missed target is
    only marked. A run that did not do its work ends the benchmark with exit code 1.

    \b
    Example:
      nox -s bench -- one many --peers --scale 0.1
    """
    names = names or tuple(name for name in MEASURES if name != "agents" or agents_dir)
    if "agents" in names and not (agents_dir and all((agents_dir / name).exists() for name in agents.MODELS)):
        raise click.UsageError("Give --agents a folder with pi and claude. `nox -s agents` installs them.")
    if not scratch:
        scratch = evidence_root().parent  # Evidence is to be written to the disk that a user's goes to.
        if "rehearse" in names:
            commands.install_rehearse()
        if with_peers:
            peers.install(peers_dir)
        if with_peers or agents_dir:
            offline = [sys.executable, str(CHECKOUT / "ci/agents/offline.py")]
            os.execv(sys.executable, [*offline, sys.executable, *sys.argv, "--scratch", str(scratch)])
    scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="turnproof-bench-", dir=scratch) as folder:
        measure(names, Rig(Path(folder), runs, scale, peers_dir if with_peers else None, agents_dir), out)


def measure(names: tuple[str, ...], rig: Rig, out: Path) -> None:
    gc.set_threshold(YOUNG_OBJECTS)  # as the command does, for what is timed in this process
    found = results.blank(rig)
    out.mkdir(parents=True, exist_ok=True)
    for name in names:
        click.echo(f"Measuring {name}", err=True)
        try:
            found.measures[name] = list(MEASURES[name](rig))
        except Unproven as error:
            raise click.ClickException(f"{name}: {error}") from None
    saved = out / time.strftime("%Y%m%dT%H%M%SZ.json", time.gmtime())
    saved.write_text(found.json())
    click.echo(found.markdown())
    click.echo(f"Saved {saved}", err=True)


if __name__ == "__main__":
    main()
