"""Libraries that only some features need."""

import importlib


def require(library: str, extra: str, need: str) -> None:
    """Import it, or say which extra brings it. `need` says what needs it."""
    try:
        importlib.import_module(library)
    except ModuleNotFoundError as error:
        if error.name != library:
            raise
        raise ModuleNotFoundError(
            f"{need}. Install it with: pip install 'vernal[{extra}]'", name=library
        ) from None
