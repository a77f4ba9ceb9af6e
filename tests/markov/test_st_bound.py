import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from exact_chains import any_chains, exact_chain, exact_laws, rational, tails
from fjperf import markov
from fjperf.markov import _st_bound, patterns
from reference import chains
from reference import markov as reference

LAYOUTS = pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
SIDES = pytest.mark.parametrize("side", ["upper", "lower"])
# The odds of a bound are exact; its probabilities are a few roundings from them.
SLACK = 1 + Fraction(1, 10**15)


def assert_ordered(low, high, slack=SLACK):
    assert np.all(tails(low) <= slack * tails(high))
    assert np.all(tails(high[..., ::-1]) <= slack * tails(low[..., ::-1]))


def assert_bounds(bound, P, side):
    Q = rational(bound.toarray())
    assert np.all(Q >= 0)
    assert np.all(abs(Q.sum(axis=1) - 1) < 1e-15)
    assert_ordered(Q[:-1], Q[1:])
    way = 1 if side == "upper" else -1
    assert_ordered(*(exact_chain(P), Q)[::way])
    for law in exact_laws(P):
        assert_ordered(*(law, rational(bound.stationary()))[::way], slack=SLACK**100)


def spell(name, n, side, cut):
    """A standard pattern, and its letters from the definition."""
    i, j = np.indices((n, n))
    sizes = [size for size in (cut, n - cut) if size]
    ends = np.cumsum(sizes if side == "upper" else sizes[::-1])
    block = np.searchsorted(ends, np.arange(n), side="right")
    pattern, letters = {
        "hessenberg": (patterns.hessenberg(), np.where(j < i - 1, "0", "*")),
        "irreducible": (patterns.irreducible(), np.select([j > i, j == i - 1], ["w", "1"], "*")),
        "complement": (patterns.complement(cut), np.where((cut <= j) & (j < i), "0", "*")),
        "single_input": (
            patterns.single_input(sizes),
            np.where((block[i] != block[j]) & ~np.isin(j + 1, ends), "0", "*"),
        ),
    }[name]
    return pattern, ["".join(row) for row in (letters if side == "upper" else letters[::-1, ::-1])]


def outcome(P, **options):
    try:
        return markov.st_bound(P, **options)
    except markov.PatternError as error:
        return error.args


@LAYOUTS
@SIDES
@given(P=any_chains())
def test_the_optimal_bound_is_valid_and_least(layout, side, P):
    bound = markov.st_bound(layout(P), side=side)
    assert sparse.issparse(bound.matrix) == (layout is not np.array)
    assert_bounds(bound, P, side)
    flip = (slice(None, None, 1 if side == "upper" else -1),) * 2
    least = np.maximum.accumulate(tails(P[flip]), axis=0)
    np.testing.assert_allclose(tails(bound.toarray()[flip]), least, rtol=1e-14)


@LAYOUTS
@SIDES
@given(P=any_chains(), seed=st.integers(0, 999), eps=st.sampled_from([2**-30, 1, 1e-40]))
def test_any_pattern_is_met_or_cannot_be(layout, side, P, seed, eps):
    letters = np.random.default_rng(seed).choice(list("01ws" + "*" * (seed % 30)), P.shape)
    pattern = ["".join(row) for row in letters]
    bound = outcome(layout(P), side=side, pattern=pattern, eps=eps)
    way = 1 if side == "upper" else -1
    expected = reference.pattern_bound(P[::way, ::way], [row[::way] for row in pattern[::way]], eps)
    assert (expected is None) == isinstance(bound, tuple)
    if expected is not None:
        assert_bounds(bound, P, side)
        Q = bound.toarray()
        assert not Q[(letters == "0") | ((letters == "s") & (P == 0))].any()
        assert Q[(letters == "1") | (np.isin(letters, ["s", "w"]) & (P > 0))].all()
        np.testing.assert_allclose(Q, expected[::way, ::way], atol=1e-14)


def is_feasible(P, letters):
    """Whether a linear programme finds a compliant monotone bound with forced entries above 0."""
    from scipy.optimize import linprog

    n = len(P)
    to_tails, rises = np.triu(np.ones((n, n))), np.diff(np.eye(n), axis=0)
    floors = np.vstack([np.kron(np.eye(n), to_tails), np.kron(rises, to_tails)])
    limits = np.r_[tails(P).ravel(), np.zeros(n * (n - 1))]
    ranges = [{"0": (0, 0), "1": (1e-4, 1), "*": (0, 1)}[letter] for letter in letters.ravel()]
    sums = np.kron(np.eye(n), np.ones(n))
    return linprog(np.zeros(n * n), -floors, -limits, sums, np.ones(n), ranges).success


def test_a_pattern_fails_only_if_no_bound_exists():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(150):
        P, letters = rng.multinomial(4, [0.25] * 4, 4) / 4, rng.choice(list("01*****"), (4, 4))
        verdicts.append(not isinstance(outcome(P, pattern=map("".join, letters)), tuple))
        assert verdicts[-1] == is_feasible(P, letters)
    assert 20 < sum(verdicts) < 130


