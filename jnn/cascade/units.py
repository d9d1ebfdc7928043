"""What kind of unit a candidate is."""

import equinox as eqx

from jnn.core.activations import WHOLE_LAYER, Activation, as_activations, name_of
from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_choice, check_count, check_number

MAX_DELAY = 100_000


@built_in("Units")
class Units(eqx.Module):
    """The candidates of a pool.

    Attributes:
        activations: Names or elementwise functions. The pool is shared evenly among them.
        spread: Weights start evenly between -spread and spread.
        whiten: Search over decorrelated features, scaled so that a first net input has a
            deviation near `spread`. A cascade's features are nearly dependent, and this takes a
            fraction of the epochs. The installed weights are ordinary ones either way.
        decay: A candidate's score loses `decay` times the mean loss times |weights|².
        siblings: Half of the pool leaves out the deepest layer, and would join it rather than
            start a new one (Baluja and Fahlman 1994).
        delay: If not 0, a unit also receives its own output from this many steps earlier.
        feedback_spread: The weight of that output starts within this of 0.
        team: Train the pool as one layer, on the score of all its units together, and install
            them all. Each unit then costs an eighth as much, and more of them are needed.
        relevance: Penalise the weights from inputs that the network has found little use for, with
            this power of their use.
        damping: Whitening leaves alone the directions whose summed squares are below this many
            times the mean loss, so that the search tries smooth functions first.
        sample: On a table with more rows than this, each pool trains on this many, drawn afresh.
    """

    activations: tuple[Activation, ...] = eqx.field(
        static=True, converter=as_activations, default="tanh"
    )
    spread: Setting = 1.0
    whiten: bool = eqx.field(static=True, default=False)
    decay: Setting | None = None
    siblings: bool = eqx.field(static=True, default=False)
    delay: int = eqx.field(static=True, default=0)
    feedback_spread: Setting = 1.0
    team: bool = eqx.field(static=True, default=False)
    relevance: Setting | None = None
    damping: Setting | None = None
    sample: int | None = eqx.field(static=True, default=None)

    def __check_init__(self) -> None:
        if not self.activations:
            raise ValueError("activations is empty: a pool needs at least one.")
        for activation in WHOLE_LAYER.intersection(self.activations):
            raise ValueError(
                f"{name_of(activation)} acts on a layer, so no single unit can use it."
            )
        check_number("spread", self.spread, strict=True)
        check_number("feedback_spread", self.feedback_spread)
        check_choice("whiten", self.whiten, (True, False))
        check_choice("siblings", self.siblings, (True, False))
        check_count("delay", self.delay, 0, MAX_DELAY)
        check_choice("team", self.team, (True, False))
        for name in ("decay", "relevance", "damping"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name))
        if self.sample is not None:
            check_count("sample", self.sample)
            if self.delay:
                raise ValueError("sample draws single rows, so it cannot go with a delay.")
        if self.damping is not None and not self.whiten:
            raise ValueError("damping acts on the whitening, so it needs whiten=True.")
