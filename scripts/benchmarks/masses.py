"""The masses example beside emcee and NumPyro, warm-up included. Takes about 15 minutes; run nothing else meanwhile.

python scripts/benchmarks/masses.py [emcee] [numpyro]

ESS is by each run's own count, pooled over parameters.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from choices import chosen
from peers import Density, Peer, emcee_stages, jax_in_double_precision, nuts
from trials import our_trial, peer_trial, seconds_to

import bandhpc as bh
from bandhpc.examples.masses.problem import DISCREPANCY, Nuclei, model, terms

WALKERS, LONGEST = 24, 400  # CPU seconds for a peer


def potential_of(posterior: bh.Posterior) -> Callable[[Any], Any]:
    """Our likelihood in JAX, in the coordinates that make the prior a standard normal."""
    jnp = jax_in_double_precision()
    import jax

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
    return potential


def main(peers: list[str]) -> None:
    data, drop = Nuclei.measured().split()[0].data(), model(DISCREPANCY)
    ours, _ = our_trial(lambda: bh.calibrate(drop, data, seed=1))
    rate = ours.ess / ours.seconds
    print(
        f"bandhpc: ESS {ours.ess:.0f} in {ours.seconds:.0f} CPU s: {rate:.1f} a second; converged: {ours.converged}"
    )
    makers = {
        "emcee": lambda: Peer(("emcee",), partial(emcee_stages, walkers=WALKERS)),
        "numpyro": lambda: nuts(potential_of(bh.Posterior(drop, data))),
    }
    for name in sorted(peers):
        if not (found := peer_trial(makers[name](), Density.of(drop, data), 0, ours.ess, LONGEST)):
            print(f"{name}: no draws after {LONGEST} CPU s", flush=True)
            continue
        theirs = found[0]
        apart = np.abs(np.subtract(theirs.means, ours.means) / ours.sds).max()
        print(
            f"{name}: ESS {theirs.ess:.0f} in {theirs.seconds:.0f} CPU s, means within {apart:.2f} sd of ours; "
            f"bandhpc is {seconds_to(ours.ess, [theirs], theirs.ess) / ours.seconds:.1f}x sooner at its ESS",
            flush=True,
        )


if __name__ == "__main__":
    main(chosen(__doc__, ["emcee", "numpyro"]))
