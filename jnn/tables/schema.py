"""How a table was read, so that a later file can be read in the same way."""

import json
from typing import Literal, NamedTuple

KindName = Literal["number", "time", "category"]


class Rule(NamedTuple):
    """How to read one column. What is None is found from the cells."""

    kind: KindName | None = None
    levels: tuple[str, ...] | None = None  # A category's labels.
    codes: tuple[float, ...] | None = None  # The numbers that stand for a missing value.
    decimal: str | None = None
    dates: str | None = None


class Schema(NamedTuple):
    """The rules for some columns, and what else one file settles for the next."""

    rules: dict[str, Rule]
    missing: tuple[str, ...] = ()
    separator: str | None = None
    sheet: str | None = None
    numbered: int = 0  # How many columns a file without a header had.
    targets: tuple[str, ...] = ()
    sequence: str | None = None  # The column that says which sequence a row is a step of.

    @property
    def inputs(self) -> list[str]:
        """The columns that are not targets."""
        return [name for name in self.rules if name not in self.targets]

    def among(self, names: list[str]) -> dict[str, Rule]:
        """The rules of these columns."""
        return {name: self.rules[name] for name in names}

    def to_json(self) -> str:
        """The text that `from_json` reads."""
        rules = {name: rule._asdict() for name, rule in self.rules.items()}
        return json.dumps(self._asdict() | {"rules": rules})

    @staticmethod
    def from_json(text: str) -> "Schema":
        """The inverse of `to_json`."""
        fields = json.loads(text, object_hook=_with_tuples)
        rules = {name: Rule(**rule) for name, rule in fields.pop("rules").items()}
        return Schema(rules, **fields)


def _with_tuples(fields: dict) -> dict:
    return {key: tuple(item) if isinstance(item, list) else item for key, item in fields.items()}
