"""What `jnn.train` does by default for a recurrent network."""

import dataclasses
from typing import Any

import numpy as np

from jnn.core.settings import check_choice
from jnn.data.examples import Output
from jnn.data.targets import Task
from jnn.data.tokens import TokenLabels, Tokens
from jnn.nets.rnn import RNN
from jnn.optim import adam
from jnn.training import Plan, Stopping
from jnn.training.surface import LossName
from jnn.workflow.job import AUTO, Job
from jnn.workflow.planning import make_plan

BATCH_SIZE = 32
CLIP = 1.0
LONG, WINDOW = 512, 128  # Longer sequences than the first are cut into windows of the second.
PATIENT_UPDATES = 500


def keywords_for(
    network: RNN, task: Task | None, output: Output | None, scale: Any
) -> tuple[RNN, Tokens | None, Task | None, Output | None]:
    """Bring the network and the keywords into agreement, and say what tokens it takes."""
    check_choice("output", output, ("step", "sequence", None))
    if (network.output, output) == ("sequence", "step"):
        raise ValueError(
            'The network was built with output="sequence", so output cannot be "step".'
        )
    output = "sequence" if network.output == "sequence" else output
    if network.vocabulary == network.outputs:
        task = task or "classification"
    if network.vocabulary and task == "classification" and scale not in (AUTO, None, False):
        raise ValueError("Tokens and classes are never scaled. Leave out scale.")
    tokens = Tokens(network.vocabulary) if network.vocabulary else None
    return network.replace(output=output or "step"), tokens, task, output


def recurrent_plan(
    network: RNN,
    job: Job,
    solver: Any,
    loss: LossName | None,
    batch_size: int | None,
    shuffle: bool,
    clip: Any,
    truncate: Any,
    exact: bool,
) -> Plan:
    """The plan, with clipping, and with truncation where sequences are long.

    `exact` asks for the training error to be measured where the loop may stop on it.
    """
    if isinstance(job.encoding.targets, TokenLabels) and loss not in (None, "cross_entropy"):
        raise ValueError(f'Tokens are predicted by loss="cross_entropy", not {loss!r}.')
    if solver is None:
        # Adam moves every weight alike, so a wider layer's net inputs move further.
        solver = adam(min(0.01, 0.64 / network.hidden))
        batch_size = BATCH_SIZE if batch_size is None else batch_size
    if clip == AUTO:
        clip = None if batch_size is None else CLIP
    if truncate == AUTO:
        long = batch_size is not None and np.max(job.data.lengths) > LONG  # pyright: ignore
        truncate = (
            WINDOW if long and network.output == "step" and not network.bidirectional else None
        )
    if truncate is not None and network.bidirectional:
        raise ValueError("A bidirectional network needs whole sequences. Leave out truncate.")
    plan = make_plan(network, job, solver, loss, batch_size, shuffle, clip, truncate)
    return dataclasses.replace(plan, confirm=exact or job.goal.margin > 0)


def updates_patience(job: Job, plan: Plan) -> int | None:
    """Recurrent networks cross long plateaus, so an epoch of few updates says little."""
    if not job.validates or plan.batch_size is None:
        return None
    lengths = np.asarray(job.training[0].lengths)
    windows = 1 if plan.truncate is None else -(-lengths.max() // plan.truncate)
    updates = -(-np.count_nonzero(lengths) // plan.batch_size) * windows
    return max(Stopping().patience, int(PATIENT_UPDATES // updates))
