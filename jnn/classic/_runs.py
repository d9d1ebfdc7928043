"""Presenting a data set to a rule, one row at a time."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, PyTree

from jnn.core.settings import Setting, check_count


class Run(NamedTuple):
    """The last state and, if asked for, every state: entry k follows k presentations."""

    state: Any
    trajectory: Any = None


def traced(*values: Any) -> bool:
    """Whether any value is abstract, under `jit` or `vmap`, and so cannot be checked."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))  # pyright: ignore


def jitted[Kernel: Callable[..., Any]](run: Kernel) -> Kernel:
    """`jit` a run. Its length is a static argument only where it shapes a trajectory."""
    plain = jax.jit(run, static_argnames="trajectory")
    lengths = [name for name in ("epochs", "max_steps") if name in run.__annotations__]
    recording = jax.jit(run, static_argnames=["trajectory", *lengths])

    @functools.wraps(run)
    def call(*args: Any, **kwargs: Any) -> Any:
        for name in set(lengths) & set(kwargs):
            check_count(name, kwargs[name])
        args, kwargs = jax.tree.map(_as_array, (args, kwargs), is_leaf=_is_list)
        return (recording if kwargs.get("trajectory") else plain)(*args, **kwargs)

    return cast(Kernel, call)


def _is_list(value: Any) -> bool:
    return isinstance(value, list)


def _as_array(value: Any) -> Any:
    return jnp.asarray(value) if _is_list(value) else value


def present[State](
    step: Callable[..., State],
    state: State,
    examples: tuple[Array, ...],
    first: Setting,
    end: Setting,
) -> State:
    """Apply `step(state, *row)` to the rows from `first` up to `end`."""
    return lax.fori_loop(first, end, lambda i, s: step(s, *(part[i] for part in examples)), state)


def run_epochs(
    step: Callable[..., Any],
    state: PyTree,
    examples: tuple[Array, ...],
    epochs: Setting,
    rows: Setting,
    trajectory: bool,
) -> Run:
    """Present the first `rows` rows in order, `epochs` times over. The rest are padding."""
    if len({len(part) for part in examples}) > 1:
        raise ValueError(f"x and t differ in rows: {[len(part) for part in examples]}.")
    length = len(examples[0]) if examples else 1
    rows = length if rows is None else rows
    if not trajectory:
        return Run(
            lax.fori_loop(0, epochs, lambda _, s: present(step, s, examples, 0, rows), state)
        )

    def record(state: PyTree, index: Array) -> tuple[PyTree, PyTree]:
        row = index % length
        state = either(row < rows, step(state, *(part[row] for part in examples)), state)
        return state, state

    last, states = lax.scan(record, state, jnp.arange(epochs * length))
    return Run(last, prepended(state, states))


def either[State](condition: Array, chosen: State, otherwise: State) -> State:
    """`where`, over two pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, otherwise)


def prepended[State](first: State, rest: State) -> State:
    """A trajectory with its start put in front."""
    return jax.tree.map(lambda a, b: jnp.concatenate([jnp.asarray(a)[None], b]), first, rest)
