"""A fit at a glance, as a notebook shows it."""

import html
from typing import TYPE_CHECKING

import numpy as np

from jnn.core.words import listed
from jnn.data.splits import Role
from jnn.data.targets import Values
from jnn.nets.committee import Committee

if TYPE_CHECKING:
    from jnn.workflow.fit import Fit

_LOSSES = {
    "mse": "mean squared error",
    "sse": "summed squared error",
    "mae": "mean absolute error",
    "cross_entropy": "log loss",
}


def error_name(fit: "Fit", *, overall: bool = False) -> str:
    """What the errors in a fit's history measure; or with `overall`, its `validation_error`."""
    targets = fit.encoding.targets
    loss = "mse" if isinstance(targets, Values) else "cross_entropy"
    # A committee is judged by the task's usual loss, whatever its members were fitted by.
    if not (overall and isinstance(fit.model, Committee)):
        squared = getattr(getattr(fit.method, "outputs", None), "flat_spot", None) is not None
        loss = getattr(fit.method, "loss", "mse" if squared else loss)
    return _LOSSES[loss] + (" of ln y" if isinstance(targets, Values) and targets.log else "")


def summary_html(fit: "Fit") -> str:
    """A table of what was fitted, on what, and how well."""
    rows = "".join(
        f'<tr><th style="text-align:left">{name}</th>'
        f'<td style="text-align:left">{html.escape(text)}</td></tr>'
        for name, text in _facts(fit).items()
    )
    # The classes keep MathJax from reading a name between dollar signs as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'


def _facts(fit: "Fit") -> dict[str, str]:
    members, targets, error = fit.members, fit.encoding.targets, fit.validation_error
    kind = type(members[0]).__name__
    counts = {role: np.count_nonzero((fit.roles == role).any(axis=0)) for role in list(Role)[1:]}
    rows = ", ".join(f"{count:,} {role.name.lower()}" for role, count in counts.items() if count)
    if len(fit.roles) > 1 and counts[Role.VALIDATION]:
        rows += " (each member holds out its own part)"
    facts = {
        "Task": fit.encoding.task,
        "Network": kind if len(members) == 1 else f"a committee of {len(members)}, each a {kind}",
        "Size": f"{fit.n_units:,} hidden units, {fit.n_weights:,} weights",
        "Inputs": listed(fit.column_names),
        **({} if isinstance(targets, Values) else {"Classes": listed(fit.classes)}),
        "Rows" if fit.encoding.output is None else "Sequences": rows,
        "Validation": "no rows were held out",
        "Stopped": fit.status.message,
    }
    if error is not None:
        name = error_name(fit, overall=True)
        has_root = isinstance(targets, Values) and name.startswith(_LOSSES["mse"])
        facts["Validation"] = f"{name} {error:.4g}" + f" (RMSE {error**0.5:.4g})" * has_root
    return facts
