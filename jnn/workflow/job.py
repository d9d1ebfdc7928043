"""The keywords that every way of fitting shares, turned into what kernels take."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, UInt32

from jnn.core.data import Data
from jnn.core.keys import generator
from jnn.core.programs import make_room
from jnn.core.settings import check_choice, check_count, check_number
from jnn.core.status import Status
from jnn.core.stopping import Goal
from jnn.data.examples import Encoding, Examples, Output, as_split, choose_task, members_data
from jnn.data.inputs import as_jax_float
from jnn.data.splits import Role, Roles, Split
from jnn.data.targets import Head, Task, Values
from jnn.data.tokens import Tokens
from jnn.nets.committee import Committee
from jnn.runtime.checkpoint import Checkpoint
from jnn.storage.file import PathLike
from jnn.workflow.fit import Fit
from jnn.workflow.predicting import table_outputs
from jnn.workflow.uncertainty import HeldOut, Misses, calibrated

AUTO: Any = "auto"
FAHLMAN_MARGIN = 0.4
EXACT = 1e-8  # A share of the targets' variance below which a regression counts as exact.


class UnusedGroupsError(ValueError):
    """Groups were given to a fit that holds no rows out."""


@dataclasses.dataclass(frozen=True)
class Job:
    """Checked, split and scaled data, with a seed for each member."""

    encoding: Encoding
    data: Data
    roles: Roles
    seeds: UInt32[np.ndarray, "members 2"]
    goal: Goal
    split: Split | None
    split_seed: int
    fingerprint: int
    error_scale: Float[np.ndarray, " outputs"]  # From each output's error to the user's units.
    validates: bool
    checkpoint: Checkpoint  # It knows the data and the shared keywords.
    show_progress: bool | None

    # These copy the rows, so they wait until the job is known to fit.
    @functools.cached_property
    def training(self) -> list[Data]:
        """Each member's training rows."""
        return members_data(self.data, self.roles, Role.TRAINING)  # pyright: ignore

    @functools.cached_property
    def validation(self) -> list[Data] | list[None]:
        """Each member's validation rows."""
        return members_data(self.data, self.roles, Role.VALIDATION)

    @functools.cached_property
    def sets(self) -> tuple[Data, Data | None, Data | None]:
        """A lone network's training, validation and test rows."""
        test = members_data(self.data, self.roles, Role.TEST)
        return self.training[0], self.validation[0], test[0]

    def check_patience(self, patience: int | None) -> None:
        """Refuse a patience that would have nothing to watch."""
        if patience is not None:
            check_count("patience", patience)
            if not self.validates:
                raise ValueError("patience watches the validation error, but no rows are held out.")

    def held_out(self, model: Any) -> HeldOut:
        """The outputs of `model` on a table's one set of validation rows."""
        x, y, weight = map(np.asarray, self.validation[0][:3])  # pyright: ignore
        return HeldOut(table_outputs(model, x), y, weight)

    def result(
        self,
        model: Any,
        status: Status,
        records: dict[str, np.ndarray],
        validation_error: float | None,
        method: Any,
        paused: Any = None,
        held_out: HeldOut | None = None,
    ) -> Fit:
        """Wrap up a fitted model, with a warning if fitting went wrong."""
        if status == Status.DIVERGED:
            warnings.warn(f"jnn: {status.message}.", RuntimeWarning, stacklevel=4)
        encoding, misses = self.encoding, None
        if self.validates and encoding.output is None:
            held_out = held_out or self.held_out(model)
            if isinstance(encoding.targets, Values):
                misses = Misses.of(held_out)
            elif isinstance(model, Committee):  # A lone network stops at its best log loss.
                encoding = encoding._replace(targets=calibrated(encoding.targets, held_out))
        return Fit(
            network=model,
            status=status,
            encoding=encoding,
            records=records,
            validation_error=validation_error,
            roles=self.roles,
            method=method,
            split=self.split,
            split_seed=self.split_seed,
            fingerprint=self.fingerprint,
            paused=paused,
            misses=misses,
        )


