import csv
import io
import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import xarray as xr
from numpy.testing import assert_allclose

import fjperf as fj
from fjperf._cli import main, output
from fjperf._files.run_times import read_run_times

EXAMPLES = Path(__file__).parents[2] / "examples"
DISKS, BUFFER = EXAMPLES / "disk-array.toml", EXAMPLES / "buffer.mtx"
COMMANDS = ["solve", "bounds", "simulate", "sweep", "chain", "fit"]


@pytest.fixture
def fjperf(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder: its output, or with `fails` its one line of error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        if fails:
            assert not out and err.count("\n") == 1
        return err if fails else out

    return run


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def test_the_three_styles_agree_with_the_library(fjperf):
    expected = fj.load(DISKS).solve()
    records = json.loads(fjperf("solve", DISKS, "--json"))
    assert [record["throughput"] for record in records] == list(expected.throughput)
    assert records[2]["stations"]["array"]["utilization"] == expected.utilization[2, 1]
    rows = list(csv.DictReader(io.StringIO(fjperf("solve", DISKS, "--csv"))))
    assert [float(row["stations.cpu.queue_length"]) for row in rows] == list(
        expected.queue_length[:, 0]
    )
    lines = fjperf("solve", DISKS).splitlines()
    assert lines[0].split() == ["population", "throughput", "response_time"]
    assert_allclose([float(line.split()[1]) for line in lines[1:9]], expected.throughput, rtol=1e-5)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_example_in_each_help_runs(fjperf, command):
    example = fjperf(command, "--help").splitlines()[-1]
    arguments = [
        EXAMPLES.parent / a if a.startswith("examples") else a for a in shlex.split(example)
    ]
    assert arguments[:2] == ["fjperf", command]
    assert fjperf(*arguments[1:]) or list(Path().iterdir())


@pytest.mark.parametrize("model", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_sweep_equals_solve_for_every_family(fjperf, model):
    def numbers(text):
        return [
            float(c) for row in text.splitlines()[1:] for c in row.split(",") if c[0] not in "TF"
        ]

    fjperf("sweep", model, "-o", "grid.csv", "--plot", "grid.png")
    assert_allclose(numbers(Path("grid.csv").read_text()), numbers(fjperf("solve", model, "--csv")))
    assert Path("grid.png").read_bytes().startswith(b"\x89PNG")


def test_simulation_falls_within_the_bounds_and_repeats(fjperf):
    model = write(
        "m.toml", 'family = "fanout"\narrival_rate = 0.5\nservice_time = 1\nbranches = 4\nq = 0.9'
    )
    bounds = json.loads(fjperf("bounds", model, "--json"))
    runs = [
        json.loads(fjperf("simulate", model, "--json", "--seed", 1, "--jobs", "2e5")) for _ in "ab"
    ]
    assert runs[0] == runs[1]
    for name in "response_time", "quantile":
        assert bounds[f"{name}_lower"] < runs[0][f"{name}_value"] < bounds[f"{name}_upper"]


def test_json_stays_valid_with_overload_and_undefined_points(fjperf):
    model = write(
        "m.toml",
        'family = "fanout"\narrival_rate = 2\nservice_time = 1\nbranches = 4\nsweep.width = [4, 5]',
    )
    assert "at index [1]: width" in fjperf("solve", model, fails=True)
    records = json.loads(
        fjperf("solve", model, "--json", "--undefined", "nan"), parse_constant=pytest.fail
    )
    assert [record["response_time"] for record in records] == ["Infinity", None]


def test_a_users_text_stays_text(fjperf):
    model = write("m.toml", r"""
        family = "closed"
        stations."=1+1, $x^$\n\u001b[2J".service_time = 1
        sweep.population = [1, 2]
        sweep.stations."=1+1, $x^$\n\u001b[2J".visits = [1, 2]
    """)  # fmt: skip
    header = next(csv.reader(io.StringIO(fjperf("solve", model, "--csv"))))
    assert "stations.=1+1, $x^$\n\x1b[2J.utilization" in header
    assert all(name[0].isalpha() for name in header)
    assert "\x1b" not in fjperf("solve", model, "--plot", "p.png")


def test_zarr(fjperf):
    fjperf("sweep", DISKS, "-o", "grid.zarr")
    assert_allclose(
        xr.open_zarr("grid.zarr", consolidated=False).throughput, fj.load(DISKS).solve().throughput
    )
    assert "exists" in fjperf("sweep", DISKS, "-o", "grid.zarr", fails=True)


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_files_and_nothing_else(fjperf, monkeypatch, failure):
    def half_write(grid, stream):
        stream.write("half")
        raise failure

    monkeypatch.setitem(output.WRITERS, "csv", half_write)
    write("out.csv", "precious")
    assert main(["solve", str(DISKS), "-o", "out.csv", "--plot", "p.png"]) in (1, 130)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.csv", "precious")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "required"),
        (["solve", "missing.toml"], "missing.toml: No such file"),
        (["solve", "."], "Is a directory"),
        (["solve", DISKS, "--json", "--csv"], "not allowed with"),
        (["solve", DISKS, "-o", "no/folder.csv"], "no/folder.csv: No such file"),
        (["solve", DISKS, "-o", DISKS], "has the name of another file"),
        (["solve", DISKS, "--plot", "picture.doc"], "ends in .png"),
        (["solve", DISKS, "--workers", "0"], "workers must be"),
        (["simulate", DISKS, "--cycles", "2.5"], "must be a whole number"),
        (["bounds", EXAMPLES / "stencil.toml"], "for closed and fanout models"),
        (["solve", BUFFER], "buffer.mtx: Invalid statement"),
        (["chain", DISKS], "Not a Matrix Market file"),
        (["chain", BUFFER, "--states", "0"], "within 1-31"),
        (["chain", BUFFER, "--generator"], "buffer.mtx"),
        (["fit", EXAMPLES / "raytracer.csv", "--free", "speed"], "each name in free"),
    ],
)
def test_errors_are_one_line(fjperf, arguments, message):
    assert message in fjperf(*arguments, fails=True)
    assert not list(Path().iterdir())


