import math

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mdlib import bounds, loss
from mdlib.setups import SETTINGS, Setup

every_setting = pytest.mark.parametrize("name", SETTINGS)
NORMS = {"frobenius": np.linalg.norm, "l1l2": lambda h: np.linalg.norm(h, axis=1).sum()}
entries = st.integers(-100, 100).map(lambda i: i / 100)
sizes, radii = st.integers(2, 6), st.sampled_from([0.1, 1.0, 7.0])
alphas = st.floats(-3, 2).map(lambda power: 10**power)


def gauge(setup, w):
    norms = np.linalg.norm(w, axis=1) / setup.radius
    return norms.max() if setup.domain == "product" else norms.sum()


@st.composite
def points(draw, setup):
    """Points of the domain, often with zero rows and often on its boundary."""
    w = draw(arrays(float, (setup.k, 2), elements=entries)) * setup.radius
    w *= draw(arrays(bool, (setup.k, 1)))
    return w / max(1, gauge(setup, w))


# cvxpy rounds the exponent to a fraction, and raises norms of -1e-10 to it when it reports a value.
@pytest.mark.filterwarnings("ignore:Power atom", "ignore:invalid value encountered in power")
@every_setting
@pytest.mark.parametrize("radius", [0.5, 3.0])
@pytest.mark.parametrize(("push", "binds"), [(0.01, False), (1.0, True), (5.0, True)])
def test_step_agrees_with_a_conic_solver(name, radius, push, binds):
    setup, rng = Setup(*SETTINGS[name], 5, radius), np.random.default_rng(1)
    w, g = rng.normal(size=(2, 5, 3))
    w[0] = w[1] = g[1] = 0
    w *= 0.7 / gauge(setup, w)
    c, p = (0.5, 2) if setup.potential == "euclidean" else (2 * math.e * math.log(5), setup.p)
    alpha = push * c * p * radius ** (p - 1)

    v, r = cp.Variable(w.shape), cp.Variable(5)
    linear = cp.sum(cp.multiply(alpha * g - setup.mirror(w), v))
    limit = r <= radius if setup.domain == "product" else cp.sum(r) <= radius
    objective = cp.Minimize(linear + c * cp.sum(cp.power(r, p)))
    cp.Problem(objective, [cp.norm(v, axis=1) <= r, limit]).solve(cp.CLARABEL)

    after = setup.step(w, g, alpha)
    np.testing.assert_allclose(after, v.value, atol=5e-4 * radius)
    assert math.isclose(gauge(setup, after), 1) == binds


@pytest.mark.parametrize("alpha", [0.01, 5.0])
def test_the_step_on_the_l2l2_ball_agrees_with_a_conic_solver(alpha):
    setup = Setup("euclidean", "l2l2", 5, 2.0)
    w, g = np.random.default_rng(1).normal(size=(2, 5, 3)) / 4
    v = cp.Variable(w.shape)
    objective = alpha * cp.sum(cp.multiply(g, v)) + cp.sum_squares(v - w) / 2
    cp.Problem(cp.Minimize(objective), [cp.norm(v, "fro") <= 2]).solve(cp.CLARABEL)
    np.testing.assert_allclose(setup.step(w, g, alpha), v.value, atol=1e-4)
    assert math.isclose(np.linalg.norm(setup.step(w, g, alpha)), 2) == (alpha > 1)
    for bound in (bounds.sharp_bound, bounds.general_bound, bounds.poster_bound):
        assert math.isclose(bound(setup, 100, 0.5, 3.0), math.sqrt(2) * 2 * 3 / (0.5 * 10))


@every_setting
def test_mirror_map_is_the_gradient_of_the_potential(name):
    setup = Setup(*SETTINGS[name], 4)
    w, h = np.random.default_rng(0).normal(size=(2, 4, 3))
    w[2] = 0
    slope = (setup.psi(w + 1e-6 * h) - setup.psi(w - 1e-6 * h)) / 2e-6
    assert np.vdot(setup.mirror(w), h) == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize("potential", ["euclidean", "l1l2"])
def test_unconstrained_step_is_a_gradient_step_in_the_mirror(potential):
    setup = Setup(potential, None, 4)
    w, g = 10 * np.random.default_rng(0).normal(size=(2, 4, 3))
    np.testing.assert_allclose(setup.mirror(setup.step(w, g, 0.3)), setup.mirror(w) - 0.3 * g)


