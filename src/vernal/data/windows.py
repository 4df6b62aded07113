"""The windows of time series, as training data."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from vernal.core.annotations import Count, Numeric
from vernal.core.counts import positive_count
from vernal.data.columns import Columns
from vernal.data.series import read_series, unbroken_stretches
from vernal.data.table import Table
from vernal.data.targets import as_examples

_SAMPLE_ROWS, _PIECE_BYTES = 256, 2**24


class Windows:
    """Sliding windows over time series, each with the step after it as its target.

    Pass it to `fit` as the data. `fit` gathers each batch when it is needed, and validates on the
    latest windows of each series, because a random split would leak the future into training.
    Indexing gives `(x, y)` as arrays.

    Args:
        series: A list or dict of series of any lengths, or a pandas `groupby`. Each is an array or
            a data frame with evenly spaced times along its first axis, and is not copied if it is a
            NumPy array. Windows that hold a NaN are left out. A single series need not be in a list
            if it is one-dimensional, or if `target` is given.
        length: The number of steps that the model sees.
        target: The column to predict, or a list of columns. By default all of them.
        sequence: Set this for a model that predicts at every step, such as `nn.Recurrent`. The
            target is then the window shifted by one step, and an example is `(x, y, weights)`. In
            validation only the last step has a nonzero weight, as the others may have been trained
            on.

    >>> windows = vn.data.Windows([[1, 2, 3, 4], [10, 20, 30]], length=2)
    >>> x, y = windows[:]
    >>> x.tolist(), y.tolist(), windows.latest().tolist()
    ([[1, 2], [2, 3], [10, 20]], [3, 4, 30], [[3, 4], [20, 30]])
    """

    def __init__(
        self,
        series: Numeric | Iterable[Numeric] | Mapping[Any, Numeric],
        length: Count,
        *,
        target: str | int | Sequence[str | int] | None = None,
        sequence: bool = False,
    ) -> None:
        is_one_table = target is not None and len(getattr(series, "shape", ())) == 2
        self._series = read_series([series] if is_one_table else series)
        self._length = positive_count(length, "length")
        self._target, self._is_sequence = self._places_of(target), sequence
        stretches = list(map(self._stretches, self._series.arrays, self._series.names))
        self._owners = np.repeat(np.arange(len(stretches)), [len(own) for own in stretches])
        firsts, stops = np.concatenate(stretches).T
        self._starts = _Runs(firsts, stops - firsts - self._length)

    def _stretches(self, array: np.ndarray, name: str) -> np.ndarray:
        stretches = unbroken_stretches(array)
        sizes = stretches[:, 1] - stretches[:, 0]
        if (longest := sizes.max(initial=0)) <= self._length:
            gaps = " at most between its missing values" if longest < len(array) else ""
            raise ValueError(
                f"{name} has {longest} steps{gaps}, but a window of length {self._length} and its "
                f"target take {self._length + 1}. Choose a shorter length, or drop that series."
            )
        return stretches[sizes > self._length]

    def _places_of(self, target: Any) -> Any:
        if target is None:
            return None
        if np.ndim(target):
            return [self._places_of(one) for one in target]
        names, shape = self._series.columns, self._series.arrays[0].shape
        count = shape[-1] if len(shape) > 1 else 0
        if target in names:
            return names.index(target)
        if isinstance(target, str) or not -count <= operator.index(target) < count:
            raise ValueError(
                f"target names the column {target!r}, but the series have the columns "
                f"{list(names or range(count))}. Give one of those, or drop target."
            )
        return target

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Count | slice | Numeric) -> tuple[np.ndarray, ...]:
        """Return these windows and their targets. Indices run through each series in turn."""
        is_range = isinstance(index, slice | int | np.integer)
        every: Any = range(len(self)) if is_range else np.arange(len(self))
        return self._examples(np.asarray(every[index], np.intp))

    def __array__(self, *args: object, **kwargs: object) -> np.ndarray:
        raise TypeError(
            "Windows can only be passed as the whole of the data to fit or sample_posterior. "
            "Elsewhere, take arrays from them: x, y = windows[:], or windows.latest() for the "
            "starts of a rollout."
        )

    def latest(self) -> np.ndarray:
        """The last `length` steps of each series, for `rollout` to start from."""
        arrays, names, _, dtype = self._series
        ends = np.stack([array[-self._length :] for array in arrays], dtype=dtype)
        if (has_nan := np.isnan(ends).reshape(len(ends), -1).any(1)).any():
            raise ValueError(
                f"{names[has_nan.argmax()]} has a NaN in its last {self._length} steps, so no "
                "forecast can start there. Fill in the missing value, or if it is padding, cut it "
                "off."
            )
        return ends

    def _examples(self, numbers: np.ndarray, last_weight: int = 0) -> tuple[np.ndarray, ...]:
        """With a `last_weight`, the other steps of a sequence have none."""
        arrays, size = self._series.arrays, self._length + 1
        runs, starts = self._starts.find(numbers.ravel())
        places = zip(self._owners[runs].tolist(), starts.tolist(), strict=True)
        pieces = [arrays[owner][start : start + size] for owner, start in places]
        whole = np.concatenate(pieces or [arrays[0][:0]], dtype=self._series.dtype)
        whole = whole.reshape(-1, size, *whole.shape[1:])
        y = whole[:, 1:] if self._is_sequence else whole[:, -1]
        parts = [whole[:, :-1], y if self._target is None else y[..., self._target]]
        if self._is_sequence:
            weights = np.ones(self._length, jax.dtypes.canonicalize_dtype(float))
            if last_weight:
                weights[:-1], weights[-1] = 0, last_weight
            parts.append(np.tile(weights, (len(whole), 1)))
        return tuple(part.reshape(numbers.shape + part.shape[1:]) for part in parts)


class _Runs:
    """Runs of consecutive integers, laid end to end."""

    def __init__(self, firsts: np.ndarray, counts: np.ndarray) -> None:
        self.firsts, self.counts, self._stops = firsts, counts, np.cumsum(counts)

    def __len__(self) -> int:
        return int(self._stops[-1])

    def find(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The run that each place is in, and the integer there."""
        runs = np.searchsorted(self._stops, places, "right")
        return runs, self.firsts[runs] + self.counts[runs] - self._stops[runs] + places


