"""Training an MLP of which only the hidden layers are given."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jnn.data.layout import Layout
from jnn.data.targets import Labels, Task, guess_task
from jnn.nets.mlp import MLP
from jnn.workflow.fit import Fit
from jnn.workflow.training import train


def train_mlp(
    hidden: Sequence[int],
    x: Any,
    y: Any,
    *,
    key: Any,
    activation: Any = "tanh",
    task: Task | None = None,
    **keywords: Any,
) -> Fit:
    """`jnn.train`, on a network with an input for each column of `x` and the outputs `y` needs."""
    cells = np.asarray(y)
    if (task or guess_task(cells)) == "regression":
        outputs = int(np.prod(cells.shape[1:]))
    else:
        outputs = Labels.learn(cells, Layout(len(cells)).place).n_outputs
    network = MLP((x.shape[1], *hidden, outputs), activation, key=key)
    return train(network, x, y, key=key, task=task, **keywords)
