"""What every function does with odd, bad and huge input, with threads, and with Ctrl-C."""

import _thread
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse

from exact_chains import any_chains
from fjperf import markov
from fjperf.markov import patterns
from reference import chains

P = np.array([[2, 1, 1], [3, 0, 1], [0, 2, 2]]) / 4


def first_state(P):
    return np.arange(np.shape(P)[0] if np.ndim(P) else 1) == 0


CALLS = {
    "stationary": markov.stationary,
    "st_bound": lambda P: markov.st_bound(P).stationary(),
    "lower": lambda P: markov.st_bound(P, side="lower", pattern=patterns.hessenberg()).stationary(),
    "lumped": lambda P: markov.st_bound(P, levels=1 - first_state(P)).stationary(),
    "icx_bound": lambda P: markov.icx_bound(P).stationary(),
    "class_bound": lambda P: markov.class_bound(P).transient_continuous(0, 3),
    "class icx": lambda P: markov.class_bound(P, order="icx").stationary(),
    "class icx lower": lambda P: markov.class_bound(P, order="icx", side="lower").transient(0, 3),
    "from_matrix": lambda P: markov.ClassC.from_matrix(P) is None,
    "is_monotone": markov.is_monotone,
    "dominates": lambda P: markov.dominates(P, P, "icx"),
    "reward_bounds": lambda P: markov.reward_bounds(P, first_state(P)).upper,
}
EVERY_CALL = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
NUMBERS = st.sampled_from([0, 1, 0.5, 2, -1, -0.0, 5e-324, 1e-300, 1e308, np.inf, np.nan])
JUNK = st.one_of(
    NUMBERS,
    st.sampled_from([None, "a", True, 1j, 10**400, {}, [[1], [1, 2]], [None], ["*"] * 3, object()]),
    arrays.arrays(float, arrays.array_shapes(min_dims=0, min_side=0, max_side=3), elements=NUMBERS),
    arrays.arrays(float, 3, elements=NUMBERS),
)


def unsorted(P):
    """Compressed rows with columns in reverse, each entry split in two, and stored zeros."""
    halves = np.repeat(P[:, ::-1] / 2, 2, axis=1).ravel()
    return sparse.csr_array((halves, [2, 2, 1, 1, 0, 0] * 3, [0, 6, 12, 18]))


def with_long_indices(P):
    rows = sparse.csr_array(P)
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    return rows


@EVERY_CALL
def test_every_form_of_a_matrix_gives_the_same_result(call):
    forms = [np.ndarray.tolist, np.asfortranarray, np.float32, partial(np.asarray, dtype=">f8")]
    forms += [lambda P: np.broadcast_to(P, P.shape), lambda P: np.repeat(P, 2, axis=1)[:, ::2]]
    forms += [unsorted, with_long_indices, lambda P: sparse.csr_array(P.astype(np.float32))]
    forms += [lambda P: sparse.csr_array((P.ravel(), [0, 1, 2] * 3, [0, 3, 6, 9]))]
    forms += [
        getattr(sparse, f"{name}_array") for name in ("coo", "csc", "dia", "lil", "dok", "bsr")
    ]
    for form in [*forms, sparse.csr_matrix]:
        np.testing.assert_allclose(call(form(P)), call(P), atol=1e-12)


@EVERY_CALL
def test_the_callers_matrix_is_left_alone(call):
    rows = unsorted(P)
    call(rows)
    assert (list(rows.indices), list(rows.data)) == (
        list(unsorted(P).indices),
        list(unsorted(P).data),
    )


