"""What PCA and factor analysis share: `y` serves only the `target` rule for the number of components."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, column_or_1d

from dimred_cli.core.arrays import Array
from dimred_cli.core.options import THRESHOLD_RULES
from dimred_cli.estimators.base import Estimator, Fit
from dimred_cli.methods.rules import NO_SUPPORT, Support
from dimred_cli.pipeline.commands.shared import MatrixOptions
from dimred_cli.pipeline.obstacles import RULE_VIEWS
from dimred_cli.pipeline.steps.summarise import classify_held_out_rows
from dimred_cli.stats.crossval import Scaling
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.reading.summarising import Reading

Options = TypeVar("Options", bound=MatrixOptions)


class Unsupervised(Estimator[Options, Fit]):
    def _option_values(self) -> dict[str, object]:
        values = super()._option_values()
        # scikit-learn hands its own splits to any parameter of this name, which only two rules read.
        rule = str(values["k"]).strip().lower()
        if rule not in RULE_VIEWS:
            del values["cv"]
        # A grid search crosses every parameter with every other, so one that does not apply is ignored.
        if rule not in THRESHOLD_RULES:
            del values["threshold"]
        return values

    def _target(self, y: ArrayLike | None, brief: Brief) -> tuple[Array | None, Array | None]:
        if "labelled" not in brief.folds:
            return None, None
        column = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        holds_numbers = np.issubdtype(column.dtype, np.number)
        classifies = not holds_numbers if brief.classifies is None else brief.classifies
        return (column, None) if classifies else (None, column.astype(float))

    def _support(self, reading: Reading, scaling: Scaling) -> Support:
        summary = reading.summary
        if "plain" in summary.folds:
            self._plan.budget.before_fold_matrices(len(summary.partition("plain").parts), len(summary.variables))
        if not summary.recipe.intake.classes:
            return NO_SUPPORT
        answer = classify_held_out_rows(
            reading, summary, scaling, self._options.max_k, self._plan.budget, NO_SUPPORT.executor
        )
        return Support(answers={"target": answer})
