"""Estimators that call `jnn.grow`."""

from typing import Any

from jnn.cascade import Recipe
from jnn.estimators.base import Classifier, Estimator, Regressor
from jnn.workflow.fit import Fit
from jnn.workflow.growing import grow


class _Cascade(Estimator):
    def __init__(
        self,
        *,
        members: int | None = None,
        max_units: int | None = None,
        patience: int | None = None,
        recipe: Recipe | None = None,
        validation: Any = "auto",
        scale: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.members, self.max_units, self.patience = members, max_units, patience
        self.recipe, self.validation, self.scale = recipe, validation, scale
        self.random_state = random_state

    def _fitted(self, x: Any, y: Any, **shared: Any) -> Fit:
        settings = self.get_params(deep=False)
        del settings["random_state"]
        return grow(x, y, **settings, **shared)


class CascadeRegressor(_Cascade, Regressor):
    """A committee of cascades for values. The settings are those of `jnn.grow`."""


class CascadeClassifier(_Cascade, Classifier):
    """A committee of cascades for labels. The settings are those of `jnn.grow`."""