@EVERY_CALL
@given(P=st.one_of(JUNK, any_chains(-323)), compress=st.booleans())
def test_any_matrix_gives_numbers_or_a_clear_error(call, P, compress):
    if compress and isinstance(P, np.ndarray) and P.ndim == 2:
        P = sparse.csr_array(P)
    with suppress(ValueError, TypeError):
        assert np.all(np.asarray(call(P)) >= 0)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: markov.st_bound(P, levels=x).stationary(),
        lambda x: markov.st_bound(P, pattern=x).stationary(),
        lambda x: markov.st_bound(P, pattern=patterns.irreducible(), eps=x).stationary(),
        lambda x: markov.st_bound(P, pattern=patterns.complement(x)).stationary(),
        lambda x: markov.st_bound(P, pattern=patterns.single_input(x)).stationary(),
        lambda x: markov.class_bound(P, r=x, order="icx").stationary(),
        lambda x: markov.class_bound(P, r=[0, x, 1], side="lower").stationary(),
        lambda x: markov.class_bound(P, r=[0, x, 1], side="lower", order="icx").stationary(),
        lambda x: markov.ClassC(x, P[0]).stationary(),
        lambda x: markov.ClassC(P[0], P[2], x).transient_continuous(0, 5),
        lambda x: markov.ClassC(P[0], P[2]).transient(x, x),
        lambda x: markov.ClassC(P[0], P[2]).transient_continuous(0, x),
        lambda x: markov.dominates(x, P[0]),
        lambda x: markov.is_monotone(P, x),
        lambda x: markov.uniformize(x).matrix,
        lambda x: markov.uniformize([[-x, x], [1, -1]]).matrix,
        lambda x: markov.uniformize(P - np.eye(3), rate=x).matrix,
        lambda x: markov.reward_bounds(P, x).lower,
        lambda x: markov.reward_bounds(P, P[0], initial=x, steps=x).lower,
        lambda x: markov.reward_bounds(P, P[0] - 0.3, rtol=x, max_work=x).lower,
    ],
)
@given(x=JUNK)
def test_any_argument_gives_numbers_or_a_clear_error(call, x):
    with suppress(ValueError, TypeError):
        assert np.isfinite(call(x)).all()


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (P[:2], r"P must be a square matrix .* got shape \(2, 3\)"),
        (np.empty((0, 0)), "at least one row"),
        ([[1, 0], [1.5, -0.5]], r"row 1 .* P\[1, 1\] must be a probability, got -0.5$"),
        ([[1, 0], [np.nan, 1]], r"row 1 .* P\[1, 0\] must be a probability, got nan$"),
        ([[1, 0], [0.5, 0.4]], "row 1 of P must sum to 1, got 0.9$"),
        ([[1, 0], [0, 0]], "row 1 of P must sum to 1, got 0.0$"),
        (P - np.eye(3), r"row 0 .* uniformize\(P\)"),
        (P.T - np.eye(3), r"row 0 .* uniformize\(P.T\)"),
        (P.T, r"row 0 .* pass the transpose, P.T"),
    ],
)
def test_errors_name_the_row_and_the_likely_mistake(layout, matrix, message):
    for call in markov.stationary, markov.st_bound, partial(markov.st_bound, side="lower"):
        with pytest.raises(ValueError, match=message):
            call(layout(matrix))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: markov.st_bound(P, side="top"), "side must be one of"),
        (lambda: markov.st_bound(P, levels=[0, 2, 2]), "no state has level 1"),
        (lambda: markov.st_bound(P, levels=[0, 0.5, 1]), r"levels\[1\] must be a whole number"),
        (lambda: markov.st_bound(P, levels=[0, 1]), "each of the 3 states"),
        (lambda: markov.st_bound(P, pattern=["***"] * 2), "pattern must have 3 rows"),
        (lambda: markov.st_bound(P, pattern=["***", "**", "***"]), r"pattern\[1\] must have 3"),
        (lambda: markov.st_bound(P, pattern=["***", "**é", "***"]), r"pattern\[1\]\[2\] .* 'é'"),
        (lambda: markov.st_bound(P, pattern=patterns.hessenberg), "the result of a function"),
        (lambda: markov.st_bound(P, pattern=patterns.single_input([2, 2])), "add up to the 3"),
        (lambda: markov.st_bound(P, pattern=patterns.complement(4)), "at most the 3 states"),
        (lambda: markov.class_bound(P, r=[0, 0.5, 0.9]), "r must rise from 0 to 1"),
        (lambda: markov.class_bound(np.eye(4), r=[0, 0.5, 0.4, 1]), r"r\[2\] is below r\[1\]"),
        (lambda: markov.class_bound(P, r=[0, 0.9, 1], order="icx"), "r must be convex"),
        (lambda: markov.class_bound(P, r=[0, 0.5, 1], generalized=False), "r cannot be given"),
        (lambda: markov.ClassC([0.5, 0.4], [0, 1]), "a must sum to 1"),
        (lambda: markov.dominates(P, np.eye(2)), "the same shape"),
        (lambda: markov.reward_bounds(P, [0, np.nan, 1]), r"reward\[1\]"),
        (lambda: markov.reward_bounds(P, P[0], steps=3), "both initial and steps"),
        (lambda: markov.reward_bounds(P, P[0], steps=3, initial=3), "initial must be .* 0 to 2"),
        (lambda: markov.stationary(sparse.csr_array(P + 0j)), "real numbers"),
        (lambda: markov.stationary(sparse.csr_array(([1, 1], [0, 5], [0, 1, 2]), (2, 2))), "< 2"),
    ],
)
def test_errors_name_the_argument(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(
    "call",
    [
        markov.icx_bound,
        lambda P: markov.st_bound(P).toarray(),
        lambda P: markov.st_bound(P, levels=np.arange(P.shape[0])),
        lambda P: markov.class_bound(P).toarray(),
        lambda P: markov.class_bound(P).transient(0, np.arange(P.shape[0])),
    ],
)
def test_results_too_large_to_hold_are_refused(call):
    with pytest.raises(ValueError, match="GiB, over the limit"):
        call(sparse.eye_array(1_000_000, format="csr"))


def test_threads_share_a_matrix():
    rows = chains.tandem(2, 20).P
    with ThreadPoolExecutor(4) as pool:
        for call in CALLS.values():
            np.testing.assert_allclose(
                list(pool.map(call, [rows] * 4)), [call(rows)] * 4, atol=1e-13
            )


def test_ctrl_c_stops_a_long_call():
    rows = sparse.csr_array(np.roll(np.eye(2001), 1, axis=1))
    timer = threading.Timer(0.05, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        markov.reward_bounds(rows, first_state(rows), initial=0, steps=10**7)
