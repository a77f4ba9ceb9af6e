"""Build the extensions; everything else is in pyproject.toml.

Each ``_core/*.pyx`` is translated once and compiled once per instruction set, into
``_core/<level>/``. The CPU probe and the subpackages of ``_core`` are compiled once.
"""

import os
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORE = Path("src/fjperf/_core")
SANITIZE = os.environ.get("FJPERF_SANITIZE") == "1"
GENERATED = Path("build/sanitize" if SANITIZE else "build/release")
PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")

# _core/cpu.pyx asks the processor for these same features.
AVX2 = ["-mavx2", "-mfma", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mprefer-vector-width=512"]
LEVELS = {"baseline": []}
if PLATFORM.endswith("x86_64"):
    LEVELS |= {"avx2": AVX2, "avx512": AVX512}
if only := os.environ.get("FJPERF_BUILD_LEVELS"):
    LEVELS = {level: LEVELS[level] for level in only.split(",")}

# Neither -fno flag changes a value: they let square roots and branches vectorise.
OPTIMISE = [] if MSVC else ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"]
# GCC would unroll short lane loops before it can vectorise them, and move rows of accumulators
# out of registers. It also cannot see that a tile is never empty, and would warn about them.
GCC_TUNING = [
    "--param=max-completely-peel-times=14",
    "-fno-loop-unroll-and-jam",
    "-fno-tree-loop-distribute-patterns",
    "-Wno-maybe-uninitialized",
]
# The error analysis of the Markov bounds counts one rounding per operation.
UNFUSED = [] if MSVC else ["-ffp-contract=off"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if SANITIZE else []
DEBUG = ["-O1", "-g", *SANITIZERS] if SANITIZE else []


def extension(name, source, flags, depends):
    return Extension(
        name,
        [str(source)],
        depends=depends,
        include_dirs=[np.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_25_API_VERSION")],
        extra_compile_args=[*OPTIMISE, *flags, *DEBUG],
        extra_link_args=SANITIZERS,
    )


def translate():
    """Yield the module name and the C file of every Cython source."""
    modules = cythonize(
        [str(path) for path in sorted(CORE.rglob("*.pyx"))],
        build_dir=str(GENERATED),
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    )
    for module in modules:
        yield module.name, Path(module.sources[0])


def extensions():
    for name, source in translate():
        package, _, stem = name.rpartition(".")
        if package != "fjperf._core" or stem == "cpu":
            yield extension(name, source, UNFUSED, [])
            continue
        for level, flags in LEVELS.items():
            # A file of its own gives each level an object file of its own.
            wrapper = source.with_name(f"{stem}_{level}.c")
            if not wrapper.exists():
                wrapper.write_text(f'#include "{source.name}"\n')
            yield extension(f"{package}.{level}.{stem}", wrapper, flags, [str(source)])


class BuildExtensions(build_ext):
    def run(self):
        self.parallel = self.parallel or os.cpu_count()
        if self.inplace:
            for level in LEVELS:
                (CORE / level).mkdir(exist_ok=True)
        super().run()

    def build_extensions(self):
        if not MSVC and self.accepts(GCC_TUNING):
            for module in self.extensions:
                module.extra_compile_args += GCC_TUNING
        super().build_extensions()

    def accepts(self, flags):
        command = [*self.compiler.compiler_so, "-Werror", *flags, "-fsyntax-only", "-xc", "-"]
        return subprocess.run(command, input=b"int x;", capture_output=True).returncode == 0


setup(
    ext_modules=list(extensions()),
    cmdclass={"build_ext": BuildExtensions},
    options={"build": {"build_base": str(GENERATED)}},
)
