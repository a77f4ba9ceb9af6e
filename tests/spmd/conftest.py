import numpy as np
import pytest

from fjperf import spmd

FIELDS = {
    "cpu_par": "cpu_parallel",
    "cpu_ser": "cpu_serial",
    "com_start": "comm_startup",
    "com_xfer": "comm_transfer",
    "w": "contention",
    "r": "dimension",
    "io_start": "io_startup",
    "io_xfer": "io_transfer",
    "n": "bursts",
    "c": "group_size",
    "kappa": "barrier_weight",
}


@pytest.fixture(scope="session")
def program_and_io():
    """A function from a reference case to its program and its kind of I/O."""

    def convert(case):
        given = case["input"]
        numbers = {name: float(given[symbol]) for symbol, name in FIELDS.items()}
        work = {"exp": "exponential", "det": "deterministic"}[given["sync"]]
        io = {"sio": "sync", "bus": "bus", "clu": "cluster"}[given["arch"]]
        return spmd.Program(**numbers, work=work), io

    return convert


@pytest.fixture(scope="session")
def random_program():
    """A function from a seed to a program in which any part may be missing or dominant."""

    def make(seed):
        rng = np.random.default_rng(seed)

        def time(low, high):
            return 10 ** rng.uniform(low, high) * (rng.random() < 0.85)

        return spmd.Program(
            cpu_parallel=10 ** rng.uniform(-1, 1),
            cpu_serial=time(-4, -1),
            comm_startup=time(-4, -1),
            comm_transfer=time(-4, 0),
            contention=rng.choice([0, 1, rng.random(), rng.random()]),
            dimension=rng.choice([1, 2, 3, np.inf]),
            io_startup=time(-4, -1),
            io_transfer=time(-2, 1),
            bursts=rng.integers(1, 5),
            group_size=rng.choice([1, 1, 2, 3]),
            work=str(rng.choice(["deterministic", "exponential", "uniform"])),
            barrier_weight=rng.random() if rng.random() < 0.3 else None,
        )

    return make