@every_setting
@pytest.mark.parametrize("alpha", [1e3, 1e12, 1e100])
def test_a_huge_step_lands_on_the_boundary(name, alpha):
    setup = Setup(*SETTINGS[name], 1000)
    g = np.random.default_rng(0).normal(size=(1000, 2))
    assert gauge(setup, setup.step(np.zeros_like(g), g, alpha)) == pytest.approx(1)


@every_setting
@given(data=st.data(), k=sizes, radius=radii)
def test_moduli_are_valid(name, data, k, radius):
    setup = Setup(*SETTINGS[name], k, radius)
    v, w = data.draw(points(setup)), data.draw(points(setup))
    for norm, size in NORMS.items():
        assert setup.divergence(v, w) >= setup.sigma(norm) / 2 * size(v - w) ** 2 - 1e-10


@every_setting
@given(k=st.integers(2, 2000), radius=radii, norm=st.sampled_from(list(NORMS)))
def test_moduli_are_attained_by_rows_of_equal_norm(name, k, radius, norm):
    setup, w = Setup(*SETTINGS[name], k, radius), np.zeros((k, 2))
    w[: 1 if norm == "frobenius" else k] = 3, 4
    w /= gauge(setup, w)
    ratio = 2 * setup.divergence(0.999 * w, w) / NORMS[norm](0.001 * w) ** 2
    assert ratio == pytest.approx(setup.sigma(norm), rel=1e-3)


@every_setting
@given(data=st.data(), k=sizes, radius=radii)
def test_omega2_is_the_largest_divergence_from_zero(name, data, k, radius):
    setup, zero = Setup(*SETTINGS[name], k, radius), np.zeros((k, 2))
    assert setup.divergence(data.draw(points(setup)), zero) <= setup.omega2 * (1 + 1e-12)
    corner = zero.copy()
    corner[: k if setup.domain == "product" else 1, 0] = radius
    assert setup.divergence(corner, zero) == pytest.approx(setup.omega2)


@every_setting
@given(data=st.data(), k=sizes, radius=radii, alpha=alphas)
def test_three_point_inequality(name, data, k, radius, alpha):
    setup = Setup(*SETTINGS[name], k, radius)
    u, w = data.draw(points(setup)), data.draw(points(setup))
    g = data.draw(arrays(float, (k, 2), elements=entries))
    after, D = setup.step(w, g, alpha), setup.divergence
    assert gauge(setup, after) <= 1 + 1e-12
    assert alpha * np.vdot(g, after - u) <= D(u, w) - D(u, after) - D(after, w) + 1e-9


def share_of_allowed_cost(setup, w, g, alpha):
    """The cost of a step over alpha^2 |g_row|^2 / (2 sigma_2), with sigma_2 from the library."""
    after = setup.step(w, g, alpha)
    cost = alpha * np.vdot(g, w - after) - setup.divergence(after, w)
    allowed = bounds.sharp_bound(setup, 1) / (2 * bounds.sharp_step(setup, 1))
    return cost / (allowed * (alpha * np.linalg.norm(g, axis=1).max()) ** 2)


@every_setting
@given(data=st.data(), k=sizes, radius=radii, alpha=alphas, angle=st.floats(0, 7))
def test_sharp_one_step_inequality(name, data, k, radius, alpha, angle):
    setup = Setup(*SETTINGS[name], k, radius)
    w, y = data.draw(points(setup)), data.draw(st.integers(0, k - 1))
    g = loss.subgradient(w, np.array([math.cos(angle), math.sin(angle)]), y, rho=3 * radius)
    assert share_of_allowed_cost(setup, w, g, alpha * radius) <= 1 + 1e-4


@every_setting
def test_sharp_one_step_inequality_is_attained(name):
    setup, w = Setup(*SETTINGS[name], 50, 2.0), np.zeros((50, 1))
    w[:2, 0] = 1, -1
    w /= gauge(setup, w)
    g = loss.subgradient(w, np.ones(1), 1)
    assert share_of_allowed_cost(setup, w, g, 1e-3) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("entropy", "product", 3), "potential"),
        (("l1l2", "box", 3), "domain"),
        (("l1l2", "product", 1), "2 classes"),
        (("l1l2", "product", 3, 0.0), "radius"),
        (("l1l2", "product", 3, math.nan), "radius"),
    ],
)
def test_a_bad_setup_names_the_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        Setup(*arguments)


def test_an_unknown_norm_is_refused():
    with pytest.raises(ValueError, match="nuclear"):
        Setup("l1l2", "l1l2", 3).sigma("nuclear")
