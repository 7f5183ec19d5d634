"""The check that a judge makes, once the agent has finished."""

from turnproof.checks.check import Breach, Check
from turnproof.checks.needs import CannotTell, Need, Rating
from turnproof.checks.selectors import Selector
from turnproof.checks.transcript import Transcript
from turnproof.patterns import Text, shown


class Judged(Check):
    """A judge finds that what the agent did and said meets this rubric."""

    about_the_end = True

    judged: Text

    @property
    def needs(self) -> tuple[Need, ...]:
        return (self._rating,)

    @property
    def sought(self) -> list[Selector]:
        return [Selector(event="tool-called")]

    def breach(self, transcript: Transcript) -> Breach | None:
        rated = self._rating.read(transcript)
        if rated.accepts and rated.unread:
            raise CannotTell(
                f"the judge had no room for {rated.unread} messages", advice="Judge a turn or a run."
            )
        if rated.accepts:
            return None
        seen = f"the judge rated it {rated.completion_quality}: {rated.task_assessment}"
        return Breach(f"work that meets {shown(self.judged)}", seen)

    @property
    def _rating(self) -> Rating:
        return Rating(self.judged, self.run, self.trigger, self._part_to_rate)

    def _part_to_rate(self, transcript: Transcript) -> Transcript | None:
        part = self.scope(transcript)
        return part if part.moments and self.applies(transcript) else None
