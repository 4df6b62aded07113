"""A run whose objective needs no data. The loop is fed one blank row, which it never sees."""

from typing import Any

import numpy as np

from vernal.objectives.padding import Adapted, is_ready_made
from vernal.train.objective import asks_for, at_step


class WithoutData(Adapted):
    def __call__(self, model: Any, batch: Any, key: Any, *, step: Any) -> Any:
        return at_step(self.objective, step)(model, None, key)


def without_data(objective: Any, validation: Any, batch_size: Any) -> tuple[Any, Any, None]:
    """The data, the objective and the validation to run with."""
    if is_ready_made(objective) or asks_for(objective, "rows"):
        raise TypeError(
            "This objective needs data: fit(model, (x, y), key=key). To fit a model to a density "
            "instead, pass objective=vn.objectives.elbo(log_density)."
        )
    is_validated = not (validation is None or isinstance(validation, str))
    if is_validated or batch_size is not None:
        name = "validation" if is_validated else "batch_size"
        raise ValueError(f"{name} has no effect without data, as there are no rows. Drop it.")
    return {"blank": np.zeros(1, np.float32)}, WithoutData(objective), None
