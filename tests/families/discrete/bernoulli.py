"""The spec of `Bernoulli`."""

from scipy import special, stats

from tests.families.cases import like
from tests.families.discrete.categorical import Categorical
from tests.families.parameters import locs, probabilities
from tests.families.spec import Edge, LogProbTiming, Sampler, Spec, Stats, Table
from tests.reference.draws import Draws
from tests.reference.family import Params
from tests.reference.special import INF, Vector, sigmoids
from vernal import distributions as dist


class Bernoulli(Categorical):
    def masses(self) -> Vector:
        return (1 - self.probs, self.probs) if self.logits is None else sigmoids(-self.logits)

    @staticmethod
    def draw_params(draws: Draws) -> Params:
        return draws.chance()


SPEC = Spec(
    dist.Bernoulli,
    cases={
        "bernoulli": like(
            lambda t, u: dist.Bernoulli(probs=u / 3),
            lambda t, u: stats.bernoulli(u / 3),
            point=0,
            kl=True,
        )
    },
    tables=[
        Table(
            Bernoulli,
            [
                Edge({"probs": 0.3}, [-1, 0.5, 2], levels=[0, 1]),
                *(Edge({"probs": p}, [0], [1], [0.5]) for p in (0, 1)),
                *(Edge({"logits": u}, [0], [1], [0.5]) for u in (-INF, INF)),
            ],
            anchors=[{"logits": -80}, {"logits": 80}],
        )
    ],
    mode_at={"probs": 0.6},
    sampler=Sampler(
        lambda logit: dist.Bernoulli(logits=logit),
        lambda logit: stats.bernoulli(special.expit(logit)),
        [-6, 0, 6],
    ),
    stats=Stats("bernoulli", {"p": 0.25}),
    log_prob_timings=[
        LogProbTiming({"logits": locs}, peers=["numpyro", "distrax"], label="logits"),
        LogProbTiming({"probs": probabilities}, peers=["numpyro", "distrax"], label="probs"),
    ],
    quick=["conformance", "table", "kl"],
)
