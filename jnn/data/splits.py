"""Which rows train, validate and test each member."""

import dataclasses
from enum import IntEnum
from numbers import Real
from typing import Any, Literal

import numpy as np
from jaxtyping import Bool, Int

from jnn.core.registry import built_in
from jnn.core.settings import check_choice, check_number

Roles = Int[np.ndarray, "members rows"]


class Role(IntEnum):
    """What a row is to one member."""

    UNUSED = 0
    TRAINING = 1
    VALIDATION = 2
    TEST = 3


@built_in("Split")
@dataclasses.dataclass(frozen=True)
class Split:
    """How to divide the rows into training, validation and test rows.

    Attributes:
        validation: A share of the rows, or their indices, or a mask. With a share, each member
            of a committee holds out a different part.
        test: The same, for rows that take no part in fitting.
        training: Indices or a mask. By default, all other rows.
        by: How shares are drawn. "stratified" keeps the classes' proportions, or the target's
            distribution. "group" keeps each of `groups` whole. "block" takes runs of consecutive
            rows, with the test rows last. The default is "group" if there are groups, else
            "stratified" for classes, else "random".
    """

    validation: Any = 0.2
    test: Any = 0.0
    training: Any = None
    by: Literal["random", "stratified", "group", "block"] | None = None

    def __post_init__(self) -> None:
        check_choice("by", self.by, ("random", "stratified", "group", "block", None))
        shares = {"validation": self.validation, "test": self.test}
        shares = {name: share for name, share in shares.items() if isinstance(share, Real)}
        for name, share in shares.items():
            check_number(name, share, 0, 1)
        if sum(map(float, shares.values())) >= 1:
            raise ValueError(f"The shares {shares} leave no training rows.")

    @property
    def is_drawn(self) -> bool:
        """Whether it names no particular rows, and so suits other data too."""
        shares = isinstance(self.validation, Real) and isinstance(self.test, Real)
        return shares and self.training is None

    def roles(
        self,
        usable: Bool[np.ndarray, " rows"],
        members: int,
        seed: int,
        strata: np.ndarray | None,
        groups: Int[np.ndarray, " rows"] | None,
    ) -> Roles:
        """Give each row its role for each member. Rows that are not `usable` get none."""
        if self.by == "group" and groups is None:
            raise ValueError('Split(by="group") needs groups=, with a group for each row.')
        if groups is not None and self.by not in (None, "group"):
            raise ValueError(f"Split(by={self.by!r}) would ignore groups. Leave one of them out.")
        roles = (self._named_roles(len(usable)) * usable)[None].repeat(members, axis=0)
        for role, share in ((Role.TEST, self.test), (Role.VALIDATION, self.validation)):
            if not isinstance(share, Real) or not share:
                continue
            rows = np.flatnonzero(roles[0] == Role.TRAINING)
            parts = _Parts(self.by == "block", rows, strata, groups, [seed, role])
            # A share is of all the rows, also once the test rows are gone.
            size = float(share) * usable.sum() / max(len(rows), 1)
            if role == Role.TEST:
                roles[:, rows[parts.take(0, size)]] = role
            else:
                for member in range(members):
                    roles[member, rows[parts.take(member, size)]] = role
        wanted = {Role.VALIDATION: self.validation, Role.TEST: self.test}
        wanted = [role for role, rows in wanted.items() if np.ndim(rows) or rows]
        _refuse_empty(roles, [Role.TRAINING, *wanted])
        return roles

    def _named_roles(self, rows: int) -> Int[np.ndarray, " rows"]:
        if self.is_drawn:
            return np.full(rows, Role.TRAINING.value, np.int8)
        roles = np.zeros(rows, np.int8)
        for role in (Role.TRAINING, Role.VALIDATION, Role.TEST):
            name, named = role.name.lower(), getattr(self, role.name.lower())
            if named is None or isinstance(named, Real):
                continue
            try:
                index = np.arange(rows)[np.asarray(named) if len(named) else []]
            except (IndexError, TypeError) as error:
                raise ValueError(f"The {name} rows of the split do not fit x: {error}.") from None
            if roles[index].any():
                row = index[roles[index] != 0][0]
                raise ValueError(f"Row {row} is in the {name} rows and in another part too.")
            roles[index] = role
        if self.training is None:
            roles[roles == Role.UNUSED] = Role.TRAINING
        return roles


