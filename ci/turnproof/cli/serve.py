import asyncio
import json
from pathlib import Path

import click

from turnproof.cli import options
from turnproof.errors import Exit, Fault, UsageError
from turnproof.host.own_model import ServeOptions
from turnproof.host.server import serve
from turnproof.settings.loading import load_settings
from turnproof.text import LogFormat


@click.command("serve")
@click.option(
    "--home", required=True, type=click.Path(path_type=Path), help="Where the server keeps its state."
)
@click.option(
    "--port", default=0, type=click.IntRange(0, 65535), help="A loopback port. Default: any free one."
)
@click.option("--model", help="The model for threads that are launched with only a prompt.")
@click.option("--agent", help="Their agent. Default: the project's, or builtin.")
@click.option("--judge-model", help="The model that rates their answers. Default: --model.")
@options.base_url
@click.option("--no-sandbox", is_flag=True, help="Do not confine their commands.")
# The runner's own: the keys to mask, as a line of JSON. A variable or an argument could be read in /proc.
@click.option("--mask-input", is_flag=True, hidden=True)
@options.log_format
def command(
    home: Path,
    port: int,
    model: str | None,
    agent: str | None,
    judge_model: str | None,
    base_url: str | None,
    no_sandbox: bool,
    mask_input: bool,
    log_format: LogFormat,
) -> None:
    """Run the host as a server on loopback. It prints its URL as one line of JSON when it is ready.

    \b
    Example:
      turnproof serve --home ~/turnproof-home --model anthropic/claude-sonnet-4-6
    """

    own = None
    if model:
        own = ServeOptions(load_settings(), model, agent, judge_model, base_url, confined=not no_sandbox)
    elif agent or judge_model or base_url or no_sandbox:
        raise UsageError("--agent, --judge-model, --base-url and --no-sandbox need --model.")
    keys = json.loads(input()) if mask_input else []
    try:
        raise SystemExit(Exit.SIGNAL + asyncio.run(serve(home, own, log_format, port, keys)))
    except Fault as fault:
        click.echo(f"turnproof: {fault}", err=True)
        raise SystemExit(Exit.ERROR) from None
