"""Memory-based learning: store the examples, and answer as the most similar ones do."""

import dataclasses
import functools
from typing import Any

import numpy as np

from jnn.classic._search import Index, Nearest
from jnn.classic._similarity import Similarity, check_similarity
from jnn.core.registry import Saveable, built_in
from jnn.core.settings import check_choice, check_count
from jnn.data.inputs import Inputs
from jnn.data.plain import place, read_rows, read_table, read_targets
from jnn.data.scaling import Table
from jnn.data.targets import Cells, Labels, Task, Values, guess_task

VOTES = 2**22  # The most that are counted at once.


@built_in("Neighbours")
@dataclasses.dataclass(frozen=True, eq=False)
class Neighbours(Saveable):
    """Stored examples. `labels` is None if `y` holds values."""

    x: Table = dataclasses.field(repr=False)
    y: Cells = dataclasses.field(repr=False)
    columns: Inputs = dataclasses.field(repr=False)
    labels: Labels | None
    k: int
    similarity: str | Similarity

    def nearest(self, x: Any) -> Nearest:
        """Each row's k nearest stored rows, nearest first. Of equals, the earlier comes first."""
        table, which = read_rows(self.columns, x)
        return Nearest(*(part[which] for part in self._index.search(table, self.k)))

    def predict(self, x: Any) -> Cells:
        """The neighbours' mean value or commonest label. A tied vote goes to the first class."""
        if self.labels is None:
            return self._poll(x, lambda means: means.reshape(len(means), *self.y.shape[1:]))
        return self._poll(x, self.labels.decode)

    def predict_proba(self, x: Any) -> Table:
        """Each class's share of the votes, in the order of `labels.classes`."""
        if self.labels is None:
            raise ValueError('predict_proba needs classes. Pass task="classification".')
        return self._poll(x, self.labels.probabilities)

    @functools.cached_property
    def _index(self) -> Index:
        return Index(self.x, self.similarity)

    def __getstate__(self) -> dict[str, Any]:
        # JAX would unpickle the index's arrays as float32.
        return {name: value for name, value in vars(self).items() if name != "_index"}

    def _poll(self, x: Any, decode: Any) -> np.ndarray:
        table, which = read_rows(self.columns, x)
        width = self.labels.n_outputs if self.labels else self.y[0].size
        block, answers = max(VOTES // (self.k * width), 1), []
        for first in range(0, max(len(table), 1), block):
            index = self._index.search(table[first : first + block], self.k).row
            votes = self.y[index.ravel()]
            if self.labels and len(votes):
                votes = self.labels.encode(votes, place)
            votes = votes.reshape(len(index), self.k, width).astype(float, copy=False)
            answers.append(decode(votes.mean(axis=1)))
        return np.concatenate(answers)[which]


def neighbours(
    x: Any,
    y: Any,
    k: int = 1,
    *,
    similarity: str | Similarity = "euclidean",
    task: Task | None = None,
) -> Neighbours:
    """Store examples for the k-nearest-neighbour rule.

    Args:
        x: (rows, inputs). The columns are not scaled.
        y: A value or a label for each row, or a row of them.
        k: How many neighbours vote.
        similarity: "euclidean", "manhattan", "cosine", or a JAX function of two rows that is
            larger the more alike they are.
        task: By default text and True/False are classes, and numbers are values to average.

    >>> neighbours([[0], [1], [5]], ["low", "low", "high"]).predict([[4], [2]]).tolist()
    ['high', 'low']
    """
    check_choice("task", task, ("regression", "classification", None))
    check_count("k", k)
    table, columns = read_table(x)
    if k > len(table):
        raise ValueError(f"k={k} is more than the {len(table):,} rows of x. Lower k, or add rows.")
    cells, labels = read_targets(y, len(table)), None
    if (task or guess_task(cells)) == "classification":
        labels = Labels.learn(cells, place)
    else:
        cells = Values.read(cells, place, log=False).reshape(cells.shape)
    similarity = check_similarity(similarity, table)
    index = Index(table, similarity)
    # The index holds a copy of the rows already, except where it holds their directions.
    stored = table.copy() if index.angles else np.asarray(index.memory)[: len(table)]
    result = Neighbours(stored, cells.copy(), columns, labels, int(k), similarity)
    vars(result)["_index"] = index
    return result
