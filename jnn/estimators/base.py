"""scikit-learn's conventions, around a `Fit`."""

from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from jnn.core.status import Status
from jnn.data.targets import Task
from jnn.workflow.fit import Fit

_ANY_CELLS: dict[str, Any] = {"dtype": None, "ensure_all_finite": False}


class Estimator(BaseEstimator, ABC):
    """After `fit`, the attribute `fit_` is the `jnn.Fit`."""

    task: ClassVar[Task]
    random_state: Any

    @abstractmethod
    def _fitted(self, x: Any, y: Any, **shared: Any) -> Fit: ...

    def _targets(self, y: Any) -> Any:
        return y

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to an array or a frame, which may hold categories, times and missing values."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        x = X if hasattr(X, "columns") else check_array(X, ensure_min_samples=2, **_ANY_CELLS)
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        shared = {"key": seed, "task": self.task, "sample_weight": weights, "groups": groups}
        fit = self._fitted(x, self._targets(y), **shared)
        if fit.status == Status.INTERRUPTED:  # Or a grid search would go on to its next fit.
            raise KeyboardInterrupt
        validate_data(self, X, skip_check_array=True)
        self.fit_ = fit
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Values or labels. A frame's columns are matched by name."""
        x = self._checked(X)
        return self.fit_.predict(x)

    def outside(self, X: Any) -> np.ndarray:
        """Which rows lie outside the training range."""
        x = self._checked(X)
        return self.fit_.outside(x)

    def _checked(self, x: Any) -> Any:
        """jnn checks the cells itself, so scikit-learn's slower checks see only odd shapes."""
        if not hasattr(self, "fit_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        plain = type(x) is np.ndarray and x.shape[1:] == (self.n_features_in_,)  # pyright: ignore
        if plain or hasattr(x, "columns"):
            return x
        return validate_data(self, x, reset=False, **_ANY_CELLS)  # pyright: ignore

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class Regressor(RegressorMixin, Estimator):
    """An estimator of one or several values."""

    task = "regression"

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds that hold the truth for about `level` of new rows."""
        x = self._checked(X)
        return self.fit_.predict_interval(x, level)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class Classifier(ClassifierMixin, Estimator):
    """An estimator of one label for each row."""

    task = "classification"

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of `predict_proba`'s columns."""
        return self.fit_.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class."""
        x = self._checked(X)
        return self.fit_.predict_proba(x)

    def _targets(self, y: Any) -> np.ndarray:
        y = column_or_1d(y, warn=True)
        if y.dtype.kind == "f" and np.isfinite(y).all():
            check_classification_targets(y)
        return y
