"""Measure peak memory: ten million models in one call, and 100 million points written to Zarr."""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fjperf as fj


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def one_call():
    times = np.random.default_rng(0).random((10**7, 8), np.float32)
    before = peak_megabytes()
    result = fj.closed.throughput(times, 100, branches=8, workers=-1)
    extra = peak_megabytes() - before - result.nbytes / 1e6
    print(f"10 million models: the output and {max(extra, 0):.0f} MB")


def disk_array(disk_time, think_time):
    times = np.stack(np.broadcast_arrays(0.005, disk_time), axis=-1)
    return fj.closed.throughput(times, 100, think_time=think_time, branches=[1, 8])


def to_zarr():
    from dask.distributed import Client

    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        for side in 3_000, 10_000:
            axes = {
                "disk_time": np.linspace(0.001, 0.02, side),
                "think_time": np.linspace(0, 2, side),
            }
            with tempfile.TemporaryDirectory() as folder:
                start = time.perf_counter()
                data = fj.sweep(disk_array, axes, chunks=1000)
                data.to_zarr(Path(folder, "grid.zarr"), consolidated=False)
                seconds = time.perf_counter() - start
            peak = max(client.run(peak_megabytes).values())
            print(
                f"{side**2:,} points ({data.nbytes / 1e6:.0f} MB) to Zarr in chunks of 8 MB:"
                f" {seconds:.1f} s, at most {peak:.0f} MB in a worker"
            )


if __name__ == "__main__":
    to_zarr()  # first, since a worker inherits the peak of the process that starts it
    one_call()
