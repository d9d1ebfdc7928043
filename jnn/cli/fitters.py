"""The way of fitting that `jnn fit`'s options ask for."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import jnn
from jnn.cli.options import given, refuse
from jnn.workflow.sized_mlp import train_mlp

HIDDEN = 10

Fitter = Callable[..., "jnn.Fit"]

_OPTIONS = {
    "cascade": {"members", "recipe", "sequence", "max_units"},
    "mlp": {"hidden", "solver", "epochs"},
    "sweep": {"members", "hidden", "solver", "epochs", "restarts"},
}


def choose_fitter(arguments: Namespace) -> Fitter:
    """A function of x, y and the keywords that all ways of fitting share."""
    foreign = set().union(*_OPTIONS.values()) - _OPTIONS[arguments.model]
    refuse(arguments, f"--model {arguments.model}", *sorted(foreign))
    settings = given(arguments, "members", "max_units", "epochs", "restarts")
    if arguments.model == "cascade":
        return partial(jnn.grow, recipe=_recipe(arguments), **settings)
    if arguments.solver is not None:
        settings["solver"] = getattr(jnn.optim, arguments.solver)()
    sizes = list(chain(*arguments.hidden or ()))
    if arguments.model == "sweep":
        return partial(jnn.sweep, **settings, **({"hidden": sizes} if sizes else {}))
    if len(sizes) > len(arguments.hidden or ()):
        raise ValueError("A range of sizes in --hidden is for --model sweep.")
    return partial(train_mlp, sizes or [HIDDEN], **settings)


def _recipe(arguments: Namespace) -> Any:
    names = arguments.recipe or []
    if ("recurrent" in names) != (arguments.sequence is not None):
        raise ValueError(
            "--recipe recurrent and --sequence COLUMN go together: the column says which sequence "
            "each row is a step of. For one long series, use jnn forecast."
        )
    recipe = jnn.cascade.classic() if "classic" in names else None
    for name in ("genetic", "recurrent", "pruned"):
        if name in names:
            recipe = getattr(jnn.cascade, name)(recipe)
    return recipe
