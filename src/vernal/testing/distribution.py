"""`check_distribution`."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from vernal.core.annotations import KeyLike
from vernal.core.calling import checked_key
from vernal.core.trees import is_traced
from vernal.distributions import Distribution
from vernal.distributions.compound.joint_base import has_tree_values, listed_parts
from vernal.testing.conformance import draws, structure
from vernal.testing.conformance.findings import Finding, report
from vernal.testing.conformance.gradients import check_gradients
from vernal.testing.conformance.hessians import Hessian, hessians_of
from vernal.testing.conformance.members import members_of, spaced_indices
from vernal.testing.conformance.methods import SAMPLERS, Methods
from vernal.testing.conformance.scalars import check_scalar
from vernal.testing.conformance.subject import Subject
from vernal.testing.conformance.vectors import check_vector

_MOST_MEMBERS = 16


def check_distribution(d: Distribution, *, key: KeyLike | None = None) -> None:
    """Check that a distribution is implemented correctly.

    It checks that shapes are right under JAX's transforms, that members of a batch do not affect
    each other, and that the density is normalised. It compares samples, the CDF, the survival
    function, quantiles and statistics with the density, and gradients and Hessians with finite
    differences. A method that raises `NotImplementedError` is skipped.

    If any check fails, it raises an `AssertionError` that lists every failed check. Some checks are
    statistical tests, so a correct family can fail, with a probability of at most about 1e-5.

    Args:
        d: A distribution of any batch shape. Up to 16 evenly spaced members of the batch are
            checked, and one more in which every real parameter is slightly perturbed. For a
            `Joint`, each part is checked.
        key: The random key for all sampling. The default is a fixed key.

    >>> class Exponential(dist.Distribution):
    ...     rate: jax.Array = dist.parameter(constraints.positive)
    ...     support = constraints.nonnegative
    ...
    ...     def _log_prob(self, x):
    ...         return -self.rate * x
    >>> vn.testing.check_distribution(Exponential(2.0))
    Traceback (most recent call last):
    AssertionError: Exponential fails 1 check.
    - normalisation: the density integrates to 0.5, not 1 (d: rate=2).
      _log_prob is off by -0.69315: a constant or a Jacobian is missing, or the support is wrong.
    """
    if not isinstance(d, Distribution):
        raise TypeError(
            f"check_distribution takes a distribution, such as dist.Normal(0, 1), not {d!r}."
        )
    if has_tree_values(d):
        for part in listed_parts(d.parts):
            check_distribution(part, key=key)
        return
    if any(map(is_traced, jax.tree.leaves(d))):
        raise TypeError("check_distribution needs concrete parameters. Call it outside jit.")
    if 0 in d.batch_shape + d.event_shape:
        raise ValueError(
            f"{d!r} is empty, so there is nothing to check. Give it a batch with at least one "
            "member."
        )
    key = jax.random.key(0) if key is None else checked_key(key)
    with np.errstate(all="ignore"), jax.debug_nans(False), jax.debug_key_reuse(False):
        report(d, _findings(d, key))


def _findings(d: Distribution, key: Any) -> Iterator[Finding]:
    """Each stage relies on the ones before, so some faults end the search."""
    if faults := [*structure.undeclared_arrays(d), *structure.transformed_shapes(d)]:
        yield from faults
        return
    indices = spaced_indices(d.batch_shape, _MOST_MEMBERS)
    members = members_of(d, indices)
    methods = Methods(d, members[0])
    yield from methods.findings
    if "log_prob" not in methods:
        return

    rng = np.random.default_rng(np.asarray(jax.random.key_data(key)))
    keys = [jax.random.key(seed) for seed in rng.integers(2**31, size=2).tolist()]
    subjects = [Subject(methods, member, keys, rng) for member in members]
    for subject in subjects:
        if not subject.is_valid:
            raise ValueError(f"The parameters are invalid ({subject.member}). Pass valid ones.")
    neighbour = Subject(methods, members[0].neighbour(rng), keys, rng)
    subjects += [neighbour] if neighbour.is_valid else []

    yield from structure.other_batch_shapes(d, methods, subjects[0])
    yield from structure.separate_members(methods, subjects)
    if "log_prob" not in methods:
        return
    yield from structure.transformed_values(d, methods, subjects, indices)
    hessians = hessians_of(methods, members[0])
    for subject in subjects:
        # Gradients through draws take longest, so only one member has them checked.
        for finding in _of_one_member(subject, hessians, with_draws=subject is subjects[-1]):
            yield finding._replace(seen=f"{finding.seen} ({subject.member})")


def _of_one_member(
    subject: Subject, hessians: dict[str, Hessian], with_draws: bool
) -> Iterator[Finding]:
    methods = subject.methods
    faults = list(draws.sound_draws(subject)) if "sample" in methods else []
    yield from faults
    if faults or "sample" not in methods:
        for name in SAMPLERS:
            methods.drop(name)
        subject = Subject(methods, subject.member, subject.keys, subject.rng)
    if "sample_and_log_prob" in methods:
        yield from draws.fused_draws(subject)
    yield from check_vector(subject) if methods.event_shape else check_scalar(subject)
    yield from draws.mode_against_density(subject)
    yield from draws.prob_against_log_prob(subject)
    yield from check_gradients(subject, hessians, with_draws and subject.is_resolved)
