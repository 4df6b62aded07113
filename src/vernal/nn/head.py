"""The layer that turns features into a distribution."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import eval_shape
from jaxtyping import Array

from vernal.constraints import Constraint
from vernal.core.batched import Shape
from vernal.core.calling import checked_key
from vernal.core.counts import positive_count
from vernal.core.module import Module, field, frozen_field, refuse_unknown_names
from vernal.core.skeleton import Packed
from vernal.distributions import Categorical, Distribution, Mixture
from vernal.nn.free_parameters import constrain, free_domains
from vernal.parameters.conversion import as_float, as_numbers
from vernal.parameters.declaration import Declaration, declarations, in_use


class Head(Module):
    """A linear layer whose outputs are mapped onto the parameters of any family.

    Args:
        family: A distribution class, such as `dist.Normal`.
        in_features: The length of the input vector.
        event_size: The length of a vector target. A scalar family gets that many independent
            coordinates; a `MultivariateNormal` gets a full `scale_tril`.
        num_classes: The number of labels, for a `Categorical`.
        components: If given, predict a `Mixture` of this many distributions of the family.
        fixed: Values of parameters that are not predicted. Integer parameters must be here.
        constraints: Domains to predict parameters in, in place of the family's. By default a
            Student-t's `df` stays above 2, so that predictions have a variance.
        dtype: That of the weights. The distribution is in at least float32.

    >>> head = nn.Head(dist.StudentT, 8, event_size=2, components=3, fixed={"df": 4.0}, key=key)
    >>> d = head(jnp.ones(8))
    >>> d.batch_shape, d.event_shape, d.components.batch_shape
    ((), (2,), (3,))
    """

    linear: eqx.nn.Linear
    fixed: dict[str, Any] = frozen_field()
    _domains: dict[str, Constraint] = frozen_field()
    family: type[Distribution] = field(static=True)
    _shapes: tuple[tuple[str, Shape], ...] = field(static=True)
    components: int | None = field(static=True)
    _joins_last_axis: bool = field(static=True)

    def __init__(
        self,
        family: Any,
        in_features: Any,
        *,
        key: Any,
        event_size: Any = None,
        num_classes: Any = None,
        components: Any = None,
        fixed: Mapping[str, Any] | None = None,
        constraints: Mapping[str, Any] | None = None,
        dtype: Any = None,
    ) -> None:
        check_family(family)
        fixed, overrides = dict(fixed or {}), constraints or {}
        refuse_unknown_names(family.__name__, "parameter", fixed, declarations(family))
        declared = in_use(family, [*fixed, *overrides])
        defaults = {name: declaration.predicted for name, declaration in declared.items()}
        self.family, self._domains = family, free_domains(family, defaults, fixed, overrides)
        self.components = None if components is None else positive_count(components, "components")

        # A size is needed only for what is predicted, but says the same of a fixed vector.
        sized = self._domains if event_size is None and num_classes is None else declared
        rank = max((declared[name].constraint.event_rank for name in sized), default=0)
        core, joined = _sizes(family, rank, event_size, num_classes)
        leading = (() if self.components is None else (self.components,)) + joined
        self._shapes = tuple(
            (name, domain._raw_shape(leading + core * domain.event_rank))
            for name, domain in self._domains.items()
        )
        self._joins_last_axis = bool(joined)
        self.fixed = {name: _stored(declared[name], name, v, dtype) for name, v in fixed.items()}
        self._check(leading, event_size)

        outputs = sum(math.prod(shape) for _, shape in self._shapes) + (self.components or 0)
        inputs = positive_count(in_features, "in_features")
        self.linear = eqx.nn.Linear(inputs, outputs, dtype=dtype, key=checked_key(key))

    def _check(self, leading: Shape, event_size: Any) -> None:
        """Build one prediction abstractly, so that mistakes show now and not in training."""
        name = self.family.__name__
        if not self._shapes:
            raise ValueError(f"Every parameter of {name} is fixed. Leave one to predict.")
        raw = {n: jax.ShapeDtypeStruct(shape, np.float32) for n, shape in self._shapes}
        prediction = eval_shape(lambda raw: Packed(self._unmixed(raw)), raw).unpack()
        batch_shape, event_shape = prediction.batch_shape, prediction.event_shape
        if batch_shape != leading:
            raise ValueError(
                f"The fixed values give this {name} batch_shape {batch_shape}, not {leading}. "
                "Fix scalars, or give event_size= to match their length."
            )
        if event_size is None or self._joins_last_axis or event_shape[-1:] == (event_size,):
            return
        if not event_shape:
            raise ValueError(f"A {name} is one label. Give the number of labels as num_classes=.")
        raise ValueError(
            f"The fixed values give this {name} event_shape {event_shape}. Match event_size to it."
        )

    def _unmixed(self, raw: dict[str, Array]) -> Distribution:
        return self.family(**constrain(self.family, self._domains, raw, self.fixed), **self.fixed)

    def __call__(self, x: Any, *, key: Any = None) -> Distribution:
        """The distribution for one vector of features."""
        if np.shape(x) != (self.linear.in_features,):
            raise ValueError(
                f"This Head takes one vector of {self.linear.in_features} features, but got shape "
                f"{np.shape(x)}. For a batch, use vn.apply or vn.predict."
            )
        outputs = self.linear(jnp.asarray(x))
        outputs = outputs.astype(jnp.promote_types(outputs.dtype, jnp.float32))
        ends = np.cumsum([math.prod(shape) for _, shape in self._shapes])
        *pieces, mixing_logits = jnp.split(outputs, ends)
        raw = {
            n: piece.reshape(shape) for (n, shape), piece in zip(self._shapes, pieces, strict=True)
        }
        prediction = self._unmixed(raw).to_event(int(self._joins_last_axis))
        if self.components is None:
            return prediction
        return Mixture(Categorical(logits=mixing_logits), prediction)


def _stored(declaration: Declaration, name: str, value: Any, dtype: Any) -> Any:
    """A fixed value as one leaf. Numbers and lists have no float width, so take the layer's."""
    numbers = as_numbers(value, f"fixed[{name!r}]")
    if declaration.constraint.is_discrete or not isinstance(value, list | tuple):
        return numbers
    return as_float(numbers, jnp.promote_types(jnp.result_type(dtype or float), jnp.float32))


def check_family(family: Any) -> None:
    if not (isinstance(family, type) and issubclass(family, Distribution)):
        raise TypeError(f"Head takes a distribution class, such as dist.Normal, not {family!r}.")
    if not declarations(family):
        raise TypeError(
            f"{family.__name__} declares no parameters of its own. Give Head the family inside it, "
            "with components= for a mixture or event_size= for a vector."
        )
    if any(
        f.name == "base" for f in dataclasses.fields(family) if f.name not in declarations(family)
    ):
        raise TypeError(
            f"{family.__name__} wraps another distribution. Give Head that family, and wrap its "
            "prediction in your own module."
        )


def _sizes(family: type, rank: int, event_size: Any, num_classes: Any) -> tuple[Shape, Shape]:
    """The size of a parameter's own axes, and the axis of independent coordinates if any."""
    event = () if event_size is None else (positive_count(event_size, "event_size"),)
    if num_classes is not None:
        if rank != 1:
            raise ValueError(f"{family.__name__} has no classes. For a vector, give event_size=.")
        return (positive_count(num_classes, "num_classes"),), event
    if rank > 0 and not event:
        raise ValueError(
            f"{family.__name__} has a vector parameter, whose length Head must know. Give "
            "num_classes= for labels, or event_size= for a vector target."
        )
    return (event, ()) if rank else ((), event)
