"""Estimators that call `jnn.train`."""

from typing import Any

import numpy as np

from jnn.estimators.base import Classifier, Estimator, Regressor
from jnn.training.surface import LossName
from jnn.workflow.fit import Fit
from jnn.workflow.sized_mlp import train_mlp


class _MLP(Estimator):
    def __init__(
        self,
        hidden_layer_sizes: Any = (10,),
        activation: Any = "tanh",
        *,
        solver: Any = None,
        loss: LossName | None = None,
        batch_size: int | None = None,
        epochs: int = 1000,
        patience: int | None = None,
        validation: Any = "auto",
        scale: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.hidden_layer_sizes, self.activation = hidden_layer_sizes, activation
        self.solver, self.loss, self.batch_size = solver, loss, batch_size
        self.epochs, self.patience, self.validation = epochs, patience, validation
        self.scale, self.random_state = scale, random_state

    def _fitted(self, x: Any, y: Any, **shared: Any) -> Fit:
        settings = self.get_params(deep=False)
        hidden = settings.pop("hidden_layer_sizes")
        del settings["random_state"]
        return train_mlp(np.atleast_1d(hidden).tolist(), x, y, **settings, **shared)


class MLPRegressor(_MLP, Regressor):
    """A multilayer perceptron for values. The other settings are those of `jnn.train`."""


class MLPClassifier(_MLP, Classifier):
    """A multilayer perceptron for labels. The other settings are those of `jnn.train`."""
