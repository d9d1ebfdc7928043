"""The settings that shape the training loop."""

from typing import Any

import equinox as eqx

from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_choice, check_count, check_number
from jnn.optim import LevenbergMarquardt
from jnn.optim.first_order import FirstOrder, as_solver
from jnn.optim.solver import Solver
from jnn.training.surface import LOSSES, LossName


@built_in("Plan")
class Plan(eqx.Module):
    """How to train: a solver or Optax optimiser, a loss, and the rows for each update.

    `batch_size` None is all rows at once, and 1 is row by row. `clip` bounds the norm of each
    batch's gradient. With `truncate`, a recurrent network is updated after every so many steps:
    its state goes on, and its gradient stops there.

    A recurrent network's training error is the mean over its last epoch's batches, since measuring
    would add a third to each epoch. With `confirm` it is measured all the same at the start, and
    whenever a goal seems to be met; without, the loop compiles faster.
    """

    solver: Solver
    loss: LossName = eqx.field(static=True)
    batch_size: int | None = eqx.field(static=True)
    shuffle: bool = eqx.field(static=True)
    clip: Setting
    truncate: int | None = eqx.field(static=True)
    confirm: bool = eqx.field(static=True)

    def __init__(
        self,
        solver: Any,
        loss: LossName = "mse",
        batch_size: int | None = None,
        shuffle: bool = True,
        clip: Setting = None,
        truncate: int | None = None,
        confirm: bool = True,
    ) -> None:
        check_choice("loss", loss, LOSSES)
        check_choice("shuffle", shuffle, (True, False))
        self.solver, self.loss, self.shuffle = as_solver(solver), loss, shuffle
        self.batch_size = batch_size
        if loss == "mae" and isinstance(self.solver, LevenbergMarquardt):
            raise ValueError('loss="mae" has no curvature for lm or br. Use jnn.optim.rprop().')
        if batch_size is None and not shuffle:
            raise ValueError("shuffle=False orders the batches, but there is no batch_size.")
        if batch_size is not None:
            check_count("batch_size", batch_size)
            if not isinstance(self.solver, FirstOrder):
                raise ValueError(
                    f"{type(self.solver).__name__} needs all rows at once. Leave out batch_size, "
                    "or use gd, gdm, adam or an Optax optimiser."
                )
        self.clip, self.truncate, self.confirm = clip, truncate, confirm
        if clip is not None:
            check_number("clip", clip, strict=True)
        if truncate is not None:
            check_count("truncate", truncate)
        if batch_size is None and (clip is not None or truncate is not None):
            raise ValueError("clip and truncate act on batches, but there is no batch_size.")
