"""Names for a script's steps, by which mutants and variants point at them.

A step is labelled with its first tool, or `say`. The second such step is `bash#2`, the third `bash#3`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from turnproof.models.script import Script, Step
from turnproof.scenario.schema import Variant


def labelled(script: Script) -> Iterator[list[tuple[str, Step]]]:
    """Each part's steps, with their labels."""
    seen: Counter[str] = Counter()

    def label(step: Step) -> str:
        name = step.calls[0].tool if step.calls else "say"
        seen[name] += 1
        return name if seen[name] == 1 else f"{name}#{seen[name]}"

    for part in script.parts:
        yield [(label(step), step) for step in part.steps]


def steps_by_label(script: Script) -> dict[str, Step]:
    return {label: step for part in labelled(script) for label, step in part}


def alike(label: str, labels: Iterable[str]) -> list[str]:
    """Those of `labels` that have the same tool."""
    return [other for other in labels if other.partition("#")[0] == label.partition("#")[0]]


def rewritten(script: Script, replacements: Mapping[str, Sequence[Step]]) -> Script:
    parts = (
        part.model_copy(
            update={"steps": tuple(new for label, old in steps for new in replacements.get(label, [old]))}
        )
        for part, steps in zip(script.parts, labelled(script), strict=True)
    )
    return script.model_copy(update={"parts": tuple(parts)})


def varied(script: Script, variant: Variant) -> Script:
    def steps(edits: Mapping[str, Script], label: str, *otherwise: Step) -> Sequence[Step]:
        return [step for part in edits[label].parts for step in part.steps] if label in edits else otherwise

    return variant.script or rewritten(
        script,
        {
            label: [
                *steps(variant.before, label),
                *steps(variant.replace, label, step),
                *steps(variant.after, label),
            ]
            for label, step in steps_by_label(script).items()
        },
    )
