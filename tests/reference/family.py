"""The base of the reference families. Formulas see only finite points of the support."""

from __future__ import annotations

from typing import Any, ClassVar

from mpmath import mp, mpf

from tests.reference.special import (
    INF,
    Pair,
)


class Family:
    discrete: ClassVar[bool] = False
    multivariate: ClassVar[bool] = False
    integer_params: ClassVar[tuple[str, ...]] = ()
    atoms: ClassVar[tuple[str, ...]] = ()  # The parameters at which a point mass lies.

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

        low, high = -1, 0
        while not reached(high):
            low, high = high, 2 * high + 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if reached(middle) else (middle, high)
        return mpf(high)
