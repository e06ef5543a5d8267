"""The masses example beside emcee and NumPyro, warm-up included. Takes about 15 minutes; run nothing else meanwhile.

python scripts/benchmarks/masses.py [emcee] [numpyro]
"""

import os
import sys

import numpy as np
from sims import timed

import bandhpc as bh
from bandhpc.core.arrays import Floats
from bandhpc.examples.masses.problem import DISCREPANCY, Nuclei, model, terms

WALKERS, STEPS, BURN_IN = 24, 3000, 800


def with_emcee(posterior: bh.Posterior, start: Floats) -> Floats:
    """On our likelihood, in the coordinates that make the prior a standard normal, and with its best moves."""
    import emcee

    def log_density(z: Floats) -> Floats:
        return posterior.log_likelihood(posterior.prior.theta(z)) - (z**2).sum(axis=1) / 2

    moves = [(emcee.moves.DEMove(), 0.8), (emcee.moves.DESnookerMove(), 0.2)]
    sampler = emcee.EnsembleSampler(*start.shape, log_density, moves=moves, vectorize=True)
    sampler.run_mcmc(start, STEPS)
    return sampler.get_chain(discard=BURN_IN).swapaxes(0, 1)


def with_numpyro(posterior: bh.Posterior) -> Floats:
    """One chain of NUTS with a dense mass matrix, in the same coordinates."""
    import jax
    import jax.numpy as jnp
    from numpyro.infer import MCMC, NUTS

    jax.config.update("jax_enable_x64", True)
    data, (middle, high) = posterior.data, posterior.prior.theta(np.tile([[0.0], [1.0]], 9))
    basis, squares = terms(data.x), (data.x.T[:, :, None] - data.x.T[:, None]) ** 2

    @jax.custom_vjp
    def misfit(cov: jax.Array, residual: jax.Array) -> jax.Array:
        return forward(cov, residual)[0]

    def forward(cov: jax.Array, residual: jax.Array) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
        factor = jnp.linalg.cholesky(cov, symmetrize_input=False)
        weights = jax.scipy.linalg.cho_solve((factor, True), residual)
        return residual @ weights / 2 + jnp.log(jnp.diag(factor)).sum(), (factor, weights)

    def backward(kept: tuple[jax.Array, jax.Array], scale: jax.Array) -> tuple[jax.Array, jax.Array]:
        """In closed form, which is cheaper than differentiating the factorisation."""
        factor, weights = kept
        inverse = jax.scipy.linalg.cho_solve((factor, True), jnp.eye(len(factor)))
        return scale * (inverse - jnp.outer(weights, weights)) / 2, scale * weights

    misfit.defvjp(forward, backward)

    def potential(z: jax.Array) -> jax.Array:
        amplitude, nugget, *lengths = middle[5:] * (high[5:] / middle[5:]) ** z[5:]
        r = jnp.sqrt(5 * (squares[0] / lengths[0] ** 2 + squares[1] / lengths[1] ** 2) + 1e-300)
        cov = amplitude**2 * (1 + r + r**2 / 3) * jnp.exp(-r) + jnp.diag(nugget**2 + data.sd**2)
        return misfit(cov, data.y - (middle[:5] + (high - middle)[:5] * z[:5]) @ basis) + z @ z / 2

    ours = posterior.log_likelihood(middle)[0] + len(data) * np.log(2 * np.pi) / 2
    assert abs(potential(jnp.zeros(9)) + ours) < 1e-6
    chain = MCMC(
        NUTS(potential_fn=potential, dense_mass=True, max_tree_depth=(6, 10)),
        num_warmup=300,
        num_samples=800,
        progress_bar=False,
    )
    chain.run(jax.random.key(0), init_params=jnp.zeros(9))
    return np.asarray(chain.get_samples())[None]


def main(peers: set[str]) -> None:
    import arviz

    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # XLA takes a thread for each core that it sees
    data, drop = Nuclei.measured().split()[0].data(), model(DISCREPANCY)
    result, seconds = timed(lambda: bh.calibrate(drop, data, seed=1))
    rate, posterior = result.diagnostics.least_ess / seconds, bh.Posterior(drop, data)
    print(
        f"bandhpc: {result!r}, least ESS {result.diagnostics.least_ess:.0f} in {seconds:.0f} CPU s: {rate:.1f} a second"
    )
    start = 0.1 * np.random.default_rng(0).standard_normal((WALKERS, 9))
    for name, run in (
        ("emcee", lambda: with_emcee(posterior, start)),
        ("numpyro", lambda: with_numpyro(posterior)),
    ):
        if name in peers:
            chains, seconds = timed(run)
            ess = min(map(arviz.ess, np.moveaxis(chains, 2, 0)))
            apart = (
                posterior.prior.theta(chains.reshape(-1, 9)).mean(0) - result.theta.mean(0)
            ) / result.theta.std(0)
            print(
                f"{name}: least ESS {ess:.0f} in {seconds:.0f} CPU s: {ess / seconds:.2f} a second, means within "
                f"{np.abs(apart).max():.2f} sd of ours; bandhpc is {rate * seconds / ess:.1f}x",
                flush=True,
            )


if __name__ == "__main__":
    main(set(sys.argv[1:]) or {"emcee", "numpyro"})
