import json

import click

from turnproof.host import rpc
from turnproof.reports.report import Report
from turnproof.scenario.editors import scenario_schema
from turnproof.settings import Settings


@click.command("schema")
@click.argument("kind", type=click.Choice(["scenario", "settings", "report", "rpc"]), default="scenario")
def command(kind: str) -> None:
    """Print a JSON Schema: for an editor to check scenarios and settings, or for a program of your own.

    \b
    Example:
      turnproof schema scenario > scenario.schema.json
    """

    schemas = {
        "scenario": scenario_schema,
        "settings": Settings.model_json_schema,
        "report": lambda: Report.model_json_schema(mode="serialization"),
        "rpc": rpc.schema,
    }
    click.echo(json.dumps(schemas[kind](), indent=2))
