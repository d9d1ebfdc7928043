"""Judging fits: scores, cross-validation, experiments and sensitivity."""
