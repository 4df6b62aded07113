"""What a spec holds: everything that the tests, the benchmarks and the manual know of a family."""

import functools
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tests.families.cases import Case
from tests.reference.family import Family

Check = Literal["conformance", "table", "kl", "mode", "known", "sampler", "stats", "methods"]


class Spelling(NamedTuple):
    """How each library builds a distribution, as `build(library, **params)`.

    `library` is its module of distributions. It is passed in, so that the tests need no peer.
    """

    vernal: Callable | None = None
    numpyro: Callable | None = None
    distrax: Callable | None = None
    tfp: Callable | None = None


class Edge(NamedTuple):
    """Reference values at chosen places, such as the ends of the support and beyond them."""

    params: dict
    points: Sequence = ()  # For `log_prob` and the four forms of the CDF.
    densities: Sequence = ()  # For `log_prob` alone.
    levels: Sequence = ()  # For `icdf`.


class Table(NamedTuple):
    """Reference values from mpmath. The rows bear the name of the class `formulas`."""

    formulas: type[Family]
    edges: Sequence[Edge] = ()
    anchors: Sequence[dict] = ()  # Parameters at the ends of the extreme ranges.
    spelling: Spelling | None = None
    float64: bool = True  # False if it compiles slowly, and other tables check its kernels.
    pad: Callable = lambda row: row  # An equivalent row, of a shape that more rows share.
    unbatched_in: Sequence[str] = ()  # Peers that take no batch of parameters under jit.
    integer_points_in: Sequence[str] = ()  # Peers whose `log_prob` indexes with its argument.


class Known(NamedTuple):
    """A result that algebra gives, such as an infinite mean or a mode on a boundary."""

    method: str
    params: dict
    value: object
    args: tuple = ()
    rtol: float = 1e-7


class Sampler(NamedTuple):
    """A goodness-of-fit test. Each row of `settings` is one distribution of a batch."""

    make: Callable
    reference: Callable
    settings: list
    read: Callable = lambda draws: draws
    float64: bool = False


def around(*boundaries):
    """Settings on both sides of each boundary between a sampler's regimes."""
    return [boundary * factor for boundary in boundaries for factor in (1 - 2**-20, 1)]


class Stats(NamedTuple):
    """The name in `vernal.stats`, and for a scalar its shape parameters in SciPy's order."""

    name: str
    shapes: Mapping = {}
    is_plain: bool = True  # Without `loc` and `scale`, `.distribution` is the family itself.
    scipy: Callable | None = None  # A stand-in, if SciPy lacks the name.


class LogProbTiming(NamedTuple):
    """A row of `benchmarks/log_prob.py`. Each parameter is a function from `parameters.py`."""

    params: dict[str, Callable]
    peers: Sequence[str] = ("numpyro",)
    label: str = ""
    spelling: Spelling | None = None
    steps: int | None = None  # The length of an event, for a family that is timed by sequences.


class SamplerTiming(NamedTuple):
    """Rows of `benchmarks/sampling.py`. `jax` takes a key, and `numpy` a generator, then arrays."""

    params: dict[str, Callable]
    jax: Callable | None
    numpy: Callable | None
    fixed: Mapping[str, Mapping] = {}  # Further arguments, by library or under "all".
    with_gradient: bool = False
    peers: Sequence[str] = ("jax", "numpyro", "tfp")
    small_only_in: Sequence[str] = ()  # Peers that run out of memory on the large batch.


@dataclass(frozen=True)
class Spec:
    family: type
    cases: dict[str, Case]  # The first stands for the family in the quick tier and the manual.
    tables: Sequence[Table] = ()
    mode_at: dict | None = None  # Parameters at which to look for the mode on a grid.
    known: Sequence[Known] = ()
    sampler: Sampler | None = None
    stats: Stats | None = None
    spelling: Spelling = field(default_factory=Spelling)  # Where a peer's differs from Vernal's.
    log_prob_timings: Sequence[LogProbTiming] = ()
    sampler_timing: SamplerTiming | None = None
    notes: str = ""  # For the manual, which reads the rest from the class.
    examples: Mapping[str, Callable] = field(default_factory=dict)  # Of a compound, for the manual.
    quick: Sequence[Check] = ()  # The checks that the quick tier runs in full on this family.

    @property
    def name(self):
        return self.family.__name__

    @property
    def seed(self):
        """Follows from the name, so no other family moves it and nobody chooses a lucky one."""
        return zlib.crc32(self.name.encode())

    @property
    def main_case(self):
        return next(iter(self.cases.values()))

    def builder(self, library, module, spelling=None):
        """A library's function from keyword parameters to a distribution, or None if it has none.

        A table or a timing may bring its own `spelling`, which then lists every library that can.
        """
        if build := getattr(spelling or self.spelling, library):
            return functools.partial(build, module)
        return None if spelling else getattr(module, self.name, None)