class _Parts:
    """Held-out parts of some rows. Successive members' parts cover the rows, then reshuffle."""

    def __init__(
        self,
        blocks: bool,
        rows: Int[np.ndarray, " rows"],
        strata: np.ndarray | None,
        groups: Int[np.ndarray, " all"] | None,
        seed: list[int],
    ) -> None:
        self.blocks, self.seed, self.count = blocks, seed, len(rows)
        self.strata = None if strata is None or groups is not None else strata[rows]
        self.groups = None
        if groups is not None:
            found, self.groups = np.unique(groups[rows], return_inverse=True)
            self.count = len(found)
        self._orders: dict[int, Int[np.ndarray, " count"]] = {}

    def take(self, member: int, share: float) -> Bool[np.ndarray, " rows"]:
        """The rows that `member` holds out: at least one, or one group, and never all."""
        count = self.count
        if count < 2:
            kind = "rows" if self.groups is None else "groups"
            raise ValueError(
                f"Holding rows out takes at least 2 {kind}, and there are {count}. "
                "Pass validation=None."
            )
        size = min(max(share * count, 1), count - 1)
        repeat, part = divmod(member, max(round(count / size), 1))
        start, end = round(part * size), round((part + 1) * size)
        if repeat not in self._orders:
            self._orders = {repeat: self._order(repeat)}
        held = np.zeros(count, bool)
        held[self._orders[repeat].take(np.arange(start, end), mode="wrap")] = True
        return held if self.groups is None else held[self.groups]

    def _order(self, repeat: int) -> Int[np.ndarray, " count"]:
        if self.blocks:
            return np.arange(self.count)[::-1]
        # One draw a row, so that appending rows hardly changes the earlier rows' roles.
        draws = np.random.default_rng([*self.seed, repeat]).random(self.count)
        order = draws.argsort()
        if self.strata is None:
            return order
        # Spread each stratum evenly from 0 to 1, so that every stretch gets its share.
        sizes = np.bincount(self.strata)
        strata = self.strata.astype(np.min_scalar_type(len(sizes)))  # Small types sort faster.
        order = order[strata[order].argsort(kind="stable")]
        within = ranks(order) - (sizes.cumsum() - sizes)[strata]
        return ((within + 0.25 + draws / 2) / sizes[strata]).argsort()


def ranks(order: Int[np.ndarray, " count"]) -> Int[np.ndarray, " count"]:
    """Each item's place in `order`."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def splitter_roles(
    splitter: Any, usable: Bool[np.ndarray, " rows"], members: int | None, y: Any, groups: Any
) -> Roles:
    """Roles from a scikit-learn splitter: its splits in turn, and by default one member each."""
    splits = [
        Split(validation, training=training).roles(usable, 1, 0, None, None)[0]
        for training, validation in splitter.split(np.empty((len(usable), 0)), y, groups)
    ]
    if not splits:
        raise ValueError(f"{splitter!r} gave no split.")
    if groups is not None and any(
        np.isin(groups[roles == Role.VALIDATION], groups[roles == Role.TRAINING]).any()
        for roles in splits
    ):
        raise ValueError(f"{splitter!r} divides a group. Use GroupKFold, or leave groups out.")
    return np.stack([splits[member % len(splits)] for member in range(members or len(splits))])


def _refuse_empty(roles: Roles, wanted: list[Role]) -> None:
    for role in wanted:
        if not (roles == role.value).any(axis=1).all():
            raise ValueError(f"The split leaves no {role.name.lower()} rows.")
