"""The ready-made network for class labels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from jaxtyping import Int

from vernal.core.annotations import Count, KeyLike, Numeric
from vernal.core.counts import positive_count
from vernal.core.module import field
from vernal.data.cells import Level
from vernal.data.classes import classes_in, numbered
from vernal.data.inputs import Unrounded
from vernal.data.schema import Schema, TableLike
from vernal.distributions import Categorical, Distribution
from vernal.models.tabular import Tabular, read_table


class Classifier(Tabular):
    """A network that predicts a `Categorical` over its `classes`.

    Args:
        x: The training inputs, as for `Regressor`.
        num_classes: Either the training labels, of any type, which `fit` then accepts without
            encoding; or the number of classes, for the labels 0 to `num_classes - 1`.
        key: The random key for the initial weights.
        width: The size of each hidden layer.
        depth: The number of hidden layers.
        bins: The number of quantile bins for each column, as for `Regressor`.
        categorical: Columns to treat as categorical whatever their dtype, such as numeric codes.
        schema: An existing `data.Schema` to use, in place of `categorical`.
        noise: The variance of multiplicative noise on the features in training, such as 0.1. It
            regularises as dropout does.

    >>> model = nn.Classifier(jnp.eye(4), ["no", "yes", "no", "maybe"], key=key)
    >>> vn.predict(model, jnp.eye(4)).probs.shape, model.classes.tolist()
    ((4, 3), ['maybe', 'no', 'yes'])
    """

    _classes: tuple[Level, ...] | None = field(static=True)

    def __init__(
        self,
        x: TableLike,
        num_classes: Count | Numeric,
        *,
        key: KeyLike,
        width: Count = 64,
        depth: Count = 2,
        bins: Count | None = None,
        categorical: Iterable[str | int] | None = None,
        schema: Schema | None = None,
        noise: float = 0.0,
    ) -> None:
        x, schema = read_table(x, schema, categorical)
        given: Any = num_classes
        self._classes = classes_in(given, "y") if np.ndim(given) else None
        count = len(self._classes) if self._classes else positive_count(num_classes, "num_classes")
        if count < 2:
            raise ValueError("num_classes must be at least 2. For labels 0 and 1, pass 2.")
        self._build(x, schema, key, (width, depth, bins), noise, Categorical, num_classes=count)

    @property
    def classes(self) -> np.ndarray:
        """The labels, sorted. A prediction has their probabilities in this order."""
        if self._classes is None:
            return np.arange(self.head.linear.weight.shape[-2])
        is_mixed = len({isinstance(label, str) for label in self._classes}) > 1
        return np.array(self._classes, object if is_mixed else None)

    def encode_labels(self, y: Numeric) -> Int[np.ndarray, " rows"]:
        """Return the index of each label in `classes`, which the metrics take as targets."""
        return numbered(y, self._classes or tuple(self.classes.tolist()), "y")

    def __call__(self, x: TableLike | Unrounded, *, key: KeyLike | None = None) -> Distribution:
        """Return the distribution of the label for one row."""
        return self._forward(x, key)[0]
