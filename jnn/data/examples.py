"""The one place where a user's data is checked, split and scaled."""

import zlib
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jnn.core.data import Data
from jnn.core.registry import built_in
from jnn.core.settings import check_choice
from jnn.data.blocks import Table, View, spans
from jnn.data.columns import Columns
from jnn.data.inputs import FARTHEST, Inputs, as_jax_float, column_names, read_inputs
from jnn.data.kinds import Kind, is_table, read_table
from jnn.data.layout import Layout
from jnn.data.numbers import finite_numbers, missing
from jnn.data.padding import bucket, subsets
from jnn.data.scaling import Scale, Scaler
from jnn.data.splits import Role, Roles, Split, ranks, splitter_roles
from jnn.data.targets import Cells, Head, Labels, Task, Values, guess_task
from jnn.data.tokens import Tokens

Output = Literal["step", "sequence"]
AnyInputs = Columns | Inputs | Tokens

_ALL_TRAINING = Split(0.0)


@built_in("Encoding")
class Encoding(NamedTuple):
    """All that stands between the user's data and a network."""

    inputs: AnyInputs
    targets: Values | Labels
    output: Output | None  # None for a table.
    scale: Scale

    @property
    def task(self) -> Task:
        """Regression or classification."""
        return "classification" if isinstance(self.targets, Labels) else "regression"