@LAYOUTS
@SIDES
@pytest.mark.parametrize("name", ["hessenberg", "irreducible", "complement", "single_input"])
@given(P=any_chains(), cut=st.integers(1, 7))
def test_standard_patterns_are_their_letters(layout, side, name, P, cut):
    pattern, letters = spell(name, len(P), side, min(cut, len(P)))
    bound, expected = (
        outcome(layout(P), side=side, pattern=pattern),
        outcome(P, side=side, pattern=letters),
    )
    if isinstance(expected, tuple):
        assert (name, bound) == ("irreducible", expected)
    else:
        np.testing.assert_allclose(bound.toarray(), expected.toarray(), rtol=1e-14)
        np.testing.assert_allclose(bound.stationary(), expected.stationary(), rtol=1e-13)


@SIDES
@pytest.mark.parametrize(
    "pattern", [patterns.hessenberg(), patterns.complement(2), patterns.single_input([10] * 60)]
)
def test_the_solver_of_each_pattern_balances_a_larger_chain(side, pattern):
    bound = pickle.loads(
        pickle.dumps(markov.st_bound(chains.dense(600), side=side, pattern=pattern))
    )
    law = bound.stationary()
    assert law.sum() == pytest.approx(1)
    np.testing.assert_allclose(law @ bound.toarray(), law, rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize(
    "pattern", [patterns.hessenberg(), patterns.complement(1), patterns.single_input([4] * 50_000)]
)
def test_standard_patterns_stay_sparse(pattern):
    n = 200_000
    resets = sparse.csr_array((np.full(n, 0.5), (np.arange(n), np.zeros(n, int))), shape=(n, n))
    bound = markov.st_bound(chains.band(n, 2, 0.1) / 2 + resets, pattern=pattern)
    law = bound.stationary()
    np.testing.assert_allclose(law @ bound.matrix, law, rtol=1e-10, atol=1e-300)


@SIDES
def test_spelled_out_patterns_on_sparse_rows_match_dense_ones(side):
    P = chains.band(700, 3)
    _, letters = spell("complement", 700, side, 30)
    bound = markov.st_bound(P, side=side, pattern=letters)
    assert sparse.issparse(bound.matrix)
    np.testing.assert_array_equal(
        bound.toarray(), markov.st_bound(P.toarray(), side=side, pattern=letters).toarray()
    )
    letters[650] = letters[50] = "0" * 700
    assert outcome(P, side=side, pattern=letters)[1] == (50 if side == "upper" else 650)


@LAYOUTS
@SIDES
@given(P=any_chains(), seed=st.integers(0, 999))
def test_the_lumped_bound_is_its_definition(layout, side, P, seed):
    keys = np.random.default_rng(seed).integers(4, size=len(P))
    levels = np.unique(keys, return_inverse=True)[1]
    bound = markov.st_bound(layout(P), side=side, levels=levels)
    members = np.eye(levels.max() + 1, dtype=int)[levels]
    Q, way = rational(bound.toarray()), 1 if side == "upper" else -1
    assert_ordered(*(exact_chain(P) @ members, Q[levels])[::way])
    assert_ordered(Q[:-1], Q[1:])
    reach = tails((P @ members)[:, ::way])
    least = np.maximum.accumulate([reach[column > 0].max(axis=0) for column in members.T[::way]])
    np.testing.assert_allclose(tails(bound.toarray()[::way, ::way]), least, rtol=1e-14)


def test_many_levels_in_any_order_give_the_optimal_bound():
    P, order = chains.scattered(300, 5), np.random.default_rng(0).permutation(300)
    lumped = markov.st_bound(P[order][:, order], levels=order, pattern=patterns.hessenberg())
    expected = markov.st_bound(P, pattern=patterns.hessenberg())
    np.testing.assert_allclose(lumped.toarray(), expected.toarray(), atol=1e-14)


def test_the_state_that_traps_a_lumped_bound_is_reported():
    P, _, queues = chains.fork_join()
    bound = markov.st_bound(P, levels=queues.max(axis=0))
    assert bound.is_trivial
    assert list(queues[:, bound.trap]) == [30, 30]
    assert "trapped by state 960" in repr(bound)
    free = markov.st_bound(chains.band(20), levels=np.arange(20) // 2)
    assert (free.trap, free.is_trivial, markov.st_bound(P).is_trivial) == (None, False, False)


def test_a_sparse_bound_that_fills_in_is_sized_first(monkeypatch):
    P = sparse.lil_array(sparse.eye_array(400))
    P[0] = np.full(400, 1 / 400)
    np.testing.assert_allclose(
        markov.st_bound(P).toarray(), reference.st_bound(P.toarray()), atol=1e-13
    )
    monkeypatch.setattr(_st_bound, "MAX_FILL", 1000)
    with pytest.raises(ValueError, match=r"more than the limit of 1,799 entries.*use levels"):
        markov.st_bound(P)


def test_too_large_an_eps_is_not_taken_for_an_impossible_pattern():
    with pytest.raises(ValueError, match="eps is too large"):
        markov.st_bound(chains.dense(1100), pattern=["1" * 1100] * 1100, eps=1)


def test_pattern_errors_pickle():
    error = pickle.loads(pickle.dumps(markov.PatternError("no_mass", 2, 0)))
    assert (error.reason, error.row, error.column) == ("no_mass", 2, 0)
