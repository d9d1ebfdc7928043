"""A fit as one row of spreadsheet formulas, and the table of constants that they read."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from jnn.data.columns import DAY, Columns
from jnn.data.inputs import FARTHEST
from jnn.data.kinds import TIME
from jnn.data.targets import Labels, Values
from jnn.export._members import Layer, Member

CONSTANTS = "Model"  # The name of their sheet.
ROW = "#"  # Stands for the row's number. No text of the user's is ever part of a formula.
EPOCH = 25_569  # 1970-01-01, as a spreadsheet counts days.

# A spreadsheet reads -n^2 as (-n)^2, and takes an overflow for an error.
ACTIVATIONS = {
    "linear": "{n}",
    "sigmoid": "1/(1+EXP(MIN(-({n}),700)))",
    "symmetric_sigmoid": "TANH(({n})/2)/2",
    "tanh": "TANH({n})",
    "gaussian": "EXP(-MIN(({n})^2/2,700))",
    "sine": "SIN({n})",
    "smooth_relu": "({n}+SQRT(({n})^2+1))/2",
    "step": "IF({n}>=0,1,0)",
    "hardlims": "IF({n}>=0,1,-1)",
    "satlin": "MAX(0,MIN(1,{n}))",
    "satlins": "MAX(-1,MIN(1,{n}))",
    "relu": "MAX(0,{n})",
    "radbas": "EXP(-MIN(({n})^2,700))",
}


class Step(NamedTuple):
    """A calculated column."""

    title: str
    formula: str


class Formulas:
    """The user's columns come first, then the `results`, then the `working`."""

    def __init__(self, columns: Columns, members: list[Member], targets: Values | Labels) -> None:
        self.constants: list[list[Any]] = []  # Each row starts with what it is.
        self.working: list[Step] = []
        width, shown = len(columns.kinds), int(np.prod(targets.shape))
        if isinstance(targets, Labels):
            shown += targets.n_outputs + (targets.n_outputs == 1)
        self._first = width + shown
        inputs = self._inputs(columns)
        parts = [self._member(number, m, inputs) for number, m in enumerate(members, 1)]
        outputs = self._mean([member.share for member in members], parts)
        if isinstance(targets, Labels):
            results = self._labels(targets, outputs)
        else:
            results = self._values(targets, outputs)
        blank = f"COUNTA({_span(range(width))})=0"
        self.results = [Step(title, f'IF({blank},"",{formula})') for title, formula in results]

    def _add(self, steps: Iterable[tuple[str, str]]) -> range:
        """Append working columns, and return their places."""
        start = self._first + len(self.working)
        self.working += [Step(*step) for step in steps]
        return range(start, self._first + len(self.working))

    def _store(self, title: str, values: Iterable[Any]) -> list[str]:
        """Append a row of constants, and return their addresses."""
        row = [title, *values]
        self.constants.append(row)
        return [f"{CONSTANTS}!${_letters(j)}${len(self.constants)}" for j in range(1, len(row))]

    def _inputs(self, columns: Columns) -> range:
        names, formulas = list(map(str, columns.input_names)), []
        tails = {int(index): rest for index, *rest in zip(*columns.tails, strict=True)}

        def number(column: int) -> str:
            timed = columns.kinds[column] == TIME
            # The product turns text that is no number into an error.
            return f"({_cell(column)}-{EPOCH})*{DAY:g}" if timed else f"{_cell(column)}*1"

        def missing(column: int) -> str:
            return f'TRIM({_cell(column)})=""'

        for index, column in enumerate(columns.measured):
            (typical,) = self._store(f"{names[index]}: if missing", [columns.typical[index]])
            value = f"IF({missing(column)},{typical},{number(column)})"
            if index in tails:
                centre, width = self._store(f"{names[index]}: tail's centre, width", tails[index])
                value = f"({value}-{centre})/{width}"
                # Some spreadsheets' ASINH loses its digits far below 0.
                value = f"SIGN({value})*ASINH(ABS({value}))"
            formulas.append(value)
        formulas += [
            f"IF({missing(column)},0,{wave}(2*PI()*MOD({number(column)}/{period:.0f},1)))"
            for wave in ("SIN", "COS")
            for column, period in zip(*columns.cycles, strict=True)
        ]
        for column, code in zip(*columns.marks, strict=True):
            on, cell = missing(column), _cell(column)
            if not np.isnan(code):
                text = columns.kinds[column].levels[int(code)]
                (level,) = self._store(f"{columns.labels[column]}: category", [text])
                # "=" would ignore case. TRIM also closes up inner spaces, which FIND does not.
                on = f"AND(EXACT(TRIM({cell}),TRIM({level})),ISNUMBER(FIND({level},{cell})))"
            formulas.append(f"IF({on},1,0)")
        steps, reach = [], f"{min(columns.reach, FARTHEST):.0f}"
        for name, value, *scaling in zip(names, formulas, *columns.scaler, strict=True):
            offset, spread = self._store(f"{name}: offset, spread", scaling)
            scaled = f"MAX(-{reach},MIN({reach},({value}-{offset})/{spread}))"
            steps.append((f"{name} (scaled)", scaled))
        return self._add(steps)

    def _member(self, number: int, member: Member, inputs: range) -> range:
        """One network's columns. Return those of its outputs."""
        features = list(inputs)
        for ramp, (source, *shape) in enumerate(zip(*member.ramps, strict=True), 1):
            title = f"member {number}, ramp {ramp}"
            low, high, height, mean = self._store(f"{title}: low, high, height, mean", shape)
            rise = f"MAX(0,MIN(1,({_cell(inputs[source])}-{low})/({high}-{low})))"
            features += self._add([(title, f"{height}*{rise}-{mean}")])
        hidden, units = len(features), range(0)
        for layer in member.layers:
            last = layer is member.layers[-1]
            kind, first = ("output", 1) if last else ("unit", len(features) - hidden + 1)
            titles = [f"member {number}, {kind} {first + k}" for k in range(len(layer.bias))]
            units = self._layer(titles, layer, features[layer.first :][: layer.weights.shape[1]])
            features += units
        return units

    def _layer(self, titles: list[str], layer: Layer, sources: list[int]) -> range:
        # One product for each run of neighbouring columns keeps formulas short at any size.
        ends = [0, *(np.flatnonzero(np.diff(sources) > 1) + 1), len(sources)]
        nets = []
        for title, weights, bias in zip(titles, layer.weights, layer.bias, strict=True):
            net, *cells = self._store(f"{title}: bias, weights", [bias, *weights])
            for start, end in pairwise(ends):
                net += f"+SUMPRODUCT({_span(sources[start:end])},{_between(cells[start:end])})"
            nets.append(net)
        if layer.activation in ACTIVATIONS:
            formulas = [ACTIVATIONS[layer.activation].format(n=net) for net in nets]
        else:
            own = self._add(zip([f"{title}: net input" for title in titles], nets, strict=True))
            formulas = self._competing(titles[0], layer.activation, own)
        return self._add(zip(titles, formulas, strict=True))

    def _competing(self, title: str, activation: str, nets: range) -> list[str]:
        if activation == "compet":
            return [f"IF({_winner(nets)}={k},1,0)" for k in range(1, len(nets) + 1)]
        largest = f"MAX({_span(nets)})"
        total = f"SUMPRODUCT(EXP({_span(nets)}-{largest}))"
        (log,) = self._add([(f"{title} on: log of the sum", f"{largest}+LN({total})")])
        return [f"EXP({_cell(net)}-{_cell(log)})" for net in nets]

    def _mean(self, shares: list[float], parts: list[range]) -> range:
        """The committee's outputs, summed in stages so that no formula is too long."""
        if len(parts) == 1:
            return parts[0]
        cells, outputs = self._store("members' shares", shares), range(0)
        for first in range(0, len(parts), 100):
            stage = list(zip(cells, parts, strict=True))[first : first + 100]
            sums = [
                "+".join(
                    [*map(_cell, outputs[k : k + 1]), *(f"{s}*{_cell(p[k])}" for s, p in stage)]
                )
                for k in range(len(parts[0]))
            ]
            outputs = self._add((f"mean output {k}", total) for k, total in enumerate(sums, 1))
        return outputs

    def _values(self, targets: Values, outputs: range) -> list[Step]:
        steps = []
        for title, output, constant, offset, spread in zip(
            _predictions(len(outputs)), outputs, targets.constant, *targets.scaler, strict=True
        ):
            scaling = (offset, spread) if np.isnan(constant) else (constant, 0.0)
            offset, spread = self._store(f"{title}: offset, spread", scaling)
            value = f"{_cell(output)}*{spread}+{offset}"
            steps.append(Step(title, f"EXP(MIN({value},708.78))" if targets.log else value))
        return steps

    def _labels(self, labels: Labels, outputs: range) -> list[Step]:
        classes = self._store("classes", labels.classes)
        (power,) = self._store("sharpness", [labels.sharpness])
        raised = self._add(
            (f"sharpened output {k}", f"MAX({_cell(output)},1E-60)^{power}")
            for k, output in enumerate(outputs, 1)
        )
        if labels.exclusive:
            chances = [f"{_cell(own)}/SUM({_span(raised)})" for own in raised]
            on = [f"{_winner(outputs)}={k}" for k in range(1, len(outputs) + 1)]
        else:
            chances = [
                f"{_cell(own)}/({_cell(own)}+MAX(1-{_cell(output)},0)^{power})"
                for own, output in zip(raised, outputs, strict=True)
            ]
            on = [f"{_cell(output)}>0.5" for output in outputs]
        if labels.exclusive and not labels.one_hot:
            answers = [f"INDEX({_between(classes)},1,{_winner(outputs)})"]
        else:
            answers = [f"IF({test},{classes[1]},{classes[0]})" for test in on]
        if len(chances) == 1:
            chances.insert(0, f"1-{chances[0]}")
        names = labels.classes if labels.columns == 1 else range(1, len(chances) + 1)
        titles = [*_predictions(len(answers)), *(f"probability of {name}" for name in names)]
        return list(map(Step, titles, answers + chances))


def _predictions(count: int) -> list[str]:
    return ["prediction"] if count == 1 else [f"prediction {k + 1}" for k in range(count)]


def _winner(columns: range) -> str:
    return f"MATCH(MAX({_span(columns)}),{_span(columns)},0)"


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _cell(column: int) -> str:
    return f"{_letters(column)}{ROW}"


def _span(columns: range | list[int]) -> str:
    return f"{_cell(columns[0])}:{_cell(columns[-1])}"


def _between(constants: list[str]) -> str:
    return f"{constants[0]}:{constants[-1].partition('!')[2]}"
