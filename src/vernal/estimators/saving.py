"""An estimator as a pytree, which is what `save` and `load` know."""

from typing import Any

from vernal.core.module import Module, field


class SavedEstimator(Module):
    kind: Any = field(static=True)
    params: dict[str, Any]
    fitted: dict[str, Any]

    def _as_loaded(self) -> Any:
        """A file may name any class of the fixed list here, and give it any attributes."""
        if not (isinstance(self.kind, type) and hasattr(self.kind, "_as_saved")):
            raise TypeError(f"{self.kind!r} is not an estimator")
        if not all(name.endswith("_") and not name.startswith("__") for name in self.fitted):
            raise TypeError(f"an estimator has no attributes {list(self.fitted)}")
        estimator = self.kind(**self.params)
        vars(estimator).update(self.fitted)
        return estimator
