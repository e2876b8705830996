"""Asking the rules, each at most once, and turning a request for k into a number."""

from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from dimred_cli.core.errors import DataError, TooManyDimensions, Unavailable
from dimred_cli.core.notices import Notice
from dimred_cli.methods.choosing import heldout_rules, spectrum_rules
from dimred_cli.methods.choosing.answers import Answer, Ceiling, Choice, OnExcess, ScreeLines
from dimred_cli.methods.choosing.auto import auto_components
from dimred_cli.methods.choosing.evidence import Evidence
from dimred_cli.methods.choosing.settings import Dimension
from dimred_cli.methods.remedies import with_remedies

# With a fixed k the noise line is only a guide, so it is drawn only where it costs next to nothing.
_FEW_VARIABLES = 60

Known = TypeVar("Known", bound=Evidence, covariant=True)

# A rule that cannot apply raises `Unavailable`. Those that count factors are in methods/fa/rules.py.
COMPONENT_RULES: dict[str, Callable[[Evidence], Answer]] = {
    "auto": auto_components,
    "variance": spectrum_rules.variance,
    "kaiser": spectrum_rules.kaiser,
    "elbow": spectrum_rules.elbow,
    "parallel": spectrum_rules.parallel,
    "ekc": spectrum_rules.ekc,
    "map": spectrum_rules.minimum_average_partial,
    "gavish-donoho": spectrum_rules.gavish_donoho,
    "cv": heldout_rules.reconstruction,
    "target": heldout_rules.regression,
}


class Rulebook(Generic[Known]):
    def __init__(
        self, evidence: Known, rules: Mapping[str, Callable[[Known], Answer]], given: Mapping[str, Answer]
    ) -> None:
        """`given` are answers that were settled beforehand."""
        self.evidence = evidence
        self.rules = rules
        self._given = given
        self.answers: dict[str, Answer] = {}

    def ask(self, rule: str) -> Answer:
        """A rule that cannot apply answers with its reason."""
        if rule not in self.answers:
            try:
                with with_remedies():
                    answer = self._given.get(rule) or self.rules[rule](self.evidence)
            except Unavailable as error:
                answer = no_answer(rule, error)
            self.answers[rule] = answer.at_most(self.evidence.settings.max_k, "--max-k")
        return self.answers[rule]

    def insist(self, rule: str, remedy: str) -> Answer:
        answer = self.ask(rule)
        if answer.k is None:
            raise DataError(f"The {rule} rule gives no answer: {answer.reason}. {remedy}")
        return answer

    def choose(self, request: Dimension, ceiling: Ceiling, flag: str = "--k", on_excess: OnExcess = "refuse") -> Choice:
        if isinstance(request, int):
            if request > ceiling.most and on_excess == "refuse":
                raise TooManyDimensions(
                    f"{flag} {request} is too large: {ceiling.reason}. The maximum is {ceiling.most}."
                )
            answer = Answer("fixed", request, "as asked")
        elif isinstance(request, float):
            answer = spectrum_rules.holding_share(self.evidence, request)
        elif request == "all":
            answer = Answer("all", ceiling.most, f"all there are, as {ceiling.reason}")
        else:
            answer = self.insist(request, f"Give {flag} another rule, or a count.")
        notices = list(answer.notices)
        if not answer.k:
            message = (
                f"The {answer.rule} rule found nothing to keep: {answer.reason}. One dimension was kept, which "
                f"may be noise; {flag} N keeps N."
            )
            notices.append(Notice("no-structure", message))
        answer = answer.at_most(self.evidence.settings.max_k, "--max-k").at_most(ceiling.most, "the data")
        return Choice(answer.k or 1, answer, tuple(notices))

    def scree(self, answer: Answer, needs_noise_line: bool) -> ScreeLines:
        """Against the line that this answer's rule drew, or else the one that `auto` draws for components."""
        evidence = self.evidence
        lines = answer.scree
        is_cheap = evidence.covariance.size <= _FEW_VARIABLES or not evidence.standardize
        if lines is None and (needs_noise_line or is_cheap):
            lines = self.ask("parallel" if evidence.standardize else "gavish-donoho").scree
        return lines or ScreeLines("parallel", evidence.spectrum.values, None)


def no_answer(rule: str, error: Unavailable) -> Answer:
    return Answer(rule, None, str(error).rstrip("."))
