"""Estimators that call `jnn.train`."""

from typing import Any

import numpy as np

from jnn.data.layout import Layout
from jnn.data.targets import Labels
from jnn.estimators.base import Classifier, Estimator, Regressor
from jnn.nets.mlp import MLP
from jnn.training.surface import LossName
from jnn.workflow.fit import Fit
from jnn.workflow.training import train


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
        hidden, activation = settings.pop("hidden_layer_sizes"), settings.pop("activation")
        del settings["random_state"]
        sizes = (x.shape[1], *np.atleast_1d(hidden).tolist(), self._outputs(y))
        return train(MLP(sizes, activation, key=shared["key"]), x, y, **settings, **shared)

    def _outputs(self, y: Any) -> int:
        if self.task == "regression":
            return int(np.prod(np.asarray(y).shape[1:]))
        return Labels.learn(y, Layout(len(y)).place).n_outputs


class MLPRegressor(_MLP, Regressor):
    """A multilayer perceptron for values. The other settings are those of `jnn.train`."""


class MLPClassifier(_MLP, Classifier):
    """A multilayer perceptron for labels. The other settings are those of `jnn.train`."""
