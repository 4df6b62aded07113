"""The layer that turns features into a distribution."""

import math
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import eval_shape
from jax.typing import DTypeLike
from jaxtyping import Array

from vernal.constraints import Constraint
from vernal.core.annotations import Count, KeyLike, Numeric, Self
from vernal.core.batched import Shape, held_flags, padded_to
from vernal.core.calling import checked_key
from vernal.core.counts import positive_count
from vernal.core.module import Module, field, frozen_field, refuse_unknown_names
from vernal.core.precision import at_least_float32
from vernal.core.skeleton import Packed, split
from vernal.distributions import Categorical, Distribution, Mixture, Wrapper
from vernal.nn.learnable import Fixed
from vernal.parameters.conversion import as_float, as_numbers
from vernal.parameters.declaration import Declaration, declarations, in_use
from vernal.parameters.free import constrain, free_domains, split_vector
from vernal.parameters.template import Template


class Head(Module):
    """A linear layer whose outputs are mapped onto the parameters of any distribution.

    Args:
        family: A distribution class, such as `dist.Normal`, or an instance to use as a template,
            which may be a compound. A template gives the structure, the shape of each parameter,
            and the initial prediction for an input of zeros. Its integer parameters and its
            censoring or truncation bounds stay fixed.
        in_features: The length of the input vector.
        key: The random key for the initial weights.
        event_size: The length of a vector target. A scalar family gets that many independent
            coordinates; a `MultivariateNormal` gets a full `scale_tril`.
        num_classes: The number of classes, if `family` is `Categorical`.
        components: If given, predict a `Mixture` of this many distributions of the family.
        fixed: Values of parameters that are not predicted. For a class, integer parameters must be
            given here. For a template, names are as for `Learnable`.
        constraints: Constraints on the predicted parameters, by name, that replace the family's
            own. By default a Student-t's `df` stays above 2, so that predictions have a variance.
        dtype: The dtype of the weights. The distribution is in at least float32.

    Attributes:
        linear: The linear layer.

    >>> head = nn.Head(dist.StudentT, 8, event_size=2, components=3, fixed={"df": 4.0}, key=key)
    >>> d = head(jnp.ones(8))
    >>> d.batch_shape, d.event_shape, d.components.batch_shape
    ((), (2,), (3,))
    >>> head = nn.Head(dist.ZeroInflated(dist.Poisson(4.0), gate=0.25), 8, key=key)
    >>> print(head(jnp.zeros(8)).mean().round(4))
    3.0
    """

    linear: eqx.nn.Linear
    # These two and `_shapes` are for a class, which has no starting values to hold.
    fixed: dict[str, Numeric] = frozen_field()
    _domains: dict[str, Constraint] = frozen_field()
    family: type[Distribution] = field(static=True)
    _shapes: tuple[tuple[str, Shape], ...] = field(static=True)
    components: int | None = field(static=True)
    _joins_last_axis: bool = field(static=True)
    _template: Template | None

    def __init__(
        self,
        family: type[Distribution] | Distribution,
        in_features: Count,
        *,
        key: KeyLike,
        event_size: Count | None = None,
        num_classes: Count | None = None,
        components: Count | None = None,
        fixed: Fixed | None = None,
        constraints: Mapping[str, Constraint] | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        check_family(family)
        if isinstance(family, type):
            given = {"event_size": event_size, "num_classes": num_classes}
            sizes = (None if n is None else positive_count(n, name) for name, n in given.items())
            family = family._usual_template(*sizes) or family
        self.components = None if components is None else positive_count(components, "components")
        options = event_size, num_classes, dict(fixed or {}), constraints or {}
        if isinstance(family, Distribution):
            size = self._follow_template(family, *options)
        else:
            size = self._follow_class(family, *options, dtype)
        if not size:
            name = self.family.__name__
            raise ValueError(f"Every parameter of {name} is fixed. Leave one to predict.")
        inputs, outputs = positive_count(in_features, "in_features"), size + (self.components or 0)
        linear = eqx.nn.Linear(inputs, outputs, dtype=dtype, key=checked_key(key))
        if self._template is not None:
            linear = eqx.tree_at(lambda layer: layer.bias, linear, replace_fn=jnp.zeros_like)
        self.linear = linear

    def _follow_template(
        self, template: Distribution, event_size: Any, num_classes: Any, fixed: Any, overrides: Any
    ) -> int:
        """Set the fields for a template, and return the number of outputs that it takes."""
        joined = _coordinates_to_add(template, event_size, num_classes)
        leading = (() if self.components is None else (self.components,)) + joined
        if leading and template.batch_shape:
            raise ValueError(
                f"components= and event_size= repeat one distribution, but the template has "
                f"batch_shape {template.batch_shape}. Build the Mixture or call to_event yourself."
            )
        self.family, self.fixed, self._domains, self._shapes = type(template), {}, {}, ()
        self._joins_last_axis = bool(joined)
        self._template = Template(_repeated(template, leading), fixed, overrides)
        return self._template.size

    def _follow_class(
        self, family: Any, event_size: Any, num_classes: Any, fixed: Any, overrides: Any, dtype: Any
    ) -> int:
        """The same for a class."""
        refuse_unknown_names(family.__name__, "parameter", fixed, declarations(family))
        declared = in_use(family, [*fixed, *overrides])
        defaults = {name: declaration.predicted for name, declaration in declared.items()}
        self.family, self._domains = family, free_domains(family, defaults, fixed, overrides)

        # A size is needed only for what is predicted, but says the same of a fixed vector.
        sized = self._domains if event_size is None and num_classes is None else declared
        rank = max((declared[name].constraint.event_rank for name in sized), default=0)
        core, joined = _sizes(family, rank, event_size, num_classes)
        leading = (() if self.components is None else (self.components,)) + joined
        self._shapes = tuple(
            (name, domain._raw_shape(leading + core * domain.event_rank))
            for name, domain in self._domains.items()
        )
        self._joins_last_axis, self._template = bool(joined), None
        self.fixed = {name: _stored(declared[name], name, v, dtype) for name, v in fixed.items()}
        if size := sum(math.prod(shape) for _, shape in self._shapes):
            self._check(size, leading, event_size)
        return size

    def _check(self, size: int, leading: Shape, event_size: Any) -> None:
        """Build one prediction abstractly, so that mistakes show now and not in training."""
        name = self.family.__name__
        raw = jax.ShapeDtypeStruct((size,), np.float32)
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
            raise ValueError(
                f"A {name} predicts one label, not a vector. Give the number of labels as "
                "num_classes=."
            )
        raise ValueError(
            f"The fixed values give this {name} event_shape {event_shape}. Match event_size to it."
        )

    def _with_offset(self, name: str, offset: Any) -> Self:
        """With this added to the outputs for one parameter of a class, before its constraint."""
        offsets = [np.broadcast_to(offset if n == name else 0, s).ravel() for n, s in self._shapes]
        added = np.concatenate([*offsets, np.zeros(self.components or 0)])
        bias: Any = self.linear.bias
        moved = bias + np.broadcast_to(added, bias.shape).astype(bias.dtype)
        return eqx.tree_at(lambda head: head.linear.bias, self, moved)

    def _unmixed(self, outputs: Array) -> Distribution:
        if self._template is not None:
            return self._template(outputs)
        names, shapes = zip(*self._shapes, strict=True)
        raw = dict(zip(names, split_vector(outputs, shapes), strict=True))
        return self.family(**constrain(self.family, self._domains, raw, self.fixed), **self.fixed)

    def __call__(self, x: Numeric, *, key: KeyLike | None = None) -> Distribution:
        """Return the distribution for one vector of features."""
        if np.shape(x) != (self.linear.in_features,):
            raise ValueError(
                f"This Head takes one vector of {self.linear.in_features} features, but got shape "
                f"{np.shape(x)}. For a batch, use vn.apply or vn.predict."
            )
        outputs = self.linear(jnp.asarray(x))
        outputs = outputs.astype(at_least_float32(outputs.dtype))
        raw, mixing_logits = jnp.split(outputs, [len(outputs) - (self.components or 0)])
        prediction = self._unmixed(raw).to_event(int(self._joins_last_axis))
        if self.components is None:
            return prediction
        return Mixture(Categorical(logits=mixing_logits), prediction)


def _stored(declaration: Declaration, name: str, value: Any, dtype: Any) -> Any:
    """A fixed value as one leaf. Numbers and lists have no dtype, so take the layer's."""
    numbers = as_numbers(value, f"fixed[{name!r}]")
    if declaration.constraint.is_discrete or not isinstance(value, list | tuple):
        return numbers
    return as_float(numbers, at_least_float32(dtype or float))


def check_family(family: Any) -> None:
    if isinstance(family, Distribution):
        return
    if not (isinstance(family, type) and issubclass(family, Distribution)):
        raise TypeError(
            f"Head takes a distribution class, such as dist.Normal, or a template, such as "
            f"dist.Normal(0.0, 1.0), not {family!r}."
        )
    if not declarations(family) or issubclass(family, Wrapper):
        raise TypeError(
            f"{family.__name__} is made of other distributions, so its class does not say what to "
            "predict. Pass an instance as a template, or the family inside it with components= "
            "for a mixture or event_size= for a vector."
        )


def _coordinates_to_add(template: Distribution, event_size: Any, num_classes: Any) -> Shape:
    name, own = type(template).__name__, template.event_shape
    if num_classes is not None and num_classes != template._class_count:
        raise ValueError(
            f"This {name} does not have {num_classes} classes. A template gives their number, so "
            "drop num_classes."
        )
    event = () if event_size is None else (positive_count(event_size, "event_size"),)
    if own and event and own not in (event, event * 2):
        raise ValueError(f"This {name} has event_shape {own}, not {event}. Give one of that size.")
    return () if own else event


def _repeated(template: Distribution, shape: Shape) -> Distribution:
    """Each element gets parameters of its own, but all share any network."""
    arrays, skeleton = split(padded_to(template, len(shape)))
    return skeleton.join(
        array if is_held else jnp.broadcast_to(array, shape + array.shape[len(shape) :])
        for array, is_held in zip(arrays, held_flags(template), strict=True)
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
