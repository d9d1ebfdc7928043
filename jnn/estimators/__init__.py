"""scikit-learn estimators: thin shells over `jnn.grow` and `jnn.train`."""

from jnn.estimators.cascade import CascadeClassifier, CascadeRegressor
from jnn.estimators.mlp import MLPClassifier, MLPRegressor

__all__ = ["CascadeClassifier", "CascadeRegressor", "MLPClassifier", "MLPRegressor"]
