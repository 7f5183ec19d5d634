# mypy: disable-error-code="import-not-found, misc, untyped-decorator"
"""The receipt job as a pydantic-ai agent, evaluated by pydantic-evals. It runs in the peer's environment."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic_ai import Agent, RunContext, ToolCallPart
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator, EvaluatorContext
from pydantic_evals.reporting import EvaluationReportAdapter

from receipt import ORDER, PROMPT, Backlog, arguments, shell


@dataclass
class World:
    backlog: Backlog
    workspace: Path


@dataclass
class Outcome:
    calls: list[str]
    done: bool


@dataclass
class Contract(Evaluator[str, Outcome]):
    def evaluate(self, ctx: EvaluatorContext[str, Outcome]) -> dict[str, bool]:
        return {"order": ctx.output.calls == ORDER, "content": ctx.output.done}


given = arguments()
provider = OpenAIProvider(base_url=given.url, api_key="dummy")
agent = Agent(OpenAIChatModel("m", provider=provider), deps_type=World)


@agent.tool(name="TaskList")
async def task_list(ctx: RunContext[World]) -> Any:
    return ctx.deps.backlog.call("TaskList")


@agent.tool(name="TaskGet")
async def task_get(ctx: RunContext[World], id: str) -> Any:
    return ctx.deps.backlog.call("TaskGet", id=id)


@agent.tool(name="TaskClaim")
async def task_claim(ctx: RunContext[World], id: str) -> Any:
    return ctx.deps.backlog.call("TaskClaim", id=id)


@agent.tool(name="TaskUpdate")
async def task_update(ctx: RunContext[World], id: str, status: str, claimId: str) -> Any:
    return ctx.deps.backlog.call("TaskUpdate", id=id, status=status, claimId=claimId)


@agent.tool
async def write(ctx: RunContext[World], path: str, content: str) -> Any:
    return (ctx.deps.workspace / path).write_text(content)


@agent.tool
async def bash(ctx: RunContext[World], command: str) -> str:
    return await shell(command, ctx.deps.workspace)


async def attempt(prompt: str) -> Outcome:
    with TemporaryDirectory(dir=".") as folder:
        world = World(Backlog(), Path(folder))
        result = await agent.run(prompt, deps=world)
        parts = (part for message in result.all_messages() for part in message.parts)
        calls = [part.tool_name for part in parts if isinstance(part, ToolCallPart)]
        return Outcome(calls, world.backlog.done(world.workspace))


dataset = Dataset(name="backlog", cases=[Case(name="receipt", inputs=PROMPT)], evaluators=[Contract()])
report = dataset.evaluate_sync(attempt, repeat=given.count, max_concurrency=given.jobs, progress=False)
Path("report.json").write_bytes(EvaluationReportAdapter.dump_json(report))
report.print()
print(
    "passed:", sum([held.value for held in case.assertions.values()] == [True] * 2 for case in report.cases)
)
