"""Bounds and stationary laws of Markov chains.

Against the peer `product`, one SciPy matrix-vector product on the same chain, a ratio of 0.1 means
that the work takes as long as ten of them.
"""

import tracemalloc
from functools import cache, lru_cache

import numpy as np
import pytest

from fjperf import markov
from reference import chains
from reference import markov as reference

MILLION = 1_000_000
dense = cache(chains.dense)
LARGE = {
    "band": cache(lambda: chains.band(MILLION)),
    "scattered": cache(lambda: chains.scattered(MILLION)),
}
RARE_EVENTS = {
    "repair": lambda: chains.repair(9, np.arange(1, 7) * 1e-3, 1 - np.arange(6) / 10, 20),
    "stiff repair": lambda: chains.repair(9, 0.1 ** np.arange(3, 9), 0.1 ** np.arange(6), 18),
    "fork join": lambda: chains.fork_join(3, 99, 0.8),
    "tandem of 3": lambda: chains.tandem(3, 99, 0.8),
    "tandem of 2": lambda: chains.tandem(2, 999, 0.97),
}


@cache
def spelled_out(name, n):
    rows, columns = np.indices((n, n))
    if name == "hessenberg":
        letters = np.where(columns < rows - 1, b"0", b"*")
    elif name == "irreducible":
        letters = np.where(columns > rows, b"w", np.where(columns == rows - 1, b"1", b"*"))
    else:
        letters = np.random.default_rng(0).choice([b"0", b"1", b"*", b"w", b"s"], (n, n))
        letters[:, [0, -1]] = b"*"
    return [row.tobytes().decode() for row in letters]


def race_product(race, P, work):
    vector = np.ones(P.shape[0])
    race(fjperf=work, product=lambda: P @ vector)


@pytest.mark.floors(numpy=3)
@pytest.mark.parametrize("side", ["upper", "lower"])
def test_st_bound_of_3000_dense_states(race, side):
    P = dense(3000)
    race(
        fjperf=lambda: markov.st_bound(P, side=side).toarray(),
        numpy=lambda: reference.st_bound(P if side == "upper" else P[::-1, ::-1]),
    )


@pytest.mark.floors(numpy=10)
@pytest.mark.parametrize("name", ["hessenberg", "irreducible", "random letters"])
def test_pattern_bound_of_1000_dense_states(race, name):
    P, letters = dense(1000), spelled_out(name, 1000)
    pattern = getattr(markov.patterns, name, lambda: letters)()
    race(
        fjperf=lambda: markov.st_bound(P, pattern=pattern).toarray(),
        numpy=lambda: reference.pattern_bound(P, letters),
    )


@pytest.mark.floors(numpy=10)
@pytest.mark.parametrize("rule", ["first", "last"])
def test_icx_bound_of_1000_dense_states(race, rule):
    P = dense(1000)
    race(fjperf=lambda: markov.icx_bound(P, rule=rule), numpy=lambda: reference.icx_bound(P, rule))


@pytest.mark.floors(product=1 / 40)
@pytest.mark.parametrize(
    ("chain", "order", "side"),
    [
        ("band", "st", "upper"),
        ("band", "icx", "upper"),
        ("band", "icx", "lower"),
        ("scattered", "st", "upper"),
    ],
)
def test_class_bound_of_a_million_states(race, chain, order, side):
    P = LARGE[chain]()
    race_product(race, P, lambda: markov.class_bound(P, order=order, side=side))


@pytest.mark.floors(product=1 / 15)
@pytest.mark.parametrize("chain", LARGE)
def test_lumped_bound_of_a_million_states(race, chain):
    P, levels = LARGE[chain](), np.arange(MILLION) // 5000
    race_product(race, P, lambda: markov.st_bound(P, levels=levels))


@pytest.mark.floors(product=None)
def test_hessenberg_bound_and_law_of_a_million_states(race):
    P = LARGE["band"]()
    race_product(
        race, P, lambda: markov.st_bound(P, pattern=markov.patterns.hessenberg()).stationary()
    )


@cache
def load_quantecon():
    import quantecon

    return quantecon


def gth_solve(P):
    return load_quantecon().gth_solve(P)


def ctmc_solve(generator):
    from line_solver.api.mc import ctmc

    return ctmc.ctmc_solve(generator)


@pytest.mark.floors(quantecon=8)
def test_stationary_of_2000_dense_states(race):
    P = dense(2000)
    race(fjperf=lambda: markov.stationary(P), quantecon=lambda: gth_solve(P))


@pytest.mark.floors(quantecon=None)
@pytest.mark.parametrize("states", [5, 50, 300])
def test_stationary_of_few_dense_states(race, states):
    P = dense(states)
    race(fjperf=lambda: markov.stationary(P), quantecon=lambda: gth_solve(P))


@pytest.mark.floors(line=20)
def test_stationary_of_100000_banded_states(race):
    generator = chains.band_generator(100_000)
    P = markov.uniformize(generator).matrix
    race(fjperf=lambda: markov.stationary(P), line=lambda: ctmc_solve(generator))


@pytest.mark.floors(line=None)
def test_stationary_of_a_shuffled_100_by_100_lattice(race):
    P = chains.shuffled(chains.tandem(2, 99, 0.8)).P
    generator = chains.generator_of(P)
    race(fjperf=lambda: markov.stationary(P), line=lambda: ctmc_solve(generator))


@lru_cache(maxsize=1)
def shuffled_model(name):
    return chains.shuffled(RARE_EVENTS[name]())


@pytest.mark.floors(product=None)
@pytest.mark.benchmark(min_rounds=1)
@pytest.mark.parametrize("model", RARE_EVENTS)
def test_rare_event_to_one_percent_in_a_million_shuffled_states(race, model):
    P, reward, _ = shuffled_model(model)
    peaks = []

    def prove():
        if not peaks:  # the call that warms up, which is not timed
            tracemalloc.start()
        bounds = markov.reward_bounds(P, reward, rtol=0.01)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert bounds.stopped == "rtol" and bounds.upper < 1e-9
        assert peaks[0] + P.data.nbytes + P.indices.nbytes < 2e9

    race_product(race, P, prove)
