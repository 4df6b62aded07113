"""`check_bijector` passes every bijector of Vernal's, and names the fault in a broken one."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import vernal as vn
from vernal import bijectors, constraints
from vernal import distributions as dist
from vernal.bijectors import RationalQuadraticSpline as Spline
from vernal.bijectors.box import OntoBox
from vernal.testing import check_bijector

KEY = jax.random.key(0)
SMALL = {"key": KEY, "width": 8}
ANGLES = Spline(bins=3, low=-np.pi, high=np.pi, boundary="circular")


def layer(key):
    coupling = bijectors.Coupling([1, 0, 1], bijectors.Affine(), key=key, condition_size=2, width=8)
    order = bijectors.Permute(jax.random.permutation(key, 3))
    return bijectors.Chain([bijectors.LULinear(3), order, coupling])


SOUND = {
    "spline": lambda: Spline([[1, 2, 3], [5, 1, 1]], [2, 1, 4], [0.2, 3], low=-2, high=3),
    "bounded spline": lambda: Spline(
        [1, 2], [3, 1], [0.5, 2, 4], low=0, high=1, boundary="bounded"
    ),
    "circular spline": lambda: ANGLES,
    "coupling": lambda: bijectors.Coupling([0, 1, 0, 0], Spline(bins=3), **SMALL),
    "coupling of angles": lambda: bijectors.Coupling([1, 0], ANGLES, **SMALL),
    "coupling onto a half-line": lambda: bijectors.Coupling(
        [1, 0], bijectors.Chain([bijectors.Exp(), bijectors.Affine()]), **SMALL
    ),
    "autoregressive": lambda: bijectors.MaskedAutoregressive(
        3, Spline(bins=3), condition_size=1, **SMALL
    ).given([[0.5], [-1.0]]),
    "inverse autoregressive": lambda: bijectors.Inverse(
        bijectors.MaskedAutoregressive(2, bijectors.Affine(), **SMALL)
    ),
    "permutation": lambda: bijectors.Permute([2, 0, 3, 1]),
    "linear": lambda: bijectors.LULinear(3),
    "stack": lambda: bijectors.Stack(layer, 3, key=KEY, remat=True).given([[0.5, 1], [2, -1]]),
    "stack of numbers": lambda: bijectors.Stack(
        lambda key: bijectors.Affine(jax.random.normal(key), [-2.0, 0.5]), 3, key=KEY
    ),
    "box": lambda: OntoBox([0, 1, -np.inf, -np.inf], [2, np.inf, 3, np.inf], 1e-4),
    "affine": lambda: bijectors.Affine([1.0, 2.0], -3.0),
    "triangular": lambda: bijectors.TriangularAffine([0, 1], [[2, 0], [1, 3]]),
    "exp": bijectors.Exp,
    "sigmoid": bijectors.Sigmoid,
    "softplus": bijectors.Softplus,
    "tanh": bijectors.Tanh,
    "stick breaking": bijectors.StickBreaking,
    "log of shares": lambda: bijectors.Inverse(bijectors.StickBreaking()),
    "chain": lambda: bijectors.Chain([bijectors.Sigmoid(), bijectors.Affine(0.5, 2.0)]),
    "interval": lambda: bijectors.biject_to(constraints.interval(-1.0, 4.0)),
    "cholesky": lambda: bijectors.biject_to(constraints.lower_cholesky),
    "covariance": lambda: bijectors.biject_to(constraints.positive_definite),
}


def test_every_public_bijector_is_checked():
    public = {name for name in bijectors.__all__ if name[0].isupper()} - {"Bijector"}
    assert public <= {type(make()).__name__ for make in SOUND.values()}


@pytest.mark.exhaustive_after(1)
@pytest.mark.parametrize("name", SOUND)
def test_our_bijectors_pass(name):
    assert check_bijector(SOUND[name]()) is None


class Scale(bijectors.Bijector):
    factor: jax.Array = dist.parameter(constraints.positive, default=1.0)

    def _forward(self, x):
        return self.factor * x

    def _inverse(self, y):
        return y / self.factor


class WrongInverse(Scale):
    def _inverse(self, y):
        return y * self.factor  # Right at the default of 1.


class WrongSign(Scale):
    def _inverse_log_det(self, y):
        return jnp.log(self.factor)


class SharesItsBatch(Scale):
    def _forward(self, x):
        return self.factor.mean() * x

    def _inverse(self, y):
        return y / self.factor.mean()


class Detached(Scale):
    def _forward(self, x):
        return jax.lax.stop_gradient(self.factor) * x


class LeavesItsCodomain(Scale):
    codomain = constraints.nonnegative


class Undeclared(Scale):
    extra: jax.Array = eqx.field(default_factory=lambda: jnp.ones(()))


class Rounds(bijectors.Bijector):
    def _forward_and_log_det(self, x):
        return jnp.round(x), 0.0

    def _inverse_and_log_det(self, y):
        return y, 0.0


class WrongInItsTail(Scale):
    def _forward_log_det(self, x):
        return jnp.log(self.factor) + (x > 4.5)


class Overflows(bijectors.Bijector):
    codomain = constraints.nonnegative

    def _forward(self, x):
        return jnp.log1p(jnp.exp(50 * abs(x))) / 50 * 0 + jnp.exp(x)

    def _inverse(self, y):
        return jnp.log(y)


class ForgetsItsScale(bijectors.Bijector):
    net: eqx.nn.Linear
    domain = codomain = constraints.real_vector

    def _forward_and_log_det(self, x):
        return jnp.append(x[:3], x[3:] * jnp.exp(self.net(x[:3]))), 0.0

    def _inverse_and_log_det(self, y):
        log_scale = self.net(y[:3])
        return jnp.append(y[:3], y[3:] / jnp.exp(log_scale)), -log_scale.sum()


def starts_as_identity():
    return ForgetsItsScale(jax.tree.map(jnp.zeros_like, eqx.nn.Linear(3, 2, key=KEY)))


@pytest.mark.exhaustive_after(2)
@pytest.mark.parametrize(
    ("make", "check"),
    [
        (WrongInverse, "round trip"),
        (lambda: SharesItsBatch([1.0, 2.0]), "stacking"),
        (lambda: WrongSign(2.0), "inverse log-determinant"),
        (Detached, "gradient of forward in its parameters"),
        (LeavesItsCodomain, "codomain"),
        (Undeclared, "fields"),
        (Overflows, "float32"),
        (Rounds, "round trip"),
        (WrongInItsTail, "forward log-determinant"),
        (starts_as_identity, "forward log-determinant"),
        (lambda: bijectors.Coupling([1, 0], condition_size=2, key=KEY), "tracing: .*given"),
    ],
)
def test_a_fault_is_named(make, check):
    with pytest.raises(AssertionError, match=f"- {check}"):
        check_bijector(make())


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match="takes a bijector"):
        check_bijector(bijectors.Exp)
    with pytest.raises(ValueError, match="shape of one x"):
        check_bijector(bijectors.Exp(), shape=3)
    with pytest.raises(TypeError, match="outside jit"):
        vn.filter_jit(check_bijector)(bijectors.Affine(jnp.ones(2)))
