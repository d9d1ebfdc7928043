"""The kernel's histories as the columns of `Fit.history`."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jnn.cascade.state import History
from jnn.core.activations import name_of
from jnn.nets.cascade import Cascade
from jnn.workflow.fit import Fit

Records = dict[str, np.ndarray]


def growth_records(
    networks: Sequence[Cascade],
    histories: Sequence[History],
    first_sizes: Sequence[int],
    kept_sizes: Sequence[int] | np.ndarray,
    error_scale: Float[np.ndarray, " outputs"],
    start: Fit | None,
) -> Records:
    """A row for each member at each size, with errors in the user's units."""
    parts = []
    for member, (network, history) in enumerate(zip(networks, histories, strict=True)):
        sizes = np.arange(first_sizes[member], int(network.n_units) + 1)
        # The units of a team share the entries of the size that they made together.
        ends = np.append(
            np.flatnonzero(np.isfinite(np.asarray(history.training_error)[:, 0])), sizes[-1]
        )
        entries = ends[np.searchsorted(ends, sizes)]
        names = np.array(["", *map(name_of, network.activations)])
        part = {
            "member": np.full(len(sizes), member),
            "units": sizes,
            "training_error": history.training_error[entries] @ error_scale,
            "validation_error": history.validation_error[entries] @ error_scale,
            "unpruned_criterion": history.unpruned_criterion[entries],
            "criterion": history.criterion[entries],
            "score": history.score[entries],
            "activation": names[np.append([0], network.kinds + 1)[sizes]],
            "layer": np.append([0], network.layers)[sizes],
            "candidate_epochs": history.candidate_epochs[entries],
            "output_epochs": history.output_epochs[entries],
            "kept": sizes <= kept_sizes[member],
        }
        if start is not None:
            earlier = (start.records["member"] == member) & start.records["kept"]
            parts.append({name: column[earlier] for name, column in start.records.items()})
            # The first row only refitted the outputs of a unit that is already on record.
            for name in ("training_error", "validation_error"):
                parts[-1][name][-1] = part[name][0]
            part = {name: column[1:] for name, column in part.items()}
        parts.append(part)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[-1]}
