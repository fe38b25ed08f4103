"""make, CMake and Meson, each on a project with a static library."""

import shutil

import pytest

pytestmark = pytest.mark.usefixtures("several", "on_path")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def test_a_makefile_written_for_nvc_builds_in_parallel(cc, accelerator):
    rules = """
CC = nvc
CFLAGS = -fast -mp=gpu -gpu=cc80 -Minfo=mp -Wall -Wextra -Werror -MMD
LDFLAGS = -mp=gpu -gpu=cc80
main: main.o libsum.a
libsum.a: sum.o scale.o
\t$(AR) rcs $@ $^
-include *.d
"""
    cc.write("Makefile", rules)
    assert cc.execute("make", "-j3", "CC=omp2ptx").check().stderr == ""
    cc.verify("main", accelerator)
    assert cc.execute("make", "-q").returncode == 0
    assert cc.execute("make", "-q", "-W", "scale.h").returncode == 1


def test_cmake_finds_openmp(cc):
    need("cmake")
    project = """
        cmake_minimum_required(VERSION 3.16)
        project(several C)
        find_package(OpenMP REQUIRED)
        add_library(sum STATIC sum.c scale.c)
        target_link_libraries(sum PUBLIC OpenMP::OpenMP_C)
        add_executable(app main.c)
        target_link_libraries(app sum)
    """
    cc.write("CMakeLists.txt", project)
    cc.execute("cmake", "-S.", "-Bbuild", "-DCMAKE_C_COMPILER=omp2ptx").check()
    cc.execute("cmake", "--build", "build", "-j2").check()
    cc.verify("build/app")


def test_meson_finds_openmp(cc):
    need("meson", "ninja")
    project = """
        project('several', 'c', default_options: ['warning_level=3', 'werror=true'])
        openmp = dependency('openmp')
        sum = static_library('sum', 'sum.c', 'scale.c', dependencies: openmp)
        executable('app', 'main.c', link_with: sum, dependencies: openmp)
    """
    cc.write("meson.build", project)
    cc.execute("meson", "setup", "build", env={"CC": "omp2ptx"}).check()
    cc.execute("ninja", "-C", "build").check()
    cc.verify("build/app")
