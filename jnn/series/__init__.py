"""The linear side of forecasting, in NumPy and float64."""
