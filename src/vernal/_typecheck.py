"""With VERNAL_TYPECHECK=1, modules imported after this one check their annotations at run time."""

import os

import jaxtyping

if os.environ.get("VERNAL_TYPECHECK") == "1":
    jaxtyping.install_import_hook(
        "vernal", "beartype.beartype(conf=beartype.BeartypeConf(is_pep484_tower=True))"
    )
