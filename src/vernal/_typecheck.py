"""With VERNAL_TYPECHECK=1, modules imported after this one check their annotations at run time."""

import inspect
import os
from collections.abc import Callable
from typing import Any

import jaxtyping


def after_the_call(stand_in: Callable[..., Any]) -> Callable[..., Any]:
    """Check arguments with the result, so that Vernal's own error, which names a fix, comes first.

    jaxtyping makes two stand-ins for a function. The one that runs before the call takes no result.
    """
    import beartype

    signature = inspect.signature(stand_in)
    if signature.return_annotation is Any and "ret0" not in signature.parameters:
        return stand_in
    check: Any = beartype.beartype(conf=beartype.BeartypeConf(is_pep484_tower=True))
    return check(stand_in)


if os.environ.get("VERNAL_TYPECHECK") == "1":
    jaxtyping.install_import_hook("vernal", "vernal._typecheck.after_the_call")
