"""The base of the reference families. Formulas see only finite points of the support."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from mpmath import mp, mpf

from tests.reference.special import INF, ZERO, Pair

if TYPE_CHECKING:
    from tests.reference.draws import Draws

Params = dict[str, Any]


class Family:
    """One distribution in mpmath. A subclass has the fields of Vernal's class."""

    discrete: ClassVar[bool] = False
    multivariate: ClassVar[bool] = False
    integer_params: ClassVar[tuple[str, ...]] = ()
    atoms: ClassVar[tuple[str, ...]] = ()  # The parameters at which a point mass lies.
    has_parameter_as_bound: ClassVar[bool] = False  # Quantiles next to that bound move with it.
    has_drawn_rows: ClassVar[bool] = True  # False if its edges say all there is.

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        raise NotImplementedError

    def draw_point(self, draws: Draws, level: Pair, far: bool) -> Any:
        """A point of the bulk or, if `far`, of a tail. Families without quantiles override this."""
        return draws.near_quantile(self, level)

    def is_atom(self, x: Any) -> bool:
        return any(x == getattr(self, name) for name in self.atoms)

    def has_tails(self) -> bool:
        return not self.multivariate

    def support(self) -> tuple[Any, Any]:
        return (0, INF) if self.discrete else (-INF, INF)

    def log_prob(self, x: Any) -> mpf:
        raise NotImplementedError

    def tails(self, x: mpf) -> Pair:
        raise NotImplementedError

    def entropy(self) -> mpf | None:
        return None

    def quantile(self, level: Pair) -> mpf:
        """Search the integers; continuous families override this."""

        def reached(k: int) -> bool:
            if k >= self.support()[1]:
                return True
            with mp.workdps(30):  # `tolerances` rechecks the answer at full precision.
                lower, upper = self.tails(mpf(k))
            return lower >= level[0] if level[0] < level[1] else upper <= level[1]

        first = int(self.support()[0])
        low, high = first - 1, first
        while not reached(high):
            low, high = high, 2 * high - first + 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if reached(middle) else (middle, high)
        return mpf(high)


@dataclass(frozen=True)
class LocScale(Family):
    loc: mpf
    scale: mpf

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return draws.loc_and_scale()

    def z(self, x: mpf) -> mpf:
        return (x - self.loc) / self.scale


class Positive(Family):
    def support(self) -> Pair:
        return ZERO, mp.inf
