"""Run the benchmarks, print each peer's time over fjperf's, save the ratios and compare runs.

    python benchmarks/run.py -k closed --save before.json
    python benchmarks/run.py -k closed --compare before.json

Other arguments go to pytest. Times are the best of the rounds, and BLAS gets one thread. On a
machine whose speed drifts, --repeat makes several passes and gives the median of each ratio.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from operator import itemgetter
from pathlib import Path

import fjperf

HERE = Path(__file__).parent
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


def measure(pytest_arguments):
    """Pytest's exit status, and the records of the benchmarks that ran."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [sys.executable, "-m", "pytest", str(HERE), "-q", "--benchmark-quiet"]
        command += ["--disable-warnings", f"--benchmark-json={report}", *pytest_arguments]
        status = subprocess.run(command, env=os.environ | ONE_THREAD).returncode
        text = report.read_text() if report.exists() else ""
    return status, json.loads(text)["benchmarks"] if text else []


def ratios(records):
    """One row for each peer of each piece of work."""
    best = {(r["group"], r["extra_info"]["contender"]): r["stats"]["min"] for r in records}
    for record in records:
        work, peer = record["group"], record["extra_info"]["contender"]
        if peer != "fjperf" and (work, "fjperf") in best:
            seconds = best[work, "fjperf"]
            ratio, floor = best[work, peer] / seconds, record["extra_info"]["floor"]
            yield {"work": work, "peer": peer, "seconds": seconds, "ratio": ratio, "floor": floor}


def medians(rows):
    """One row for each piece of work and peer: that of the pass with the median ratio."""
    passes = {}
    for row in rows:
        passes.setdefault((row["work"], row["peer"]), []).append(row)
    return [sorted(same, key=itemgetter("ratio"))[(len(same) - 1) // 2] for same in passes.values()]


def duration(seconds):
    scale, unit = next(
        (s, u) for s, u in [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "")] if seconds >= s
    )
    return f"{seconds / scale:.3g} {unit}" if scale else f"{seconds * 1e9:.0f} ns"


def times(ratio):
    return "" if ratio is None else f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×"


def print_table(rows, saved):
    earlier = {(row["work"], row["peer"]): row["ratio"] for row in saved}
    header = ["work", "fjperf", "peer", "peer / fjperf", "floor"] + ["saved", "change"] * bool(
        saved
    )
    lines = [header, ["---"] * len(header)]
    for row in rows:
        missed = " (missed)" if row["floor"] and row["ratio"] < row["floor"] else ""
        line = [row["work"], duration(row["seconds"]), row["peer"].replace("_", " ")]
        line += [times(row["ratio"]), times(row["floor"]) + missed]
        if saved:
            before = earlier.get((row["work"], row["peer"]))
            line += [times(before), f"{row['ratio'] / before - 1:+.0%}" if before else ""]
        lines.append(line)
    print("\n".join(f"| {' | '.join(line)} |" for line in lines))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--save", type=Path, default=Path(".benchmarks/latest.json"))
    parser.add_argument("--compare", type=Path, help="a file written by an earlier --save")
    parser.add_argument("--repeat", type=int, default=1, help="the number of passes")
    options, pytest_arguments = parser.parse_known_args()
    saved = json.loads(options.compare.read_text()) if options.compare else []
    passes = [measure(pytest_arguments) for _ in range(options.repeat)]
    if rows := medians(row for _, records in passes for row in ratios(records)):
        fjperf.show_config()
        print_table(rows, saved)
        options.save.parent.mkdir(parents=True, exist_ok=True)
        options.save.write_text(json.dumps(rows, indent=1))
    return max(status for status, _ in passes)


if __name__ == "__main__":
    sys.exit(main())
