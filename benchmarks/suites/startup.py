"""What a new process waits for: imports, the compiler, its cache, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import tempfile
import time

from benchmarks.harness import Figure

FIRST_FIT = """
import time, numpy as np
from sfumato import FuzzyCMeans
X = np.random.default_rng(0).random(({rows}, 3))
start = time.perf_counter()
FuzzyCMeans(8, random_state=0).fit(X)
print(time.perf_counter() - start)
"""

ENDLESS_FIT = """
import numpy as np
from sfumato import FuzzyCMeans
X = np.random.default_rng(0).random((2_000_000, 16))
try:
    FuzzyCMeans(500, m=1.2, init=X[:500], tol=0, callback=lambda _: print(flush=True)).fit(X)
except KeyboardInterrupt:
    print("stopped", flush=True)
"""


def first_fit(rows, cache):
    command = [sys.executable, "-c", FIRST_FIT.format(rows=rows)]
    return float(subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}))


def interruption():
    with subprocess.Popen([sys.executable, "-c", ENDLESS_FIT], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.2)
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
        next(line for line in process.stdout if line.strip() == b"stopped")
        return time.perf_counter() - start


def run():
    with tempfile.TemporaryDirectory() as cache:
        yield Figure("first fit of 1,000 x 3 after installing", first_fit(1000, cache), "s")
        cold = first_fit(500_000, cache)
        yield Figure("first fit of 500,000 x 3 after installing", cold, "s", at_most=10)
        yield Figure("the same in a later process", first_fit(500_000, cache), "s")
    yield Figure("Ctrl-C in a fit of 2,000,000 x 16, 500 clusters", interruption(), "s", at_most=1)