class Examples(NamedTuple):
    """Checked data, not yet scaled. `y` and `weight` have an entry for each row of `labelled`."""

    x: Table | View
    layout: Layout
    names: tuple[str, ...] | None
    kinds: tuple[Kind, ...]  # Of a table that no network was fitted on yet.
    y: Cells
    weight: Float[np.ndarray, " targets"]
    labelled: Layout  # `layout`, or a table's where each sequence has one target.
    groups: Int[np.ndarray, " rows"] | None

    @staticmethod
    def read(
        x: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        mask: Any = None,
        output: Output | None = None,
        known: AnyInputs | None = None,
    ) -> "Examples":
        """Check the shapes and the cells. With `known` inputs, x must have their columns."""
        check_choice("output", output, ("step", "sequence", None))
        names, kinds = column_names(x), ()
        if known is None and mask is None and is_table(x):
            table, kinds = read_table(x, names)
            layout = Layout(len(table))
        elif isinstance(known, Columns):
            table, layout = known.view(x, mask)
        else:
            table, layout = read_inputs(x, mask) if known is None else known.read(x, mask)
        if not len(table):
            raise ValueError("x is empty: there is nothing to learn from.")
        if layout.mask is None and output is not None:
            raise ValueError(f"output={output!r} needs x as (sequences, time, inputs).")
        labelled = Layout(layout.rows) if output == "sequence" else layout
        cells = labelled.flatten("y", y)
        if cells.ndim > 2 or not cells.size:
            raise ValueError(
                f"Each target must be one value or a row of them, not {cells.shape[1:]}."
            )
        weight = _read_weights(sample_weight, labelled, len(cells))
        if output == "sequence":
            weight = weight * (layout.lengths != 0)
        if not weight.any():
            raise ValueError("sample_weight is zero everywhere: there is nothing to learn from.")
        return Examples(
            table, layout, names, kinds, cells, weight, labelled, _read_groups(groups, layout)
        )

    @property
    def output(self) -> Output | None:
        """Whether there is a target for each step or each sequence; None for a table."""
        if self.layout.mask is None:
            return None
        return "sequence" if self.labelled.mask is None else "step"

    def specimen(self, inputs: AnyInputs) -> Float[np.ndarray, "1 *time inputs"]:
        """Zeros in the shape of one encoded row or sequence."""
        time = () if self.layout.mask is None else self.layout.mask.shape[1:]
        return as_jax_float(np.zeros((1, *time, len(inputs.scaler.offset))))

    @property
    def fingerprint(self) -> int:
        """A checksum of the inputs, to recognise the same rows by."""
        checksum = 0
        for span in spans(self.x):
            checksum = zlib.crc32(np.ascontiguousarray(self.x[span]).data, checksum)
        return checksum

    @property
    def row_weight(self) -> Float[np.ndarray, " rows"]:
        """The total weight of each row or sequence."""
        if self.labelled.mask is None:
            return self.weight
        return np.bincount(np.nonzero(self.labelled.mask)[0], self.weight, self.layout.rows)

    def roles(self, split: Any, members: int | None, seed: int, task: Task) -> Roles:
        """Divide the rows by a `Split` or a scikit-learn splitter."""
        usable, one_label = self.row_weight > 0, self.labelled.mask is None
        if not isinstance(split, Split):
            return splitter_roles(
                split, usable, members, self.y if one_label else None, self.groups
            )
        if split.by == "stratified" and not one_label:
            raise ValueError('Split(by="stratified") needs one target for each sequence.')
        stratify = split.by == "stratified" or (split.by is None and task == "classification")
        held_out = not split.is_drawn or split.validation or split.test
        strata = self.strata(task) if stratify and one_label and held_out else None
        return split.roles(usable, members or 1, seed, strata, self.groups)

    def strata(self, task: Task) -> Int[np.ndarray, " rows"]:
        """Each row's class, or the tenth of the targets that it falls in."""
        if task == "regression":
            values = Values.read(self.y, self.labelled.place, log=False)[:, 0]
            return ranks(values.argsort()) * 10 // len(values)
        labels = self.y.reshape(len(self.y), -1)
        return _codes(labels if labels.shape[1] > 1 else labels[:, 0])

    def learn_encoding(
        self,
        roles: Roles,
        task: Task,
        scale: Scale,
        log_target: bool,
        head: Head | None,
        inputs: AnyInputs,
    ) -> Encoding:
        """Add the targets' encoding, learnt from the same rows, to that of the `inputs`."""
        training = (roles == Role.TRAINING.value).any(axis=0)
        place = self.labelled.place
        if task == "regression":
            rows = _each_step(training, self.labelled) & (self.weight > 0)
            targets = Values.learn(self.y, place, rows, self.weight, scale, log_target, head)
        elif log_target:
            raise ValueError("log_target is for regression, and y holds classes.")
        else:
            tokens = isinstance(inputs, Tokens) and head and inputs.labels(self.y, head.outputs)
            targets = tokens or Labels.learn(self.y, place)
            counted = self.y[self.weight > 0]
            if (counted == counted.flat[0]).all():
                raise ValueError("y has only one class among the rows with a weight above 0.")
            if head is not None and head.outputs == 2 and targets.n_outputs == 1:
                targets = targets._replace(paired=True)
        if head is not None and head.outputs != targets.n_outputs:
            raise ValueError(
                f"The network has {head.outputs} outputs, but y needs {targets.n_outputs}."
            )
        return Encoding(inputs, targets, self.output, scale)

    def learn_inputs(self, roles: Roles, task: Task, scale: Scale, log: bool) -> Columns | Inputs:
        """Learn the inputs' encoding from the rows that some member trains on, and no others."""
        training = (roles == Role.TRAINING.value).any(axis=0)
        if isinstance(self.x, View):

            def targets(among: np.ndarray) -> Table:
                if task == "regression":
                    return Values.read(self.y, self.labelled.place, log)[training][among]
                classes = self.strata(task)[training][among]
                return 1.0 * (classes[:, None] == np.unique(classes)[:100])

            table, weight = self.x.where(training), self.weight[training]
            return Columns.learn(self.names, self.kinds, table, weight, targets, scale)
        steps, weight = _each_step(training, self.layout), _each_step(self.row_weight, self.layout)
        if self.output == "step":  # A step's own weight may be 0 while its inputs still count.
            weight = weight / _each_step(self.layout.lengths, self.layout)  # pyright: ignore
        return Inputs(self.names, Scaler.learn(self.x[steps], scale, weight[steps]))

    def continued(self, encoding: Encoding) -> Encoding:
        """An earlier fit's encoding, for going on with these rows."""
        if not isinstance(targets := encoding.targets, Values):
            return encoding._replace(targets=targets._replace(sharpness=1.0))
        numbers = Values.read(self.y, self.labelled.place, targets.log)[self.weight > 0]
        return encoding._replace(targets=targets.having_seen(numbers))

    def encoded(self, encoding: Encoding) -> Data:
        """All the rows, scaled, as kernels take them."""
        if encoding.output != self.output:
            raise ValueError(
                f"The network was fitted on {_IN_WORDS[encoding.output]}, "
                f"but this is {_IN_WORDS[self.output]}."
            )
        x = encoding.inputs.encode(self.x)  # pyright: ignore[reportArgumentType]
        y = encoding.targets.encode(self.y, self.labelled.place)
        if encoding.scale is None and max(x.max(), -x.min(), np.abs(y).max()) >= 0.99 * FARTHEST:
            raise ValueError(f"Values beyond {FARTHEST:g} need scaling. Leave out scale=None.")
        weight = as_jax_float(self.weight / self.weight[self.weight > 0].mean())
        lengths = self.layout.lengths
        if lengths is None:
            return Data(x, y, weight)
        if self.output == "sequence":  # The target belongs to the last step.
            last = np.zeros(len(x), weight.dtype)
            last[lengths.cumsum()[lengths > 0] - 1] = 1
            y, weight = _each_step(y, self.layout), _each_step(weight, self.layout) * last
        longest = int(lengths.max())  # Where all are as long, the next ones will be too.
        time = longest if lengths.min() == longest else bucket(longest, 4)
        x, y, weight = (self.layout.packed(flat, time) for flat in (x, y, weight))
        return Data(x, y, weight, lengths)


