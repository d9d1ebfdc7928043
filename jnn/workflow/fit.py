"""A fitted network that works in the user's units."""

import dataclasses
import weakref
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import Bool, Float, PyTree, Shaped

from jnn.core.registry import Saveable, built_in
from jnn.core.status import Status
from jnn.data.blocks import View, by_blocks
from jnn.data.columns import Columns
from jnn.data.examples import Encoding
from jnn.data.layout import Layout
from jnn.data.splits import Roles, Split
from jnn.data.targets import Labels
from jnn.data.tokens import TokenLabels
from jnn.nets.cascade import Cascade
from jnn.nets.committee import Committee
from jnn.nets.foreign import Foreign
from jnn.nets.wiring import connections, used_inputs
from jnn.workflow.predicting import Flat, Predictor, likeliest, sequence_outputs
from jnn.workflow.summary import summary_html
from jnn.workflow.uncertainty import Misses

if TYPE_CHECKING:
    import pandas as pd

# Kept apart from the fits, so that those still copy and pickle as plain data.
_PREDICTORS: "weakref.WeakKeyDictionary[Fit, Predictor]" = weakref.WeakKeyDictionary()


@built_in("Fit")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fit(Saveable):
    """What `jnn.grow` and `jnn.train` return.

    Attributes:
        network: `model`, wrapped if it is a module of your own.
        status: Why fitting ended.
        encoding: The scaling, column names and classes.
        records: The columns of `history`.
        validation_error: The error on held-out rows, if there were any.
        roles: For each member and row: 1 training, 2 validation, 3 test, 0 unused.
        method: The recipe, or the training plan. With `split`, `split_seed` and the solver's state
            in `paused`, it is what `start=` goes on with.
        fingerprint: A checksum of x, by which `jnn.evaluate` recognises the rows.
        misses: The sizes of a regression's held-out errors, for intervals.
        table: For a model from the command line, how its table was read: a `Schema` as JSON.
    """

    network: Any
    status: Status
    encoding: Encoding
    records: dict[str, np.ndarray]
    validation_error: float | None
    roles: Roles
    method: Any
    split: Split | None
    split_seed: int
    fingerprint: int
    paused: Any
    misses: Misses | None
    table: str | None = dataclasses.field(default=None, kw_only=True)

    @property
    def model(self) -> Any:
        """The network or committee. It takes and gives scaled values."""
        return self.network.module if isinstance(self.network, Foreign) else self.network

    @property
    def members(self) -> list[Any]:
        """The committee's networks, or the one network."""
        several = isinstance(self.model, Committee)
        return [self.model[i] for i in range(len(self.model))] if several else [self.model]

    @property
    def n_units(self) -> int:
        """Hidden units, summed over the members."""
        return int(self.network.n_units)

    @property
    def n_weights(self) -> int:
        """Live connections, biases included, summed over the members."""
        return int(self.network.n_weights)

    @property
    def history(self) -> "pd.DataFrame":
        """A row for each size that each cascade reached, or for each epoch of training."""
        import pandas as pd  # Slow to import.

        return pd.DataFrame(self.records)

    @property
    def column_names(self) -> list[Any]:
        """The names of x's columns, or their numbers if they had none."""
        inputs = self.encoding.inputs
        if isinstance(inputs, Columns):
            return inputs.labels
        return list(inputs.names or range(len(inputs.scaler.offset)))

    @property
    def input_names(self) -> list[Any]:
        """The names of the network's inputs. A category, a gap or a time adds some."""
        inputs = self.encoding.inputs
        return inputs.input_names if isinstance(inputs, Columns) else self.column_names

    @property
    def connections(self) -> "pd.DataFrame":
        """A cascade's possible connections: member, source, target, weight, and whether removed."""
        import pandas as pd

        rows = [
            (member, *connection)
            for member, network in enumerate(self._cascades())
            for connection in connections(network, self.input_names)
        ]
        table = pd.DataFrame(rows, columns=["member", "source", "target", "weight"])
        return table.assign(removed=table["weight"] == 0)

    @property
    def unused_inputs(self) -> list[Any]:
        """The inputs that no member's outputs depend on."""
        used = np.any([used_inputs(network) for network in self._cascades()], axis=0)
        return [name for name, needed in zip(self.input_names, used, strict=True) if not needed]

    @property
    def classes(self) -> Shaped[np.ndarray, " classes"]:
        """The labels, in the order of `predict_proba`'s columns."""
        return self._labels().classes

    def predict(self, x: Any, *, mask: Any = None) -> Any:
        """Values in the user's units, or labels, shaped as y was.

        Masked steps get the training mean, or the first class.
        """
        outputs, layout, _ = self._deciding().outputs(x, mask)
        return self._restored(self.encoding.targets.decode, outputs, layout)

    def predict_proba(self, x: Any, *, mask: Any = None) -> Any:
        """The probability of each class, or of each column of y being on."""
        labels = self._labels()
        outputs, layout, _ = self.outputs(x, mask)
        return self._restored(labels.probabilities, outputs, layout)

    def predict_interval(self, x: Any, level: float = 0.9) -> tuple[Any, Any]:
        """Lower and upper bounds that hold the truth for about `level` of rows like those fitted.

        The width comes from the held-out errors. It is the same for every row, or with
        `log_target` in proportion to the prediction.
        """
        if self.misses is None:
            raise ValueError("Intervals need a regression on a table, fitted with validation rows.")
        reach, outputs = self.misses.half_widths(level), self.outputs(x)[0]
        decode = self.encoding.targets.decode
        return decode(outputs - reach), decode(outputs + reach)

    def outside(self, x: Any, *, by_column: bool = False) -> Bool[np.ndarray, "rows *columns"]:
        """Which rows, or cells, are unlike the training rows, so that predictions are guesses.

        A cell is outside if it is beyond its column's range, of a rare or new category, or missing
        from a column that had no gaps.
        """
        if not isinstance(columns := self.encoding.inputs, Columns):
            raise ValueError("outside is for fits on tables.")
        cells = by_blocks(columns.outside, columns.view(x)[0])
        return cells if by_column else np.count_nonzero(cells, axis=1) > 0

    def stream(
        self, x: Any, state: PyTree = None, *, mask: Any = None, proba: bool = False
    ) -> tuple[Any, PyTree]:
        """Predict the next steps of sequences; return that, and the state to pass next time."""
        if self.encoding.output is None or isinstance(self.network, Foreign):
            raise ValueError("stream is for jnn's own networks on sequences. Use predict.")
        convert = self._labels().probabilities if proba else self.encoding.targets.decode
        outputs, layout, state = (self if proba else self._deciding()).outputs(x, mask, state)
        return self._restored(convert, outputs, layout), state

    def alone(self, member: int) -> "Fit":
        """A fit that predicts with one member of the committee."""
        return dataclasses.replace(self, network=self.members[member])

    def __repr__(self) -> str:
        count = len(self.members)
        size = f"{self.n_units} hidden unit{'s' * (self.n_units != 1)}, {self.n_weights} weights"
        error = self.validation_error
        return (
            f"<Fit: {self.encoding.task}, {f'{count} members, ' if count > 1 else ''}{size}"
            f"{'' if error is None else f', validation error {error:.4g}'}; {self.status.message}>"
        )

    def _repr_html_(self) -> str:
        return summary_html(self)

    def _cascades(self) -> list[Cascade]:
        if not isinstance(self.members[0], Cascade):
            raise ValueError("Only a fit from jnn.grow has a cascade's connections.")
        return self.members

    def _deciding(self) -> "Fit":
        """For tokens, a fit that picks the likeliest at once, and keeps no probabilities."""
        if not isinstance(self.encoding.targets, TokenLabels):
            return self
        return dataclasses.replace(self, network=self.network.replace(output_activation=likeliest))

    def _predictor(self) -> Predictor:
        if self not in _PREDICTORS:
            _PREDICTORS[self] = Predictor(self.network)
        return _PREDICTORS[self]

    def _labels(self) -> Labels:
        if not isinstance(self.encoding.targets, Labels):
            raise ValueError('This is a regression. Classes need task="classification".')
        return self.encoding.targets

    def outputs(
        self, x: Any, mask: Any = None, state: PyTree = None
    ) -> tuple[Flat, Layout, PyTree]:
        """The network's scaled outputs as a flat table, their layout, and any recurrent state."""
        inputs = self.encoding.inputs
        read = inputs.view if isinstance(inputs, Columns) else inputs.read
        return self.outputs_of(*read(x, mask), state)

    def outputs_of(
        self, table: Flat | View, layout: Layout, state: PyTree = None
    ) -> tuple[Flat, Layout, PyTree]:
        """`outputs`, for inputs that the encoding has already read."""
        if (layout.mask is None) != (self.encoding.output is None):
            shape = "(sequences, time, inputs)" if layout.mask is None else "(rows, inputs)"
            raise ValueError(f"The network was fitted on x of shape {shape}, and needs that here.")
        encode, targets = self.encoding.inputs.encode, self.encoding.targets
        if layout.lengths is None:
            outputs = self._predictor()(table, encode)
            outputs = targets.sharpened(outputs) if isinstance(targets, Labels) else outputs
            return outputs, layout, None
        for leaf in jax.tree.leaves(state):
            if len(leaf) != layout.rows:
                raise ValueError(f"state is of {len(leaf)} sequences, but x has {layout.rows}.")
        outputs, state = sequence_outputs(self.network, encode(table[:]), layout, state)
        if self.encoding.output == "sequence":
            ends = np.where(layout.lengths > 0, layout.lengths.cumsum(), 0)
            return np.concatenate([_blank(outputs), outputs])[ends], Layout(layout.rows), state
        return outputs, layout, state

    def _restored(self, convert: Any, outputs: Flat, layout: Layout) -> Any:
        if layout.mask is None:
            return convert(outputs)
        return layout.restore(convert(outputs), convert(_blank(outputs))[0])


def _blank(outputs: Flat) -> Float[np.ndarray, "1 outputs"]:
    return np.zeros((1, outputs.shape[1]), np.float32)
