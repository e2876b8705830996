"""What the pipeline may lend a fit. A fit needs none of it, and so can be called by itself."""

from collections.abc import Mapping
from dataclasses import field

from dimred_cli.core.frozen import frozen
from dimred_cli.engine.ordered import Engine, Inline
from dimred_cli.methods.choosing.answers import Answer


@frozen
class Support:
    # Spreads draws and refits over the cores, which never changes a result.
    engine: Engine = field(default_factory=Inline)
    # Of the rules that the plan ruled out, or that needed a pass over the rows.
    answers: Mapping[str, Answer] = field(default_factory=dict)
    # Whether the scree plot must have its line of noise, whatever that costs.
    needs_noise_line: bool = False


NO_SUPPORT = Support()