_IN_WORDS = {
    None: "a table",
    "step": "sequences with a target for each step",
    "sequence": "sequences with one target each",
}


def members_data(data: Data, roles: Roles, role: Role) -> list[Data] | list[None]:
    """Each member's rows in one role, padded to a common size; None if there are none."""
    chosen = roles == role.value
    if not chosen[0].any():
        return [None] * len(roles)
    return subsets(data, [rows.nonzero()[0] for rows in chosen])


def as_split(validation: Any) -> Any:
    """The `Split` or scikit-learn splitter that the keyword `validation` stands for."""
    if validation is None:
        return _ALL_TRAINING
    if isinstance(validation, Real):
        return Split(validation)
    if isinstance(validation, Split) or hasattr(validation, "get_n_splits"):
        return validation
    raise ValueError(
        "validation must be a share such as 0.2, None, a jnn.Split or a scikit-learn splitter, "
        f"not {type(validation).__name__}. For rows of your own choice, join them to x and pass "
        "jnn.Split(validation=their_indices)."
    )


def choose_task(task: Task | None, examples: Examples) -> Task:
    """The task as given, or as the targets suggest."""
    check_choice("task", task, ("regression", "classification", None))
    return task or guess_task(examples.y)


def _each_step(values: np.ndarray, layout: Layout) -> np.ndarray:
    return values if layout.lengths is None else np.repeat(values, layout.lengths, axis=0)


def _read_weights(weights: Any, layout: Layout, count: int) -> Float[np.ndarray, " count"]:
    if weights is None:
        return np.ones(count)
    if np.isscalar(weights) or not hasattr(weights, "__len__"):
        raise ValueError(f"sample_weight needs a weight for each row, not {weights!r}.")
    if layout.mask is not None and np.ndim(next(iter(weights), 0)) == 0:
        flat = _each_step(Layout(layout.rows).flatten("sample_weight", weights), layout)
    else:
        flat = layout.flatten("sample_weight", weights)
    if flat.ndim != 1:
        raise ValueError(f"sample_weight needs one weight a row, not {flat.shape[1:]} of them.")
    flat = finite_numbers("sample_weight", flat[:, None], layout.place)[:, 0]
    if (flat < 0).any():
        raise ValueError(f"sample_weight is negative in {layout.place(int(flat.argmin()))}.")
    return flat / flat.max() if flat.any() else flat


def _read_groups(groups: Any, layout: Layout) -> Int[np.ndarray, " rows"] | None:
    if groups is None:
        return None
    cells = Layout(layout.rows).flatten("groups", groups)
    if cells.ndim != 1:
        raise ValueError(f"groups needs one group a row, but has shape {cells.shape}.")
    absent: Bool[np.ndarray, " rows"] = missing(cells)
    if absent.any():
        raise ValueError(f"groups has a missing value in row {absent.argmax()}.")
    return _codes(cells)


def _codes(cells: Cells) -> Int[np.ndarray, " rows"]:
    """Each row's place among the different rows, in order."""
    cells = cells.astype(str) if cells.dtype == object else cells
    if cells.ndim > 1:
        return np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    return np.unique(cells).searchsorted(cells)
