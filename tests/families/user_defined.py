"""The specs of families written as a user would, which rely on the default hooks."""

from scipy import stats

from tests.distributions.families import PAIR, Exponential, Geometric, Uniform
from tests.families.cases import Case
from tests.families.references import scalar
from tests.families.spec import Spec

SPECS = [
    Spec(
        Exponential,
        cases={
            "user_exponential": Case(
                lambda t: Exponential(t + PAIR**2),
                lambda t, i: scalar(stats.expon(scale=1 / (t + PAIR[i] ** 2)), entropy=False),
                is_variant=True,
            )
        },
    ),
    Spec(
        Uniform,
        cases={
            "user_uniform": Case(
                lambda t: Uniform(t * PAIR - 2, 3 * t),
                lambda t, i: scalar(
                    stats.uniform(t * PAIR[i] - 2, 3 * t - t * PAIR[i] + 2), entropy=False
                ),
            )
        },
    ),
    Spec(
        Geometric,
        cases={
            "user_geometric": Case(
                lambda t: Geometric(t / (4 + PAIR)),
                lambda t, i: scalar(stats.geom(t / (4 + PAIR[i]), loc=-1), entropy=False),
                is_discrete=True,
                reparameterized=False,
                is_variant=True,
            )
        },
    ),
]