GENERATOR = (
    "%%MatrixMarket matrix coordinate integer general\n2 2 4\n1 1 -1\n1 2 1\n2 1 3\n2 2 -3\n"
)


@pytest.mark.parametrize(
    "content", [GENERATOR, GENERATOR.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_a_chain_and_its_rewards(fjperf, content):
    chain = ["chain", write("c.mtx", content), "--generator", "--json"]
    assert [row["probability"] for row in json.loads(fjperf(*chain))] == pytest.approx([0.75, 0.25])
    for option, truth in (["--states", "2"], 0.25), (["--reward", write("r", "# cost\n4\n8\n")], 5):
        bounds = json.loads(fjperf(*chain, *option, "--plot", "tail.svg"))
        assert bounds["lower"] <= truth <= bounds["upper"] < truth * 1.001


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GENERATOR, "generator"),
        (GENERATOR[:-7], "Truncated"),
        (GENERATOR.strip() + "\0\0", "NUL bytes"),
        ("%%MatrixMarket matrix array real general\n0 0\n", "got 0 by 0"),
        (GENERATOR.replace("2 2 4", "2 3 4"), "square"),
        (GENERATOR.replace("2 2 4", f"{10**12} {10**12} 4"), "too short"),
        (GENERATOR.replace("2 1 3", "9 1 3"), "Line 5"),
    ],
)
def test_bad_chains(fjperf, content, message):
    assert message in fjperf("chain", write("c.mtx", content), fails=True)


@pytest.mark.parametrize(
    "content",
    [
        "processors,time\n1,10\n2,5.5\n4,3.25\n",
        "\ufeffRuns, March\r\n\r\n Processors ; Time (s) ;\r\n1;10;\r\n;;\r\n2;5,5;\r\n4;3,25;\r\n",
        '# note\n"time"\t"processors"\n"10"\t1\n5.5\t2.0\n3.25e0\t4',
        f"processors,throughput\n1,0.1\n2,{1 / 5.5}\n4,{1 / 3.25}\n",
    ],
)
def test_run_times_as_people_save_them(fjperf, content):
    fitted = json.loads(fjperf("fit", write("runs.csv", content), "--json", "--plot", "fit.pdf"))
    values = {name: entry["value"] for name, entry in fitted["parameters"].items()}
    assert values == pytest.approx({"cpu_parallel": 9, "cpu_serial": 1})


