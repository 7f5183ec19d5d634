"""The current text of each prompt, and strict rendering."""

from functools import cache, lru_cache
from pathlib import Path

from jinja2 import Template, TemplateError, TemplateSyntaxError, meta

from turnproof.errors import UsageError
from turnproof.prompts.jinja import Jinja

FOLDER = Path(__file__).parent


@cache
def text(name: str) -> str:
    return (FOLDER / f"{name}.txt").read_text(encoding="utf-8").rstrip()


def prompt(name: str, /, **variables: object) -> str:
    return render(text(name), **variables)


def variables_of(template_text: str) -> frozenset[str]:
    return _compile(template_text)[1]


def render(template_text: str, /, **variables: object) -> str:
    """A variable that is passed and never used is refused too: the model would silently not be told."""
    template, used = _compile(template_text)
    if missing := used - variables.keys():
        raise UsageError(f"The template uses {_listed(missing)}, which it is not given.")
    if unused := variables.keys() - used:
        raise UsageError(f"The template never uses {_listed(unused)}, so the model would not see it.")
    try:
        return template.render(variables)
    except TemplateError as error:
        raise UsageError(f"The template cannot be rendered: {error}.") from None


@lru_cache(maxsize=64)
def _compile(template_text: str) -> tuple[Template, frozenset[str]]:
    environment = Jinja()
    try:
        tree = environment.parse(template_text)
        used = frozenset(meta.find_undeclared_variables(tree))
        return environment.from_string(tree), used
    except TemplateSyntaxError as error:
        raise UsageError(f"Line {error.lineno} of the template is not valid: {error.message}") from None


def _listed(names: set[str] | frozenset[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))
