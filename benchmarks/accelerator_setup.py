"""Make an environment for `accelerator.py` that uses the JAX of the Python that runs this script.

Usage: python benchmarks/accelerator_setup.py FOLDER

The new environment sees this Python's packages, and what they lack is installed in FOLDER alone.
"""

import importlib.metadata
import shutil
import site
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def jax_requirements():
    """The JAX that is there, held at its version: pip must fail rather than hide it by another."""
    try:
        return [f"{name}=={importlib.metadata.version(name)}" for name in ("jax", "jaxlib")]
    except importlib.metadata.PackageNotFoundError:
        return ["jax[cuda12]" if shutil.which("nvidia-smi") else "jax"]


def main(folder):
    extra = PROJECT["optional-dependencies"]["accelerator-report"]
    requirements = [*jax_requirements(), *PROJECT["dependencies"], *extra]
    places = [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages()
    stamp, contents = folder / "installed", repr([sys.executable, places, requirements])
    if stamp.exists() and stamp.read_text() == contents:
        return
    if Path(sys.prefix).resolve() == folder.resolve():
        raise SystemExit(f"{folder} is made afresh. Run this with a Python from elsewhere.")
    venv.create(folder, clear=(folder / "pyvenv.cfg").exists(), symlinks=True, with_pip=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    lines = (f"import site; site.addsitedir({place!r})\n" for place in places)
    (packages / "inherited.pth").write_text("".join(lines))
    pip = [folder / "bin" / "python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    if subprocess.run([*pip, "install", *requirements], stdout=sys.stderr).returncode:
        raise SystemExit(
            f"The report's packages could not be installed beside {requirements[0]}. If that JAX "
            "is too old for Vernal, upgrade it, with its accelerator's plugin, and try again."
        )
    stamp.write_text(contents)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
