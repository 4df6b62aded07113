"""Events too rare to wait for are reached by choosing the words."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.random import threefry_2x32
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.distributions.families import run
from vernal.random import bits, counts, labels, noise, stages

ONES = 0xFFFFFFFF


class Chosen(bits.Source):
    """A source whose words put the level at `tail` from one end."""

    def __new__(cls, tail, is_upper):
        self = super().__new__(cls, None, None)
        whole, fraction = np.divmod(np.asarray(tail) * 2.0**32, 1)
        self.both = [np.uint32(whole + is_upper * 2.0**31), np.uint32(fraction * 2.0**32)]
        return self

    def words(self, count):
        return list(map(jnp.asarray, self.both[:count]))


def test_threefry_gives_the_known_answers_of_random123_and_agrees_with_jax():
    keys = np.uint32([[0, 0], [ONES, ONES], [0x13198A2E, 0x03707344]])
    blocks = np.uint32([[0, 0], [ONES, ONES], [0x243F6A88, 0x85A308D3]])
    answers = [[0x6B200159, 0x99BA4EFE], [0x1CB996FC, 0xBB002BE7], [0xC4923A9C, 0x483DF7A0]]
    assert_array_equal(np.transpose(bits.threefry(tuple(keys.T), tuple(blocks.T))), answers)
    assert_array_equal(threefry_2x32(keys[2], blocks[2]), answers[2])


@pytest.mark.parametrize("is_partitionable", [True, False])
def test_streams_are_the_words_that_jax_gives_for_the_key(key, is_partitionable):
    with jax.threefry_partitionable(is_partitionable):
        found, wanted = run(lambda key: (bits.streams(key, 3), jax.random.bits(key, (3, 2))), key)
    assert_array_equal(found, wanted)


def test_stored_words_keep_their_bits_even_if_they_spell_a_nan_or_a_subnormal():
    words = np.uint32([0, 1, 0x007FFFFF, 0x7F800001, 0x7FC00001, 0x80000000, 0xFF800001, ONES])
    assert_array_equal(run(stages.staged_words, words, words[::-1]), [words, words[::-1]])


def test_the_log_of_the_samplers_is_within_two_roundings():
    near_one = 1 + np.outer([-1, 1], np.geomspace(2**-24, 0.5, 2000)).ravel()
    x = np.append(np.geomspace(2e-38, 3e38, 4000), near_one).astype(np.float32)
    assert_allclose(run(noise.finite_log, x), np.log(x.astype(float)), rtol=2 * 2.0**-23)


@pytest.mark.parametrize("is_upper", [False, True])
def test_normal_noise_is_the_quantile_out_to_nine_standard_deviations(is_upper):
    tails = np.concatenate([2.0 ** -np.arange(1.5, 64, 0.25), 0.5 - 2.0 ** -np.arange(2, 22)])
    source = Chosen(tails, is_upper)
    exact = ((source.both[0] & 0x7FFFFFFF) + ((source.both[1] >> 1) + 0.5) / 2.0**31) / 2.0**32
    found = run(lambda words: noise.as_normal(words, np.float32), source.both)
    assert_allclose(found if is_upper else -found, stats.norm.isf(exact), rtol=5e-7, atol=5e-8)
    assert abs(found).max() > 9


def test_a_chance_far_below_the_precision_of_a_float_is_met_exactly():
    source = Chosen(np.array([0.999e-12, 1.001e-12]) / 2, False)
    p, one = jnp.float32(1e-12), jnp.float32(1)
    assert labels._happens(source, labels._odds_mark(p, one)).tolist() == [True, False]
    assert labels._happens(source, labels._odds_mark(one, p)).tolist() == [False, True]


@pytest.mark.parametrize("is_upper", [False, True])
def test_inverted_counts_are_the_quantiles_in_the_far_tails(is_upper):
    tails, rates = np.geomspace(1e-11, 0.49, 60)[:, None], np.float32([1e-10, 1e-3, 1, 4.99])
    source = Chosen(tails, is_upper)
    found = run(lambda rate: counts._invert(source, lambda k: rate), rates)
    reference = stats.poisson(rates.astype(float))
    assert_array_equal(found, reference.isf(tails) if is_upper else reference.ppf(tails))


def test_the_envelope_covers_every_poisson_and_binomial_mass():
    least = counts.SMALL_MEAN
    means = np.append(np.arange(least, 40, 0.05), np.geomspace(40, 2**31, 500))
    trials = np.append(np.arange(2 * least, 100), np.geomspace(100, 2**31, 60).round())
    shares = np.geomspace(least, trials / 2, 40)
    n = np.append(np.zeros_like(means), np.broadcast_to(trials, shares.shape))[:, None]
    mean = np.append(means, shares)[:, None]
    chance = np.divide(mean, n, out=np.zeros_like(mean), where=n > 0)
    stddev = np.sqrt(mean * (1 - chance))
    k = np.round(mean + stddev * np.linspace(-8, 8, 161))
    mass = np.where(n > 0, stats.binom.pmf(k, n, chance), stats.poisson.pmf(k, mean))
    # The envelope is lowest at the far end of the run of counts that k is proposed with.
    reach = abs(k - mean) + np.asarray(counts.stride_of(jnp.float32(stddev))) - 0.5
    envelope = counts.Envelope.of(stddev, chance)
    linear = reach + 2 * envelope.bend - envelope.spread / 2
    u = 2 * envelope.bend / (linear + np.sqrt(linear**2 + 4 * envelope.bend * envelope.spread))
    assert_allclose(envelope.offset(u), reach, rtol=1e-8)
    assert 0.99 < (mass / envelope.height(u)).max() < 1
