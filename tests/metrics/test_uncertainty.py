import jax
import numpy as np
import pytest
from scipy import stats

from tests.metrics import predictions as p
from vernal import distributions as dist
from vernal import metrics


def test_variance_splits_by_the_law_of_total_variance():
    between = p.LOC**2 @ p.WEIGHTS - (p.LOC.astype(float) @ p.WEIGHTS) ** 2
    expected = p.EACH.var() @ p.WEIGHTS, between
    np.testing.assert_allclose(
        metrics.decompose_variance(p.NUMBERS), expected, rtol=1e-5, atol=1e-6
    )


def test_variance_of_vectors_splits_by_coordinate_far_from_zero():
    loc = 1e4 + p.LOGITS
    within, between = metrics.decompose_variance(p.mixed(dist.Normal(loc, 2.0).to_event(1)))
    np.testing.assert_allclose(within, np.full((p.ROWS, 4), 4), rtol=1e-6)
    offsets = loc - (p.WEIGHTS @ loc.astype(float))[:, None]
    np.testing.assert_allclose(between, p.WEIGHTS @ offsets**2, rtol=1e-3)


def test_entropy_splits_into_the_members_own_and_the_mutual_information():
    own = stats.entropy(p.MEMBER_PROBS, axis=-1) @ p.WEIGHTS
    expected = own, stats.entropy(p.PROBS, axis=-1) - own
    np.testing.assert_allclose(metrics.decompose_entropy(p.CLASSES), expected, atol=1e-6)


def test_entropy_of_several_labels_copes_with_certainty_and_spoils_what_is_invalid():
    @jax.jit
    def parts(probs):
        return metrics.decompose_entropy(p.mixed(dist.Bernoulli(probs=probs).to_event(1)))

    probs = np.array([[[0, 1], [0, 0], [0, 0]], [[0.5, 2]] * 3])
    expected = [[[0, 0], [np.nan] * 2], [[0, np.log(2)], [np.nan] * 2]]
    np.testing.assert_allclose(parts(probs), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("split", "pred", "message"),
    [
        (metrics.decompose_variance, p.NUMBERS.components, r"vn\.Ensemble"),
        (metrics.decompose_entropy, p.CLASSES.components, r"vn\.Ensemble"),
        (metrics.decompose_variance, p.CLASSES, "Use decompose_entropy"),
        (metrics.decompose_entropy, p.NUMBERS, "use decompose_variance"),
    ],
)
def test_what_cannot_be_split_is_refused(split, pred, message):
    with pytest.raises(TypeError, match=message):
        split(pred)
