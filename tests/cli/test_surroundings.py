"""What a parent process may leave behind: descriptors, modes, signals and variables."""

import os
import signal
import subprocess
import time
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from support import ENVIRONMENT, HOLZINGER, IRIS, cli, noise, shell, written

VARIANCE = f"pca {IRIS} --k 2 --quiet --variance"


def test_a_descriptor_is_appended_to():
    logs = [written(f"log{number}", "earlier\n") for number in (1, 2, 3, 4)]
    os.symlink("/dev/fd/4", "link")
    paths = " --variance ".join(["/dev/stdout", "/dev/stderr", "/dev/fd/3", "link"])
    shell(f"dimred {VARIANCE} {paths} >>log1 2>>log2 3>>log3 4>>log4").ok()
    assert {Path(log).read_text("utf-8") for log in logs} == {"earlier\n" + cli(f"{VARIANCE} -").out}


def test_a_descriptor_that_is_closed_or_is_the_input():
    shell(f"dimred {VARIANCE} /dev/fd/3 --scores s.csv").fails(2, "/dev/fd/3 is not open")
    shell(f"cp {IRIS} a.csv; dimred pca a.csv --variance /dev/fd/3 3>>a.csv").fails(2, "also an input")


def test_a_non_blocking_pipe_gets_the_table_and_the_warnings():
    data = noise(20_000, 4)
    data.iloc[0, 0] = np.nan
    line = f"pca {written('a.csv', data)} --scores -"
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    process = subprocess.Popen(["dimred", *line.split()], env=ENVIRONMENT, stdout=writing, stderr=writing)
    os.close(writing)
    received = b""
    while part := os.read(reading, 1 << 16):
        received += part
        time.sleep(0.02)
    os.close(reading)
    expected = cli(line).warns("missing-rows")
    assert process.wait() == 0 and received.decode() == expected.out + expected.err


def test_a_bootstrap_under_an_ignored_sigchld():
    line = f"fa {HOLZINGER} --k 3 --bootstrap 8 --table intervals"
    done = subprocess.run(
        ["dimred", *line.split()],
        env=ENVIRONMENT,
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
    )
    assert done.returncode == 0 and done.stdout.decode() == cli(f"{line} --threads 1").ok().out


def test_openmp_gets_one_thread_and_arrow_its_own_number():
    script = (
        "import os; from dimred_cli.runtime import process; process.usable_cores = lambda: 8; process.limit_blas(); "
        "process.limit_arrow(3); import pyarrow; print(os.environ['OMP_NUM_THREADS'], pyarrow.cpu_count())"
    )
    assert shell(f'python -c "{script}"', OMP_NUM_THREADS="5").ok().out == "1 3\n"


def test_a_full_temporary_folder_is_not_blamed_on_standard_output():
    line = f"ulimit -f 100; dimred pca {written('a.csv', noise(30_000, 4).round(3))} --k 4 --scores -"
    shell(f"{line} --strict").fails(1, "Cannot hold", "TMPDIR")
    assert len(shell(line).table()) == 30_000


def test_the_backend_of_a_notebook():
    for backend in ("module://matplotlib_inline.backend_inline", "no such backend"):
        shell(f"dimred pca {IRIS} --plot scree=a.svg", MPLBACKEND=backend).ok()
        assert ElementTree.parse("a.svg").getroot().tag.endswith("svg")


def test_characters_that_xml_forbids():
    data = noise(30, 3).rename(columns={"x1": "a\uffff", "x2": "b\ufffe\x01"})
    written("a.csv", data.assign(**{"g\uffff": ["c\uffff", "d"] * 15}))
    figures = ["scores", "biplot", "loadings", "outliers", "projection"]
    plots = " ".join(f"--plot {name}={name}.svg" for name in figures)
    cli(f"pca a.csv --k 2 --target g\uffff --out a.xlsx --html a.html {plots}").ok()
    for name in figures:
        ElementTree.parse(f"{name}.svg")
    with zipfile.ZipFile("a.xlsx") as book:
        for name in book.namelist():
            ElementTree.fromstring(book.read(name))
    page = Path("a.html").read_text("utf-8")
    assert "\uffff" not in page and r"a\uffff" in page
