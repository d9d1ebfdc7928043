"""Neural networks that size themselves: cascade-correlation in JAX.

Names are loaded on first use, so importing jnn costs nothing and starts nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jnn import cascade as cascade
    from jnn import classic as classic
    from jnn import datasets as datasets
    from jnn import export as export
    from jnn import optim as optim
    from jnn import plot as plot
    from jnn import tables as tables
    from jnn import training as training
    from jnn.core.data import Data as Data
    from jnn.core.registry import register as register
    from jnn.core.status import Status as Status
    from jnn.core.stopping import Goal as Goal
    from jnn.data.splits import Split as Split
    from jnn.nets.cascade import Cascade as Cascade
    from jnn.nets.cells import Cell as Cell
    from jnn.nets.committee import Committee as Committee
    from jnn.nets.dense import Dense as Dense
    from jnn.nets.mlp import MLP as MLP
    from jnn.nets.pytorch import from_torch as from_torch
    from jnn.nets.rnn import RNN as RNN
    from jnn.studies.cross_validation import cross_validate as cross_validate
    from jnn.studies.cross_validation import learning_curve as learning_curve
    from jnn.studies.evaluation import evaluate as evaluate
    from jnn.studies.experiments import experiment as experiment
    from jnn.studies.lags import gradient_by_lag as gradient_by_lag
    from jnn.studies.sensitivity import sensitivity as sensitivity
    from jnn.workflow.files import load as load
    from jnn.workflow.files import save as save
    from jnn.workflow.fit import Fit as Fit
    from jnn.workflow.forecaster import Forecaster as Forecaster
    from jnn.workflow.forecasting import forecast as forecast
    from jnn.workflow.growing import grow as grow
    from jnn.workflow.language_model import LanguageModel as LanguageModel
    from jnn.workflow.learning_text import learn_text as learn_text
    from jnn.workflow.sweeping import Sweep as Sweep
    from jnn.workflow.sweeping import sweep as sweep
    from jnn.workflow.training import train as train

_SUBPACKAGES = ("cascade", "classic", "datasets", "export", "optim", "plot", "tables", "training")
_HOMES = {
    "Cascade": "nets.cascade",
    "Cell": "nets.cells",
    "Committee": "nets.committee",
    "Data": "core.data",
    "Dense": "nets.dense",
    "Fit": "workflow.fit",
    "Forecaster": "workflow.forecaster",
    "Goal": "core.stopping",
    "LanguageModel": "workflow.language_model",
    "MLP": "nets.mlp",
    "RNN": "nets.rnn",
    "Split": "data.splits",
    "Status": "core.status",
    "Sweep": "workflow.sweeping",
    "cross_validate": "studies.cross_validation",
    "evaluate": "studies.evaluation",
    "experiment": "studies.experiments",
    "forecast": "workflow.forecasting",
    "from_torch": "nets.pytorch",
    "gradient_by_lag": "studies.lags",
    "grow": "workflow.growing",
    "learn_text": "workflow.learning_text",
    "learning_curve": "studies.cross_validation",
    "load": "workflow.files",
    "register": "core.registry",
    "save": "workflow.files",
    "sensitivity": "studies.sensitivity",
    "sweep": "workflow.sweeping",
    "train": "workflow.training",
}

__all__ = [*_SUBPACKAGES, *_HOMES]  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"jnn.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'jnn' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"jnn.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