class WindowTable(Table):
    """Some of the windows, or by default all, as a table that gathers a row when it is taken.

    Attributes:
        sample: Some rows from all over it, which stand for the rest where only their form matters.
    """

    def __init__(
        self,
        windows: Windows,
        read: Callable[[Any, str], Any],
        numbers: _Runs | None = None,
        last_weight: int = 0,
    ) -> None:
        self._windows, self._read, self._last_weight = windows, read, last_weight
        self._numbers = numbers or _Runs(np.array([0]), np.array([len(windows)]))
        self.sample = self._gathered(np.arange(0, len(self), -(-len(self) // _SAMPLE_ROWS)))
        super().__init__(self.sample)

    def __len__(self) -> int:
        return len(self._numbers)

    def take(self, rows: np.ndarray, length: int | None = None) -> Any:
        places = np.arange(rows.size).reshape(rows.shape)
        return Table(self._gathered(rows.ravel())).take(places, length)

    def _gathered(self, rows: np.ndarray) -> Any:
        examples = self._windows._examples(self._numbers.find(rows)[1], self._last_weight)
        return as_examples(self._read(examples, "windows"), "windows")

    def named_pieces(self) -> Iterator[tuple[Any, str]]:
        """All windows, held out or not, a few megabytes at a time, and the index of each piece."""
        size = max(1, _PIECE_BYTES // self.row_bytes)
        for start in range(0, len(self._windows), size):
            name = f"windows[{start}:]"
            yield as_examples(self._read(self._windows[start : start + size], name), name), name

    @property
    def columns(self) -> Columns:
        return (names,) if (names := self._windows._series.columns) else ()

    def counted_once(self) -> "WindowTable":
        """Sequences overlap, so only the last step of each counts."""
        return WindowTable(self._windows, self._read, self._numbers, 1)

    def for_validation(self) -> "WindowTable":
        """The same with weights whose mean is 1, as validation expects."""
        return WindowTable(self._windows, self._read, self._numbers, self._windows._length)

    def contents(self) -> Any:
        """Arrays that between them decide every row."""
        return self._windows._series.arrays, self._numbers.counts, self.sample

    def split(self, share: float) -> tuple["WindowTable", "WindowTable"]:
        """The earlier windows of each series, and the latest `share` of them."""
        windows = self._windows
        counts = np.bincount(windows._owners, windows._starts.counts).astype(np.intp)
        stops = np.cumsum(counts)
        # Rounding the running total gives short series their share between them.
        late = np.diff(np.round(share * stops).astype(np.intp), prepend=0)
        late[-1] += not late.any()
        return (
            WindowTable(windows, self._read, _Runs(stops - counts, counts - late)),
            WindowTable(windows, self._read, _Runs(stops - late, late)).for_validation(),
        )
