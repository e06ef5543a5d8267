"""Every solver against the dense formula in 80 digits, in any units and near to singular."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import random_covariance

from bandhpc.core.covariance import Dense, Diagonal
from bandhpc.core.terms import Parts
from bandhpc.solvers.constant import ConstantSolver
from bandhpc.solvers.projected import ProjectedSolver
from bandhpc.solvers.structured import LARGEST_BATCHED, BadCovarianceError, Solver

BATCH = 2
OWN_KEYS, ONE_KEY = np.arange(BATCH, dtype=float)[:, None], np.zeros((BATCH, 0))

repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=100)
seeds, sizes = st.integers(0, 2**32).map(np.random.default_rng), st.integers(1, 9)
decimals = np.frompyfunc(Decimal, 1, 1)


def exact(rows, matrix, columns=()):
    """R C^-1 R' and ln det C, for C = matrix + columns' columns, by elimination."""
    size = len(matrix)
    with localcontext(prec=80):
        rows, columns = decimals(rows), decimals(np.reshape(columns, (-1, size)))
        corner = decimals(np.zeros((len(rows), len(rows))))
        work, logs = np.block([[decimals(matrix) + columns.T @ columns, rows.T], [rows, corner]]), 0
        for _ in range(size):
            logs += work[0, 0].ln()
            work = work[1:, 1:] - np.outer(work[1:, 0] / work[0, 0], work[0, 1:])
    return -work.astype(float), float(logs)


def exact_density(residual, matrix, columns=()):
    products, log_determinant = exact(residual[None], matrix, columns)
    return -(products[0, 0] + log_determinant + len(residual) * np.log(2 * np.pi)) / 2


def any_units(rng, size):
    return 10.0 ** rng.uniform(-12, 12, size)


def small_errors(rng, size, digits, correlated):
    """A covariance of which some rows, or all, have an sd of 10^-digits, and a draw from it for each point."""
    sd = np.where(rng.random(size) < rng.choice([0.3, 1.0]), 10.0**-digits, 1.0)
    shape = random_covariance(rng, size) if correlated else np.eye(size)
    return shape * np.outer(sd, sd), rng.multivariate_normal(np.zeros(size), shape, BATCH) * sd


@repeatable
@given(seeds, sizes, st.integers(0, 11), st.integers(0, 10), st.booleans(), st.booleans())
def test_shared_errors_that_dwarf_the_rest(rng, size, rank, digits, correlated, repeated):
    matrix, noise = small_errors(rng, size, digits, correlated)
    columns, units = rng.standard_normal((BATCH, rank, size)), any_units(rng, size)
    if repeated:
        columns[:, 1:2] = 2 * columns[:, :1]
    residuals = (noise + np.einsum("br,brn->bn", rng.standard_normal((BATCH, rank)), columns)) * units
    matrix, columns = matrix * np.outer(units, units), columns * units
    parts = Parts.of(Dense(matrix) if correlated else Diagonal(np.diag(matrix)))
    parts += Parts(columns=(columns,) if rank else ())
    expected = [exact_density(*each) for each in zip(residuals, BATCH * [matrix], columns, strict=True)]
    for keys in (OWN_KEYS, ONE_KEY):
        found = Solver(size).log_density(residuals, parts, keys)
        assert found == pytest.approx(expected, abs=1e-6 + 10.0 ** (digits - 13))


@settings(repeatable, max_examples=40)
@given(seeds, sizes, st.integers(1, 4), st.integers(0, 9), st.booleans())
def test_products_of_several_rows(rng, size, rank, digits, correlated):
    matrix, noise = small_errors(rng, size, digits, correlated)
    columns = rng.standard_normal((rank, size))
    rows = noise + rng.standard_normal((BATCH, rank)) @ columns
    parts = Parts.of(Dense(matrix) if correlated else Diagonal(np.diag(matrix))) + Parts(columns=(columns,))
    products, log_determinants = Solver(size).products(rows[None], parts, ONE_KEY[:1])
    expected, log_determinant = exact(rows, matrix, columns)
    assert products[0] == pytest.approx(expected, abs=1e-4)
    assert log_determinants[0] == pytest.approx(log_determinant, abs=1e-4)


@settings(repeatable, max_examples=40)
@given(seeds, st.sampled_from([2, 3, 9, 20]), st.integers(0, 20))
def test_a_smooth_kernel_is_as_accurate_as_its_entries_allow_or_refused(rng, size, digits):
    x, units, nugget = rng.random(size), any_units(rng, size), 10.0**-digits
    shape = np.exp(-(np.subtract.outer(x, x) ** 2)) + nugget * np.eye(size)
    residuals = rng.multivariate_normal(np.zeros(size), shape, BATCH, check_valid="ignore") * units
    matrix, least = shape * np.outer(units, units), np.linalg.eigvalsh(shape)[0]
    for keys in (OWN_KEYS, ONE_KEY):
        try:
            found = Solver(size).log_density(residuals, Parts.of(Dense(matrix)), keys)
        except BadCovarianceError:
            assert least < 1e-13
            continue
        if least < 1e-15:  # which the rounding of the entries decides
            continue
        expected = pytest.approx(
            [exact_density(each, matrix) for each in residuals], abs=1e-9 + 1e-14 / least
        )
        assert found == expected
        assert ConstantSolver(Dense(matrix)).log_density(residuals) == expected


@repeatable
@given(seeds, sizes, st.integers(1, 11), st.integers(0, 4), st.integers(0, 9), st.booleans(), st.booleans())
def test_components_whose_errors_dwarf_the_datas(rng, size, kept, dropped, digits, correlated, rooted):
    matrix, noise = small_errors(rng, size, digits, correlated)
    units, root = any_units(rng, size), np.linalg.cholesky(random_covariance(rng, kept)) if rooted else None
    basis, residual = (rng.standard_normal((size, count)) * units[:, None] for count in (kept, dropped))
    sd, matrix = 10.0 ** rng.uniform(-4, 0, (BATCH, kept)), matrix * np.outer(units, units)
    y = noise[0] * units + residual @ rng.standard_normal(dropped)
    mixing = np.eye(kept) if root is None else root
    means = sd * (rng.standard_normal((BATCH, kept)) @ mixing.T)
    constant = Dense(matrix) if correlated else Diagonal(np.diag(matrix))
    found = ProjectedSolver(y, constant, basis, residual, root).log_density(means, sd**2)
    expected = [
        exact_density(y - basis @ mean, matrix, np.hstack([(basis * own) @ mixing, residual]).T)
        for mean, own in zip(means, sd, strict=True)
    ]
    assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("keys", [OWN_KEYS, ONE_KEY], ids=["batched", "factored"])
def test_a_repeated_row_is_refused_however_it_rounds(keys):
    rng = np.random.default_rng(0)
    for _ in range(30):
        columns = rng.standard_normal((5, 2))[:, [0, 1, 1]] * any_units(rng, 3)
        with pytest.raises(BadCovarianceError, match="not positive definite"):
            Solver(3).log_density(np.ones((BATCH, 3)), Parts.of(Dense(columns.T @ columns)), keys)


@pytest.mark.parametrize("size", [3, LARGEST_BATCHED + 1])
@pytest.mark.parametrize("blocks", [False, True])
@pytest.mark.parametrize("columns", [False, True])
def test_an_infinite_variance_gives_zero_likelihood_at_its_point_alone(size, blocks, columns):
    variances, shift = np.ones((BATCH, size)), np.ones((1, size))
    variances[0, 1] = np.inf
    parts = Parts(variances, blocks * (Dense(np.eye(size)).block,), columns * (shift,))
    found = Solver(size).log_density(np.ones((BATCH, size)), parts, OWN_KEYS)
    finite = exact_density(np.ones(size), (1.0 + blocks) * np.eye(size), columns * shift)
    assert found == pytest.approx([-np.inf, finite])
