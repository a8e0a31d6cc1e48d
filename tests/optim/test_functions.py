import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import rosen, rosen_der, rosen_hess

from clearfit.optim import DivergenceError, Status, check_gradient, minimize

each_method = pytest.mark.parametrize(
    "method", ["gd", "cg", "BFGS", "lbfgs", "newton", "newton-cg"]
)


@each_method
@pytest.mark.parametrize(
    ("fun", "given"),
    [
        (rosen, {}),
        (rosen, {"jac": rosen_der, "hess": rosen_hess}),
        (lambda x: (rosen(x), rosen_der(x)), {}),
    ],
    ids=["value", "all", "pair"],
)
def test_rosenbrock(method, fun, given):
    result = minimize(fun, [-1.2, 1], method, **given)
    assert result.converged
    np.testing.assert_allclose(result.x, 1, atol=1e-6)


@each_method
@pytest.mark.parametrize("size", [1e-12, 1, 1e12])
def test_the_size_of_the_function_does_not_matter(method, size):
    result = minimize(lambda x: size * np.cosh(x - [3, -1]).sum(), [0, 0], method)
    assert result.converged
    np.testing.assert_allclose(result.x, [3, -1], atol=3e-4)


@each_method
def test_steps_out_of_the_domain_are_shortened(method):
    result = minimize(lambda x: 50 * x[0] - np.log(x[0]), 3, method, jac=lambda x: 50 - 1 / x)
    assert result.x[0] == pytest.approx(0.02, rel=1e-3)


@each_method
def test_a_start_on_a_hill_goes_down_and_a_start_at_the_minimum_stays(method):
    assert abs(minimize(lambda x: (x[0] ** 2 - 4) ** 2 + 1, 0.1, method).x[0]) == pytest.approx(
        2, 1e-4
    )
    assert minimize(lambda x: (x @ x, 2 * x), [0, 0], method).converged


@each_method
def test_no_minimum_or_a_wrong_gradient_is_not_convergence(method):
    assert not minimize(lambda x: (x[0], np.ones(1)), 0, method, max_iter=50).converged
    assert not minimize(lambda x: (1 + x @ x, -2 * x), [1, 2], method, max_iter=50).converged


def test_a_fixed_rate_with_its_path_and_a_callback():
    result = minimize(
        lambda x: (x @ x, 2 * x),
        [8],
        "gd",
        learning_rate=0.25,
        record_path=True,
        callback=lambda x: x[0] == 1,
    )
    assert result.status is Status.STOPPED
    assert result.history.path.ravel().tolist() == [8, 4, 2, 1]


def test_divergence():
    with pytest.raises(DivergenceError, match=r"learning_rate=1\.5.*stable rate is 0\.5"):
        minimize(lambda x: x @ x, [1], "gd", learning_rate=1.5)


@pytest.mark.parametrize(
    ("fun", "options", "message"),
    [
        (rosen, {"method": "simplex"}, "method must be"),
        (rosen, {"learning_rate": 0.1}, "only 'gd'"),
        (rosen, {"jac": lambda x: x[:1]}, "gradient has shape"),
        (lambda x: x, {}, "one number"),
        (lambda x: np.nan, {}, "not finite"),
    ],
)
def test_mistakes(fun, options, message):
    with pytest.raises(ValueError, match=message):
        minimize(fun, [0, 0], **options)


@given(st.integers(0, 999), st.floats(-3, 5))
def test_check_gradient_tells_right_from_wrong_in_any_units(seed, exponent):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((30, 3)) * [10**exponent, 1, 0]
    w = rng.standard_normal(3) / [10**exponent, 1, 1]

    def loss(w):
        return np.logaddexp(0, A @ w).mean()

    def gradient(w):
        return A.T @ (1 / (1 + np.exp(-A @ w))) / 30

    assert check_gradient(loss, gradient, w)
    assert check_gradient(lambda w: (loss(w), gradient(w)), w)
    wrong = check_gradient(loss, lambda w: gradient(w) * [1, 1.01, 1], w)
    assert not wrong
    assert "Coordinate 1" in str(wrong)
    assert not check_gradient(loss, lambda w: gradient(w) * np.nan, w)


@each_method
def test_bad_units_or_no_minimum_never_pass_for_convergence(method):
    assert not minimize(lambda x: x[0] + x[1] ** 2, [0, 1], method, max_iter=200).converged
    result = minimize(lambda x: 1 + (x[0] - 1) ** 2 + (x[1] / 1e6 - 3) ** 2, [0, 0], method)
    assert result.converged == (result.fun < 1 + 1e-6)
