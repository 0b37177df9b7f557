"""`make bench`: each row of docs/performance.md. Give the names of some benchmarks to run only those."""

import sys
import tempfile
from pathlib import Path

from . import growth, joining, members, rendering, upgrading

BENCHMARKS = {
    "upgrade": upgrading.upgrade,
    "slow": joining.slow_workers,
    "workers": joining.prepared_workers,
    "distant": joining.distant_workers,
    "members": members.nothing_to_do,
    "labels": members.labels,
    "render": rendering.declared,
    "tokens": members.tokens,
    "large": members.large_cluster,
    "growth": growth.tenfold,
}

if __name__ == "__main__":
    print("| Work | Ours | Baseline | Ratio | Target |\n|---|---|---|---|---|", flush=True)
    for name in sys.argv[1:] or BENCHMARKS:
        with tempfile.TemporaryDirectory() as folder:
            for row in BENCHMARKS[name](Path(folder)):
                print(row, flush=True)
