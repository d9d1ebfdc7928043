"""How much of a correction to a forecast its held-out errors support."""

import numpy as np
from jaxtyping import Float
from scipy.special import stdtrit

Errors = Float[np.ndarray, "origins horizon series"]  # NaN where the truth is unknown.

CONFIDENCE = 0.99
# Twice the log likelihood that a correction must gain. It is high, four deviations, because the
# same steps have already picked the network's best epoch.
LEAST_GAIN = 16


def supported_share(plain: Errors, corrected: Errors) -> Float[np.ndarray, " series"]:
    """The least that the best share may be, over all horizons; 0 unless one step clearly gains."""
    size = np.sqrt(np.mean(np.nan_to_num(plain) ** 2, axis=0)) + 1e-12  # Horizons count alike.
    error, correction = np.nan_to_num(plain / size), np.nan_to_num((plain - corrected) / size)
    energy = (correction**2).sum(axis=(0, 1)) + 1e-12
    best = (error * correction).sum(axis=(0, 1)) / energy
    left = error - best * correction

    # Neighbouring forecasts overlap, so the evidence comes in stretches, not one by one.
    count = np.clip(len(error) // error.shape[1], 3, 20)
    evidence = np.array([s.sum(axis=(0, 1)) for s in np.array_split(left * correction, count)])
    doubt = stdtrit(count - 1, CONFIDENCE) * np.sqrt(count) * evidence.std(axis=0, ddof=1) / energy
    share = np.clip(best - doubt, 0, 1)

    before, after = (
        (e[:, 0] ** 2).sum(axis=0) + 1e-12 for e in (error, error - share * correction)
    )
    gain = np.isfinite(plain[:, 0]).sum(axis=0) * np.log(before / after)
    return np.where(gain > LEAST_GAIN, share, 0)
