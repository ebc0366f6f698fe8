"""Run the named suites, or all of them, and print Markdown tables."""

import os
import pkgutil
import platform
import sys
from importlib import import_module
from importlib.metadata import version

from llvmlite.binding import get_host_cpu_name

from benchmarks import suites


def main(names):
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    if unknown := sorted(set(names) - set(known)):
        sys.exit(f"No suite named {', '.join(unknown)}. There are: {', '.join(known)}.")
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-learn"))
    print(f"{os.cpu_count()} cores of {get_host_cpu_name()},", end=" ")
    print(f"Python {platform.python_version()}, {libraries}")
    for name in names or known:
        print(
            f"\n## {name}\n\n| Case | sfumato | Beside | Speed-up | Target |\n" + "|---" * 5 + "|"
        )
        for result in import_module(f"{suites.__name__}.{name}").run():
            print("| " + " | ".join(result.cells()) + " |", flush=True)


main(sys.argv[1:])