def prepare(
    x: Any,
    y: Any,
    *,
    key: Any,
    members: int | None,
    default_members: int,
    default_split: Split,
    task: Task | None,
    validation: Any,
    goal: float | None,
    sample_weight: Any,
    groups: Any,
    mask: Any,
    output: Output | None,
    scale: Any,
    log_target: bool | None,
    start: Fit | None,
    progress: bool | None,
    checkpoint: PathLike | None = None,
    head: Callable[[np.ndarray], Head] | None = None,
    absolute_errors: bool = False,
    tokens: Tokens | None = None,
) -> Job:
    """Check everything, before anything compiles. What is not given is taken from `start`.

    `head` describes a given network's outputs, for inputs shaped like its argument.
    """
    make_room()
    check_choice("scale", scale, (AUTO, "standard", "range", True, False, None))
    check_choice("log_target", log_target, (True, False, None))
    check_choice("progress", progress, (True, False, None))
    scale = {True: AUTO, False: None}.get(scale, scale)
    if members is not None:
        check_count("members", members, 1, 1000)
    random = generator(key)
    split_seed = int(random.integers(2**63))
    encoding = None
    if start is not None:
        _check_start(start, members, task, scale, log_target)
        encoding, members, split_seed = start.encoding, len(start.members), start.split_seed
        task, output = encoding.task, output or encoding.output
        default_split = start.split or default_split

    examples = Examples.read(
        x, y, sample_weight, groups, mask, output, encoding.inputs if encoding else tokens
    )
    task = choose_task(task, examples)
    split = (
        default_split
        if isinstance(validation, str) and validation == AUTO
        else as_split(validation)
    )
    if isinstance(split, Split):
        members = members or default_members
    roles = examples.roles(split, members, split_seed, task)
    if groups is not None and not (roles > Role.TRAINING).any():
        raise UnusedGroupsError(
            "groups decides which rows are held out, but none are. Leave it out."
        )
    inputs = encoding.inputs if encoding else tokens
    inputs = inputs or examples.learn_inputs(roles, task, scale, bool(log_target))
    outputs = head(examples.specimen(inputs)) if head else None
    if encoding is None:
        encoding = examples.learn_encoding(roles, task, scale, bool(log_target), outputs, inputs)
    data = examples.encoded(encoding)
    if start is not None:
        encoding = examples.continued(encoding)
    if start is not None and outputs is not None and task == "regression":
        outputs.check(np.asarray(data.y)[roles[0] == Role.TRAINING])
    error_scale = encoding.targets.error_scale ** (0.5 if absolute_errors else 1)
    validates = bool((roles[0] == Role.VALIDATION).any())
    seeds = random.integers(2**32, size=(len(roles), 2), dtype=np.uint32)
    fingerprint = examples.fingerprint
    run = Checkpoint(checkpoint).of(
        x=(fingerprint, examples.x.shape),
        mask=examples.layout.mask,
        y=examples.y,
        sample_weight=examples.weight,
        groups=examples.groups,
        start=start and start.network,
        key=seeds[0],
        members=len(roles),
        task=task,
        validation=roles,
        output=encoding.output,
        scale=encoding.scale,
        log_target=getattr(encoding.targets, "log", False),
        goal=goal,
        jax_enable_x64=jax.enable_x64.value,  # pyright: ignore[reportFunctionMemberAccess]
    )
    return Job(
        encoding=encoding,
        data=data,
        roles=roles,
        seeds=seeds,
        goal=_goal(goal, error_scale, encoding, data, validates),
        split=split if isinstance(split, Split) and split.is_drawn else None,
        split_seed=split_seed,
        fingerprint=fingerprint,
        error_scale=error_scale,
        validates=validates,
        checkpoint=run,
        show_progress=progress,
    )


def _check_start(
    start: Fit, members: int | None, task: Task | None, scale: Any, log_target: bool | None
) -> None:
    if not isinstance(start, Fit):
        raise ValueError(f"start must be a Fit, not a {type(start).__name__}.")
    encoding = start.encoding
    for name, given, unset, fixed in (
        ("members", members, None, len(start.members)),
        ("task", task, None, encoding.task),
        ("scale", scale, AUTO, encoding.scale),
        ("log_target", log_target, None, getattr(encoding.targets, "log", False)),
    ):
        if given not in (unset, fixed):
            raise ValueError(
                f"start was fitted with {name}={fixed!r}, which cannot become {given!r}."
            )


def _goal(
    goal: float | None, scale: np.ndarray, encoding: Encoding, data: Data, validates: bool
) -> Goal:
    if goal is not None:
        check_number("goal", goal)
        # Relative to the largest, so that huge and tiny units both survive float32.
        return Goal(float(goal / scale.max()), -1.0, as_jax_float(scale / scale.max()))
    ones = as_jax_float(np.ones_like(scale))
    if not isinstance(encoding.targets, Values):
        return Goal(-1.0, -1.0 if validates else FAHLMAN_MARGIN, ones)
    variance = 1.0 if encoding.scale else float(np.var(data.y))
    return Goal(EXACT * variance, -1.0, ones)
