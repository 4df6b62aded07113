"""`sample_posterior`: from an ensemble of optima to one of posterior draws."""

import math
import sys
from collections.abc import Callable
from typing import Any, Literal, overload

import equinox as eqx
import jax
from jaxtyping import PyTree

from vernal.core.annotations import Count, KeyLike, Model, Scalar
from vernal.core.calling import checked_key
from vernal.core.counts import positive_count
from vernal.core.extras import require
from vernal.core.stacking import stack
from vernal.core.trees import is_traced
from vernal.data import columns
from vernal.data.batches import yields_batches
from vernal.data.splits import read_data
from vernal.data.table import Table
from vernal.distributions import Distribution, Normal
from vernal.ensemble.members import Ensemble
from vernal.objectives import nll
from vernal.posterior.diagnostics import Diagnostics, warn_of_faults
from vernal.train.feeding import check_data
from vernal.train.state import check_trainable

Prior = Distribution | Callable[[PyTree], Scalar]


@overload
def sample_posterior(
    model: Model,
    data: PyTree,
    *,
    key: KeyLike,
    samples: Count = ...,
    prior: Prior | None = ...,
    steps: Count | None = ...,
    warmup: Count | None = ...,
    batch_size: Count | None = ...,
    step_size: float | None = ...,
    diagnostics: Literal[False] = ...,
    progress: bool = ...,
) -> Ensemble: ...


@overload
def sample_posterior(
    model: Model,
    data: PyTree,
    *,
    key: KeyLike,
    samples: Count = ...,
    prior: Prior | None = ...,
    steps: Count | None = ...,
    warmup: Count | None = ...,
    batch_size: Count | None = ...,
    step_size: float | None = ...,
    diagnostics: Literal[True],
    progress: bool = ...,
) -> tuple[Ensemble, Diagnostics]: ...


def sample_posterior(
    model: Model,
    data: PyTree,
    *,
    key: KeyLike,
    samples: Count = 200,
    prior: Prior | None = None,
    steps: Count | None = None,
    warmup: Count | None = None,
    batch_size: Count | None = None,
    step_size: float | None = None,
    diagnostics: bool = False,
    progress: bool = True,
) -> Ensemble | tuple[Ensemble, Diagnostics]:
    """Start a Markov chain at each trained member, and return an `Ensemble` of posterior draws.

    The sampler is BlackJAX's microcanonical Langevin Monte Carlo. It samples only the trainable
    `params`, with the model in inference mode. A chain that diverges is dropped, with a warning.

    Args:
        model: A trained `Ensemble` of modules that return distributions, or one such module.
        data: The training data, as for `fit`, but not an iterable of batches. A weight says how
            many times its target was seen.
        key: The random key for the draws.
        samples: The number of members in the result.
        prior: A scalar distribution that every parameter follows, by default `Normal(0, 1)`; or a
            function from the `params` of one member to their log density.
        steps: The number of steps of each chain after its warm-up, which are thinned to give the
            samples. By default 2,000, or 20,000 with batches, and at least 10 for each draw.
        warmup: The number of warm-up steps, in which the sampler is tuned. By default 1,200, or
            4,000 with batches.
        batch_size: If given, use stochastic gradient Langevin dynamics on batches of this size,
            which suits large data.
        step_size: With batches, the step size as a fraction of the inverse of the largest
            curvature. By default 0.05. A smaller one is more exact, and mixes more slowly.
        diagnostics: Whether to return the chains' `Diagnostics` after the ensemble.
        progress: Whether to show a progress bar, and a summary of the diagnostics after it.

    >>> y = jnp.array([1.0, 2.0, 3.0])
    >>> model = nn.Learnable(dist.Normal(2.0, 1.0), fixed={"scale": 1.0})
    >>> posterior = vn.sample_posterior(model, y, key=key, progress=False)
    >>> len(posterior), round(2 * float(posterior().mean())) / 2
    (200, 1.5)
    """
    require("blackjax", "posterior", "sample_posterior needs BlackJAX")
    from vernal.posterior.chains import Chains

    samples, prior = positive_count(samples, "samples"), _checked_prior(prior)
    steps, warmup, batch_size = (
        None if value is None else positive_count(value, name)
        for name, value in {"steps": steps, "warmup": warmup, "batch_size": batch_size}.items()
    )
    _check_arguments(model, data, checked_key(key), batch_size, step_size)
    inferring = eqx.nn.inference_mode(model)
    read = read_data(model, data, None, 0.0, keeps_digits=True)
    check_data(read, inferring, nll, nll)
    members = model.members if isinstance(model, Ensemble) else stack([model])
    table = read.windows.counted_once() if read.windows else Table(read.dataset)
    chains = Chains(members, prior, table, key, batch_size, step_size)
    posterior, found = chains.run(samples, steps, warmup, progress)
    if progress:
        print(found, file=sys.stderr)
    warn_of_faults(found)
    columns.remember(posterior, columns.names_after(model, read.names))
    return (posterior, found) if diagnostics else posterior


def _checked_prior(prior: Any) -> Any:
    if not isinstance(prior, Distribution):
        if prior is not None and (hasattr(prior, "log_prob") or not callable(prior)):
            raise TypeError(
                f"prior must be one of Vernal's distributions or a function, not {prior!r}. For a "
                "normal prior of scale s, pass dist.Normal(0.0, s)."
            )
        return Normal(0.0, 1.0) if prior is None else prior
    if prior.batch_shape or prior.event_shape or prior._has_atoms:
        raise ValueError(
            f"prior must be a continuous distribution of one number, not {prior!r}. To treat the "
            "parameters differently, pass a function from them to their log density."
        )
    return prior


def _check_arguments(model: Any, data: Any, key: Any, batch_size: Any, step_size: Any) -> None:
    if not callable(model):
        raise TypeError(
            f"sample_posterior takes a model, not a {type(model).__name__}. Pass run.model of a "
            "run, or model_ of an estimator."
        )
    check_trainable(model)
    if any(map(is_traced, jax.tree.leaves((model, data, key)))):
        raise TypeError("sample_posterior cannot run under jit or vmap. Call it outside them.")
    if data is None or yields_batches(data):
        raise TypeError(
            "sample_posterior needs all its data, to count them and pass over them. Give arrays, "
            "and batch_size= if they are large."
        )
    if step_size is not None and batch_size is None:
        raise ValueError("Without batches the step size is tuned. Drop step_size.")
    if step_size is not None and not 0 < step_size < math.inf:
        raise ValueError(f"step_size must be positive, not {step_size}. Try 0.05.")
