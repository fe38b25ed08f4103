"""Objects, archives and shared libraries."""

import pytest

pytestmark = pytest.mark.usefixtures("several")


def test_sources_in_one_command(cc, device):
    cc("main.c", "sum.c", "scale.c").check()
    cc.verify("a.out", device)


def test_objects_carry_device_code_through_every_kind_of_link(cc):
    cc("-O2", "-flto", "-ffunction-sections", "-c", "main.c", "sum.c", "scale.c").check()
    cc("-r", "sum.o", "scale.o", "-o", "both.o").check()
    cc("main.o", "both.o", "-flto", "-Wl,--gc-sections", "-s", "-lgomp", "-o", "app").check()
    cc.verify("app")


def test_an_archive_gives_only_the_members_that_are_used(cc):
    unused = "int nowhere(int);\nvoid unused(int x) {\n#pragma omp target\nnowhere(x);\n}\n"
    cc.write("unused.c", unused)
    cc("-c", "sum.c", "scale.c", "unused.c").check()
    cc.execute("ar", "rcs", "libsum.a", "sum.o", "scale.o", "unused.o").check()
    cc("main.c", "-L.", "-lsum", "-o", "app").check()
    cc.verify("app")


def test_a_shared_library_has_its_own_image(cc, accelerator):
    cc("-fPIC", "-shared", "sum.c", "scale.c", "-o", "libsum.so").check()
    cc.execute("cc", "main.c", "-L.", "-lsum", "-Wl,-rpath,$ORIGIN", "-o", "app").check()
    cc.verify("app", accelerator)


def test_assembly_output_keeps_its_device_code(cc):
    cc("-S", "sum.c").check()
    cc("main.c", "sum.s", "scale.c").check()
    cc.verify("a.out")


def test_records_do_not_linger_in_a_program(cc):
    cc("-c", "sum.c").check()
    cc("main.c", "sum.o", "scale.c").check()
    assert b"omp2ptx-object" in (cc.folder / "sum.o").read_bytes()
    assert b"omp2ptx-object" not in (cc.folder / "a.out").read_bytes()


def test_an_undefined_device_symbol_names_its_user(cc):
    cc.execute("cc", "-c", "scale.c").check()  # for the host alone
    result = cc("main.c", "sum.c", "scale.o")
    assert result.returncode == 1
    assert "'scale'" in result.stderr or "'factor'" in result.stderr
    assert "sum.c" in result.stderr
    assert not (cc.folder / "a.out").exists()


@pytest.mark.parametrize(
    ("changed", "message"),
    [(b"omp2ptx-object 9", "object format 9"), (b"omp2ptx-0bject 1", "damaged")],
)
def test_an_object_of_another_format_is_refused(cc, changed, message):
    cc("-c", "sum.c").check()
    path = cc.folder / "sum.o"
    path.write_bytes(path.read_bytes().replace(b"omp2ptx-object 1", changed))
    result = cc("main.c", "sum.o", "scale.c")
    assert result.returncode == 1
    assert message in result.stderr


def test_dependency_files_name_the_real_output(cc):
    (cc.folder / "out").mkdir()
    cc("-MMD", "-MP", "-c", "sum.c", "-o", "out/s.o").check()
    assert (cc.folder / "out/s.d").read_text().split() == [
        "out/s.o:",
        "sum.c",
        "scale.h",
        "scale.h:",
    ]
    cc("-MMD", "-MFdeps", "-MT", "goal", "-c", "main.c").check()
    assert (cc.folder / "deps").read_text() == "goal: main.c\n"
    assert cc("-MM", "sum.c").check().stdout == "sum.o: sum.c scale.h\n"
