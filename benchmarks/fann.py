"""FANN 2.2's cascade training through ctypes, at its fairest settings."""

import ctypes
import ctypes.util
import functools
import tempfile
from ctypes import POINTER, c_float, c_int, c_uint, c_void_p
from pathlib import Path

import numpy as np

from benchmarks.measure import MissingError

LINEAR, SIGMOID_SYMMETRIC, SIGMOID_SYMMETRIC_STEPWISE = 0, 5, 6
ERRORFUNC_LINEAR = 0


@functools.cache
def _library() -> ctypes.CDLL:
    name = ctypes.util.find_library("floatfann")
    if name is None:
        raise MissingError("FANN (Debian's libfann-dev)")
    fann = ctypes.CDLL(name)
    fann.fann_create_shortcut_array.restype = c_void_p
    fann.fann_read_train_from_file.restype = c_void_p
    fann.fann_run.restype = POINTER(c_float)
    return fann


def training_data(x: np.ndarray, y: np.ndarray) -> c_void_p:
    """Load rows into FANN. This is kept out of its timings."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "rows.train")
        np.savetxt(path, np.c_[x, y], header=f"{len(x)} {x.shape[1]} 1", comments="")
        return c_void_p(_library().fann_read_train_from_file(bytes(path)))


class Network:
    """A shortcut network with one output and a pool of 8 candidates."""

    def __init__(self, inputs: int, seed: int, hidden: int, output: int) -> None:
        self.inputs = inputs
        self._handle = c_void_p(_library().fann_create_shortcut_array(2, (c_uint * 2)(inputs, 1)))
        ctypes.CDLL(None).srand(seed + 1)  # Creating a network reseeds rand().
        self.call("randomize_weights", c_float(-0.1), c_float(0.1))
        self.call("set_activation_function_output", output)
        self.call("set_train_error_function", ERRORFUNC_LINEAR)
        self.call("set_cascade_activation_functions", (c_int * 1)(hidden), 1)
        self.call("set_cascade_activation_steepnesses", (c_float * 1)(1), 1)
        self.call("set_cascade_num_candidate_groups", 8)

    def call(self, name: str, *arguments: object) -> int:
        """Call `fann_<name>` on this network."""
        return getattr(_library(), f"fann_{name}")(self._handle, *arguments)

    @property
    def n_units(self) -> int:
        """The hidden units."""
        return self.call("get_num_layers") - 2

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The output for each row."""
        run = _library().fann_run
        return np.array([run(self._handle, (c_float * self.inputs)(*row))[0] for row in x])


def solve(data: c_void_p, inputs: int, seed: int, max_units: int = 60) -> tuple[Network, bool]:
    """Grow until every output is within 40% of the range from its target of ±1.

    FANN's own loop retrains the outputs after success and often loses it, so this one calls the
    exported phases.
    """
    network = Network(inputs, seed, SIGMOID_SYMMETRIC_STEPWISE, SIGMOID_SYMMETRIC_STEPWISE)
    network.call("set_cascade_weight_multiplier", c_float(2))
    network.call("set_bit_fail_limit", c_float(0.4))  # FANN halves symmetric units' differences.
    for name, value in {
        "min_cand_epochs": 25,
        "max_cand_epochs": 100,
        "min_out_epochs": 0,
        "max_out_epochs": 50,
        "candidate_stagnation_epochs": 12,
        "output_stagnation_epochs": 12,
    }.items():
        network.call(f"set_cascade_{name}", value)
    while True:
        network.call("train_outputs", data, c_float(0))
        network.call("test_data", data)
        solved = network.call("get_bit_fail") == 0
        if solved or network.n_units == max_units:
            return network, solved
        network.call("initialize_candidates")
        network.call("train_candidates", data)
        network.call("install_candidate")


def regress(data: c_void_p, inputs: int, seed: int, units: int) -> Network:
    """Grow `units` tanh units under a linear output, on standardised data."""
    network = Network(inputs, seed, SIGMOID_SYMMETRIC, LINEAR)
    network.call("cascadetrain_on_data", data, units, 0, c_float(0))
    return network
