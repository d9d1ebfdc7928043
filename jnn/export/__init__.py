"""A fit on a table, scaling included, in forms that run without jnn."""

from jnn.export._numpy import to_numpy
from jnn.export._stablehlo import to_stablehlo
from jnn.export._workbook import to_workbook

__all__ = ["to_numpy", "to_stablehlo", "to_workbook"]
