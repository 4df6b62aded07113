"""Time what a user waits for outside a compiled loop, in the release and in today's source.

Each case runs for the two in turn, in fresh processes with no compilation cache.

Usage: python benchmarks/latency.py [--rounds N] [--released SRC] [CASE ...]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from latency_cases import CASES
from timing import print_header, print_row

RELEASE = "999128f"
HERE = Path(__file__).parent


def unpack_release(folder):
    archive = subprocess.run(
        ["git", "archive", RELEASE, "src"], cwd=HERE.parent, check=True, stdout=subprocess.PIPE
    )
    subprocess.run(["tar", "x", "-C", folder], input=archive.stdout, check=True)
    return Path(folder) / "src"


def run(case, source):
    settings = {"PYTHONPATH": str(source), "JAX_ENABLE_COMPILATION_CACHE": "false"}
    command = [sys.executable, HERE / "latency_cases.py", case]
    done = subprocess.run(command, env=os.environ | settings, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--released", help=f"a source folder to use in place of commit {RELEASE}")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sources = arguments.released or unpack_release(folder), HERE.parent / "src"
        print_header("Call", "Release 0.1.0", "Now", "Ratio")
        for case in arguments.cases or CASES:
            rounds = [[run(case, source) for source in sources] for _ in range(arguments.rounds)]
            for name in rounds[0][0]:
                old, new = np.transpose([[side[name] for side in pair] for pair in rounds])
                ratio = f"{np.median(old / new):.1f}"
                print_row(name, f"{np.median(old):.3g}", f"{np.median(new):.3g}", ratio)
    if not arguments.cases:
        print_header("As the number of rows changes", "Now")
        for name, figure in run("sizes", sources[1]).items():
            print_row(name, f"{figure:.3g}")


if __name__ == "__main__":
    main()
