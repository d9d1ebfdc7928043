"""What held-out rows say about a fit's errors: interval widths, and calibration."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jnn.core.registry import built_in
from jnn.core.settings import check_number
from jnn.data.blocks import Table
from jnn.data.targets import Labels

KEPT = 2000  # The most misses that a fit keeps.


class HeldOut(NamedTuple):
    """Scaled outputs on rows that the networks did not train on."""

    outputs: Table
    targets: Table
    weight: Float[np.ndarray, " rows"]
    # A row is held out by a few members only, and the whole committee misses by this share of that.
    narrowing: Float[np.ndarray, " outputs"] | float = 1.0

    def counted(self) -> "HeldOut":
        """Without the rows of weight 0, in float64."""
        rows = self.weight > 0
        outputs, targets, weight = (np.asarray(part, float)[rows] for part in self[:3])
        return HeldOut(outputs, targets, weight / weight.mean(), self.narrowing)


@built_in("Misses")
class Misses(NamedTuple):
    """The sizes of held-out errors in rising order, and the share of new rows that each covers."""

    sizes: Float[np.ndarray, "kept outputs"]
    covered: Float[np.ndarray, "kept outputs"]

    @staticmethod
    def of(held_out: HeldOut) -> "Misses":
        """As in conformal prediction, a new row counts as one more, and the worst."""
        outputs, targets, weight, narrowing = held_out.counted()
        sizes = np.abs(outputs - targets) * narrowing
        order = sizes.argsort(axis=0)
        covered = weight[order].cumsum(axis=0) / (len(weight) + 1)
        kept = np.linspace(0, len(weight) - 1, min(len(weight), KEPT)).round().astype(int)
        return Misses(np.take_along_axis(sizes, order[kept], axis=0), covered[kept])

    def half_widths(self, level: float) -> Float[np.ndarray, " outputs"]:
        """How far each output's interval reaches, in scaled units."""
        check_number("level", level, 0, 1, strict=True)
        enough = self.covered >= level - 1e-9
        if not enough[-1].all():
            raise ValueError(
                f"level={level} needs more held-out rows: this fit's support at most "
                f"{np.floor(1000 * self.covered[-1].min()) / 1000:g}."
            )
        return np.take_along_axis(self.sizes, enough.argmax(axis=0)[None], axis=0)[0]


def calibrated(labels: Labels, held_out: HeldOut) -> Labels:
    """`labels`, with the sharpness that gives the least log loss. It changes no predicted label."""
    outputs, targets, weight, _ = held_out.counted()
    every = len(weight) // 20_000 + 1
    outputs, targets, weight = outputs[::every].clip(0, 1), targets[::every], weight[::every]

    def cost(power: float) -> float:
        trial = labels._replace(sharpness=float(np.exp(power)))
        # The prior keeps a few rows, all classified right, from making every answer certain.
        return trial.error(trial.sharpened(outputs), targets, weight) * len(weight) + 8 * power**2

    coarse = min(np.linspace(-1.2, 1.2, 7), key=cost)
    best = min(coarse + np.linspace(-0.2, 0.2, 5), key=cost)
    return labels._replace(sharpness=float(np.exp(best)))
