"""The reference cases: published examples, and constructions done in exact arithmetic."""

import numpy as np
import pytest
from scipy import sparse

from fjperf import markov
from reference import chains
from reference_cases import cases

LAYOUTS = pytest.mark.parametrize("layout", [np.array, sparse.csr_array])


def each(kind):
    listed = [(case["input"], case["expected"], case["rtol"]) for case in cases("markov", kind)]
    return pytest.mark.parametrize(("given", "expected", "rtol"), listed)


def assert_chain(bound, expected, rtol):
    for name in {"Q", "a", "b"} & set(expected):
        got = bound.toarray() if name == "Q" else getattr(bound, name)
        np.testing.assert_allclose(got, expected[name], rtol=rtol, atol=1e-12)
    law = np.array(expected["pi"])
    assert np.all(np.abs(bound.stationary() - law) <= np.where(law, rtol * law, 1e-12))


@LAYOUTS
@each("classify")
def test_classify(layout, given, expected, rtol):
    P = layout(given["P"])
    assert expected == {
        "st_monotone": markov.is_monotone(P),
        "icx_monotone": markov.is_monotone(P, "icx"),
        "class_c": markov.ClassC.from_matrix(P, generalized=False) is not None,
        "generalised_class": markov.ClassC.from_matrix(P) is not None,
    }


@each("compare")
def test_compare(given, expected, rtol):
    assert expected == {
        order: markov.dominates(given["y"], given["x"], order) for order in expected
    }


@each("class_stationary")
def test_class_stationary(given, expected, rtol):
    assert_chain(markov.ClassC(**given), expected, rtol)


@each("class_transient")
def test_class_transient(given, expected, rtol):
    law = markov.ClassC(*map(given.get, "abr")).transient(given["x0"], given["t"])
    np.testing.assert_allclose(law, expected["x"], rtol=rtol)


@each("class_ctmc")
def test_class_transient_continuous(given, expected, rtol):
    law = markov.ClassC(*map(given.get, "abr")).transient_continuous(given["x0"], given["z"])
    np.testing.assert_allclose(law, expected["x"], rtol=rtol)


@LAYOUTS
@each("class_bound")
def test_class_bound(layout, given, expected, rtol):
    options = given | {"P": layout(given["P"]), "rule": given["rule"] or "first"}
    assert_chain(markov.class_bound(**options), expected, rtol)


@LAYOUTS
@each("st_bound")
def test_st_bound(layout, given, expected, rtol):
    P = np.array(given["P"])
    P = (P + np.eye(len(P))) / 2 if given["lazy"] else P
    assert_chain(markov.st_bound(layout(P), side=given["side"]), expected, rtol)


@LAYOUTS
@each("rare_event")
def test_rare_event(layout, given, expected, rtol):
    P = layout(given["P"])
    got = {side: markov.st_bound(P, side=side).stationary()[-1] for side in ("lower", "upper")}
    assert got | {"exact": markov.stationary(P)[-1]} == pytest.approx(expected, rel=rtol, abs=0)


@LAYOUTS
@each("pattern_bound")
def test_pattern_bound(layout, given, expected, rtol):
    options = given | {"P": layout(given["P"])}
    if "error" not in expected:
        assert_chain(markov.st_bound(**options), expected, rtol)
        return
    with pytest.raises(markov.PatternError, match=f"row {expected['row']} ") as caught:
        markov.st_bound(**options)
    error = caught.value
    assert {"error": error.reason, "row": error.row, "column": error.column} == expected


@LAYOUTS
@each("lumped_bound")
def test_lumped_bound(layout, given, expected, rtol):
    bound = markov.st_bound(layout(given["P"]), levels=given["level"], side=given["side"])
    assert_chain(bound, expected, rtol)


@LAYOUTS
@each("icx_bound")
def test_icx_bound(layout, given, expected, rtol):
    assert_chain(markov.icx_bound(layout(given["P"]), rule=given["rule"]), expected, rtol)


@each("application")
def test_application(given, expected, rtol):
    P, reward, states = chains.repair() if given["model"] == "repair" else chains.fork_join()
    if given["model"] == "repair":
        keys = states.sum(axis=0)
    else:
        keys = 3 * states.max(axis=0) - np.minimum(np.ptp(states, axis=0), 2)
    levels = np.unique(keys, return_inverse=True)[1]
    lazy = (P + sparse.eye_array(reward.size)) / 2
    got = {"exact": markov.stationary(P) @ reward}
    for side in "lower", "upper":
        law = markov.st_bound(lazy, levels=levels, side=side).stationary()
        got[side] = law[levels[reward > 0].min() :].sum()
    assert got == pytest.approx(expected, rel=rtol, abs=0)
