"""Gradients with respect to a model's `params`."""

from collections.abc import Callable
from typing import Any

from jaxtyping import PyTree

from vernal import lax
from vernal.core.partition import combine, partition
from vernal.core.skeleton import Packed
from vernal.transforms.transformed_function import TransformedFunction, changed_options, wrap


def filter_grad(
    fun: Callable[..., Any] | None = None, *, has_aux: bool = False, **grad_options: object
) -> Callable[..., PyTree]:
    """Differentiate a function with respect to the trainable arrays of its first argument.

    This is `jax.grad` for models. The gradient has the structure of `partition(model)[0]`, with
    None in place of state, frozen and static leaves.

    Args:
        fun: The function or module to differentiate. If it is omitted, a decorator is returned.
        has_aux: Whether `fun` returns `(value, aux)`. `aux` may be any pytree, such as the updated
            model.
        **grad_options: Further options for `jax.grad`.

    >>> grads = vn.filter_grad(lambda d: d.log_prob(3.0))(dist.Normal(1.0, 1.0))
    >>> float(grads.loc)
    2.0
    """
    return wrap(_Gradient, fun, False, has_aux, grad_options)


def filter_value_and_grad(
    fun: Callable[..., Any] | None = None, *, has_aux: bool = False, **grad_options: object
) -> Callable[..., PyTree]:
    """Like `filter_grad`, but the transformed function returns `(value, gradient)`.

    This is `jax.value_and_grad` with respect to the trainable arrays of the first argument.

    Args:
        fun: The function or module to differentiate. If it is omitted, a decorator is returned.
        has_aux: Whether `fun` returns `(value, aux)`. `aux` may be any pytree, such as the updated
            model.
        **grad_options: Further options for `jax.value_and_grad`.

    >>> value, grads = vn.filter_value_and_grad(lambda d: d.variance())(dist.Normal(0.0, 3.0))
    >>> float(value), float(grads.scale)
    (9.0, 6.0)
    """
    return wrap(_Gradient, fun, True, has_aux, grad_options)


class _Gradient(TransformedFunction):
    with_value: bool
    has_aux: bool
    options: dict[str, Any]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        self._check(args)
        params, state, static = partition(args[0])

        def on_params(params: Any) -> Any:
            result = self.function(combine(params, state, static), *args[1:], **kwargs)
            if not self.has_aux:
                return result
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError(
                    f"With has_aux=True the function must return (value, aux), but it returned a "
                    f"{type(result).__name__}. Return the pair, or drop has_aux."
                )
            return result[0], Packed(result[1])

        transform = lax.value_and_grad if self.with_value else lax.grad
        options = changed_options(has_aux=(self.has_aux, False)) | self.options
        result: Any = transform(on_params, **options)(params)
        if not self.has_aux:
            return result
        if self.with_value:
            (value, aux), grads = result
            return (value, aux.unpack()), grads
        return result[0], result[1].unpack()

    def _check(self, args: tuple[Any, ...]) -> None:
        if not args or "argnums" in self.options:
            raise TypeError(
                "A filtered gradient is taken with respect to the first positional argument. "
                "Pass it by position, and put several in one tuple instead of using argnums."
            )
        if type(args[0]) in (int, float):
            raise TypeError(
                f"The Python number {args[0]} is static, so it has no gradient. "
                f"Pass jnp.asarray({float(args[0])})."
            )
