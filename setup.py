"""Builds the compiled kernel, if there is a compiler for it. Everything else is in pyproject.toml."""

import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

SOURCES = Path("dimred_cli/kernel/cpp")
WRITES_A_DOUBLE = "#include <charconv>\nvoid write(char* at) { std::to_chars(at, at + 9, 0.5); }\n"
GCC_FLAGS = ["-std=c++17", "-O3", "-g0"]
# Without /utf-8, MSVC reads the sources in the computer's code page.
COMPILE_FLAGS = {"msvc": ["/std:c++17", "/utf-8", "/EHsc", "/DNOMINMAX"]}
# Python would not find MinGW's own libraries when it loads the kernel.
LINK_FLAGS = {"mingw32": ["-static"]}
# One build serves every later Python, except the free-threaded ones, which have no stable ABI.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")


class BuildKernel(build_ext):
    def build_extension(self, kernel):
        kernel.extra_compile_args = COMPILE_FLAGS.get(self.compiler.compiler_type, GCC_FLAGS)
        kernel.extra_link_args = LINK_FLAGS.get(self.compiler.compiler_type, [])
        # Apple's library has this only from macOS 13.3, and GCC's from version 11.
        if self.compiles(WRITES_A_DOUBLE, kernel.extra_compile_args):
            kernel.define_macros.append(("DIMRED_HAS_TO_CHARS", None))
        super().build_extension(kernel)

    def compiles(self, code, flags):
        with TemporaryDirectory() as folder:
            source = Path(folder, "trial.cpp")
            source.write_text(code, "utf-8")
            try:
                self.compiler.compile([str(source)], output_dir=folder, extra_postargs=flags)
            except CompileError:
                return False
        return True


KERNEL = Extension(
    "dimred_cli.kernel._compiled",
    sources=[(SOURCES / "module.cpp").as_posix()],
    depends=[header.as_posix() for header in sorted(SOURCES.glob("*.hpp"))],
    define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
    py_limited_api=STABLE_ABI,
    optional=True,
)

setup(
    ext_modules=[KERNEL],
    cmdclass={"build_ext": BuildKernel},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
)
