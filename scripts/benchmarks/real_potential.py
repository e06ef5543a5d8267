"""Our emulator's likelihood written again in JAX, for samplers that need its gradient."""

from collections.abc import Callable
from typing import Any

import numpy as np
from peers import Density, jax_in_double_precision
from scipy import linalg

import bandhpc as bh
from bandhpc.emulation.process import JITTER, Training, inverse_factor

# An explicit inverse loses four digits of a variance where a nugget is small.
TOLERANCE = {"rtol": 3e-3, "atol": 1e-2}


def potential_of(model: bh.Model, data: bh.Data) -> Callable[[Any], Any]:
    """z (p,) -> -ln posterior, up to a constant. Like ours it works in the k components, whatever the data's size."""
    jnp = jax_in_double_precision()
    import jax

    fit, root = model.predictor.fit, model.predictor.root
    assert not fit.box.knees.any() and model.predictor.transforms.linear
    scales, (amplitudes, nuggets) = np.exp(fit.hyperparameters[:, :-2]), np.exp(fit.hyperparameters[:, -2:]).T
    nuggets = nuggets + JITTER * amplitudes
    factors = np.array(
        [
            inverse_factor(Training(fit.points, scores, noise), hyperparameters)
            for scores, noise, hyperparameters in zip(
                fit.scores.T, fit.noise.T, fit.hyperparameters, strict=True
            )
        ]
    )
    inverses = factors.mT @ factors
    weights = np.einsum("kmn,nk->km", inverses, fit.scores)
    constant = np.linalg.cholesky(data.cov + fit.dropped @ fit.dropped.T + np.diag(fit.loose))
    axes, basis = np.linalg.qr(linalg.solve_triangular(constant, fit.basis, lower=True))
    y = linalg.solve_triangular(constant, data.y - fit.offset, lower=True) @ axes
    correlations = np.eye(len(y)) if root is None else root @ root.T

    distributions = [each for _, each in model.prior.items()]
    assert {each.dist.name for each in distributions} <= {"uniform", "norm"}
    uniform = np.array([each.dist.name == "uniform" for each in distributions])
    centres, sds = np.array([(each.mean(), each.std()) for each in distributions]).T

    def potential(z: Any) -> Any:
        theta = centres + sds * jnp.where(uniform, np.sqrt(3) * jax.lax.erf(z / np.sqrt(2)), z)
        s = jnp.sqrt(scales**2 @ ((theta - fit.box.centre) * fit.box.scale - fit.points).T ** 2 + 1e-300)
        covariances = amplitudes[:, None] * (1 + s + s**2 / 3) * jnp.exp(-s)
        # The gradient of c' A c is 2 A c, so one pass over the large matrices gives the value and the gradient.
        held = jax.lax.stop_gradient(covariances)
        explained = ((2 * covariances - held) * jnp.einsum("kmn,kn->km", inverses, held)).sum(axis=1)
        spread = basis * jnp.sqrt((jnp.maximum(amplitudes - explained, 0) + nuggets) * fit.inflation)
        lower = jnp.linalg.cholesky(np.eye(len(y)) + spread @ correlations @ spread.T)
        residual = y - basis @ (weights * covariances).sum(axis=1)
        white = jax.scipy.linalg.solve_triangular(lower, residual, lower=True)
        return (white @ white + z @ z) / 2 + jnp.log(jnp.diag(lower)).sum()

    density, z = Density.of(model, data), np.random.default_rng(0).standard_normal((8, len(centres)))
    values, slopes = map(np.asarray, jax.jit(jax.vmap(jax.value_and_grad(potential)))(z))
    ours = [np.vecdot(each, each) / 2 - density.at(each) for each in (z, 1.0001 * z, 0.9999 * z)]
    assert np.allclose(values - values.min(), ours[0] - ours[0].min(), **TOLERANCE)
    assert np.allclose(np.vecdot(slopes, z), (ours[1] - ours[2]) / 0.0002, **TOLERANCE)
    return potential