@pytest.mark.parametrize(
    "cells",
    [("1,210.5", "1,000"), ("1.210,5", "1.000"), ("1\xa0210,5", "1 000"), ("1210.5", "1e3")],
)
def test_thousands_separators_that_the_file_settles(tmp_path, cells):
    (tmp_path / "runs.csv").write_bytes("processors;time\n1;{}\n2;{}".format(*cells).encode())
    assert list(read_run_times(tmp_path / "runs.csv").times) == [1210.5, 1000]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,10\n2,5\n", "found no header"),
        ("processors,seconds\n1,10\n", "no column named time or throughput"),
        ("processors,time\n", "no runs"),
        ("processors,time\n1,10\n2,n/a\n", "line 3: time must be a plain number, got 'n/a'"),
        ("processors,time\n1,10\n2\n", "line 3: time must be a plain number, got ''"),
        ("processors,time\n1,10\n2,5,5\n", "line 3 has more cells"),
        ("processors,time\n1.5,10\n", "line 2: processors must be a whole number"),
        ("processors;time\n1;1.234\n2;700\n", "line 2: the mark in time '1.234' may be"),
        ('processors,time\n1,"1,234"\n2,700\n', "line 2: the mark in time '1,234' may be"),
        ("processors\ttime\n1\t1.200\n2\t650\n", "line 2: the mark in time '1.200' may be"),
        ("processors,time,time\n1,1,2\n", "two columns named time"),
    ],
)
def test_ambiguous_run_times_name_the_line(fjperf, content, message):
    assert message in fjperf("fit", write("runs.csv", content), fails=True)


def test_a_closed_pipe_is_quiet(tmp_path):
    model = tmp_path / "m.toml"
    model.write_text(
        DISKS.read_text().replace(
            "[1, 10, 25, 50, 75, 100, 150, 200]", "{ start = 1, stop = 50000 }"
        )
    )
    command = [sys.executable, "-m", "fjperf", "solve", model, "--csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"population,")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_swept_scv_gives_the_same_fields_in_every_slice(fjperf):
    text = (EXAMPLES / "pipeline.toml").read_text().partition("[sweep]")[0]
    model = write("m.toml", text + 'mappers = 9\nmethod = "lin"\nsweep.reduce_scv = [1, 1, 2, 3]')
    assert fjperf("sweep", model) == fjperf("solve", model)


@pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/fd")
def test_an_open_descriptor_is_written_to_and_not_replaced(fjperf):
    with open(write("log", "precious\n"), "a") as log:
        fjperf("solve", DISKS, "--csv", "-o", f"/dev/fd/{log.fileno()}")
    assert Path("log").read_text().startswith("precious\npopulation,")


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("delay", [0, 0.5], ids=["while writing", "while solving"])
def test_a_signal_stops_a_long_sweep_and_leaves_nothing(tmp_path, stop, delay):
    axes = "population = [200000]\nthink_time = { start = 1, stop = 2, count = 2000000 }"
    (tmp_path / "m.toml").write_text(DISKS.read_text().partition("population")[0] + axes)
    command = [
        sys.executable,
        "-m",
        "fjperf",
        "sweep",
        tmp_path / "m.toml",
        "-o",
        tmp_path / "x.zarr",
    ]
    with subprocess.Popen(command) as process:
        try:
            while process.poll() is None and not any(tmp_path.glob(".fjperf-*/*/think_time")):
                time.sleep(0.005)
            time.sleep(delay)
            process.send_signal(stop)
            assert process.wait(20) == 130
        finally:
            process.kill()
    assert [path.name for path in tmp_path.iterdir()] == ["m.toml"]
