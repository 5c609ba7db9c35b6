"""Peak memory and CPU time of `peer-jax fit` on generated data with 20% wrong labels.

python -m benchmarks.fit_memory --rows 500000 --features 384 --classes 10 --format parquet
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np


def write(path: Path, rows: int, features: int, classes: int) -> None:
    import pyarrow as pa
    from pyarrow import csv, parquet

    rng = np.random.default_rng(0)
    truth = rng.integers(classes, size=rows)
    x = rng.standard_normal((features, rows), np.float32)
    x += (4 / features**0.5 * rng.standard_normal((features, classes), np.float32))[:, truth]
    y = (truth + (rng.random(rows) < 0.2)) % classes
    if path.suffix == ".npz":
        np.savez(path, x=np.ascontiguousarray(x.T), y=y)
        return
    table = pa.table({**{f"x{at}": values.round(4) for at, values in enumerate(x)}, "label": y})
    (csv.write_csv if path.suffix == ".csv" else parquet.write_table)(table, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("rows", "features", "classes"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--format", choices=["npz", "parquet", "csv"], default="npz")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"data.{args.format}")
        # A child inherits its parent's peak, so this process must never hold the data.
        with multiprocessing.Pool(1) as pool:
            pool.apply(write, (path, args.rows, args.features, args.classes))
        command = [sys.executable, "-m", "peer_jax.cli", "fit", path, "--out", Path(folder, "run")]
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        if status:
            sys.exit("The fit failed.")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(
            f"file {path.stat().st_size / 1e9:.2f} GB; float32 features and rows × classes "
            f"{4 * args.rows * (args.features + args.classes) / 1e9:.2f} GB; "
            f"peak {peak / 1e9:.2f} GB; {usage.ru_utime + usage.ru_stime:.0f} CPU seconds"
        )


if __name__ == "__main__":
    main()
