"""--k and --rule: every rule for the number of dimensions, and how a request becomes a number."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dimred_cli.analysis import factor_rules, heldout_rules, spectrum_rules
from dimred_cli.analysis.evidence import Answer, Evidence
from dimred_cli.analysis.job import Job
from dimred_cli.core.errors import DataError, Unavailable
from dimred_cli.core.figures import Scree
from dimred_cli.core.options import Dimension
from dimred_cli.core.words import counted

# With a fixed k the noise line is only a guide, so it is drawn only where it costs next to nothing.
_FEW_VARIABLES = 60


def _auto(evidence: Evidence) -> Answer:
    if evidence.counts_factors:
        return factor_rules.auto(evidence)
    return ask(evidence, "parallel" if evidence.standardize else "gavish-donoho")


def _cv(evidence: Evidence) -> Answer:
    return factor_rules.likelihood(evidence) if evidence.counts_factors else heldout_rules.reconstruction(evidence)


RULES: dict[str, Callable[[Evidence], Answer]] = {
    "auto": _auto,
    "variance": spectrum_rules.variance,
    "kaiser": spectrum_rules.kaiser,
    "elbow": spectrum_rules.elbow,
    "parallel": spectrum_rules.parallel,
    "ekc": spectrum_rules.ekc,
    "map": spectrum_rules.minimum_average_partial,
    "gavish-donoho": spectrum_rules.gavish_donoho,
    "cv": _cv,
    "target": heldout_rules.target,
    "parallel-smc": spectrum_rules.parallel_smc,
    "chi2": factor_rules.chi2,
    "bic": factor_rules.bic,
}


def ask(evidence: Evidence, rule: str) -> Answer:
    """A rule that cannot apply answers with its reason."""
    if rule not in evidence.answers:
        try:
            evidence.answers[rule] = _at_most(RULES[rule](evidence), evidence.options.max_k, "--max-k")
        except Unavailable as error:
            evidence.answers[rule] = Answer(rule, None, str(error).rstrip("."))
    return evidence.answers[rule]


def insist(evidence: Evidence, rule: str) -> Answer:
    if (answer := ask(evidence, rule)).k is None:
        raise DataError(f"The {rule} rule gives no answer: {answer.reason}. Choose another rule, or a count.")
    return answer


def _at_most(answer: Answer, most: int | None, cause: str) -> Answer:
    if most is None or answer.k is None or answer.k <= most:
        return answer
    return replace(answer, k=most, reason=f"{answer.reason}; {cause} allows only {most}")


def choose(
    evidence: Evidence, request: Dimension, most: int, limit: str, job: Job[Any] | None, flag: str = "--k"
) -> tuple[int, Answer]:
    """From 1 to `most`; `limit` says why there are no more. Without a job, as in a fold, nothing is refused."""
    if isinstance(request, int):
        if request > most and job:
            raise DataError(f"{flag} {request} is too large: {limit}. The maximum is {most}.")
        answer = Answer("fixed", request, "as asked")
    elif isinstance(request, float):
        answer = spectrum_rules.variance(evidence, request)
    elif request == "all":
        answer = Answer("all", most, f"all there are, as {limit}")
    else:
        answer = insist(evidence, request)
    if not answer.k and job:
        job.warn(
            "no-structure",
            f"The {answer.rule} rule found nothing to keep: {answer.reason}. One dimension was kept, which "
            f"may be noise; {flag} N keeps N.",
        )
    answer = _at_most(answer, most, "the data")
    return answer.k or 1, answer


def choice_sentence(k: int, answer: Answer) -> str:
    if answer.rule in ("fixed", "all"):
        return f"k = {k}, {answer.reason}."
    return f"k = {k}, by the {answer.rule} rule: {answer.reason}{', so one was kept' * (not answer.k)}."


def choice_for_methods(k: int, answer: Answer, noun: str) -> str:
    how = "" if answer.rule in ("fixed", "all") else f", by dimred's {answer.rule} rule: {answer.reason}"
    return f"The analysis kept {counted(k, noun)}{how}."


def scree(evidence: Evidence, k: int, answer: Answer, insist_on_noise: bool) -> Scree:
    """Against the line that the chosen rule drew, or else the one that `auto` would."""
    if not {"reduced", "noise", "gavish_donoho"} & set(answer.curves):
        affordable = insist_on_noise or evidence.covariance.size <= _FEW_VARIABLES or not evidence.standardize
        answer = ask(evidence, "parallel" if evidence.standardize else "gavish-donoho") if affordable else answer
    curves = answer.curves
    if "reduced" in curves:
        return Scree(
            curves["reduced"], k, curves["reduced_noise"], "95th percentile of noise", "Reduced eigenvalue", "Factor"
        )
    if "gavish_donoho" in curves:
        return Scree(evidence.spectrum.values, k, curves["gavish_donoho"], "Gavish-Donoho noise threshold")
    spectrum = evidence.unit_spectrum if answer.rule == "auto" else evidence.spectrum
    return Scree(spectrum.values, k, curves.get("noise"), "95th percentile of noise")
