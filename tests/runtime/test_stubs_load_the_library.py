SOURCE = "loading.c"


def test_temporary_file_serves_without_memfd_and_is_removed(run, tmp_path):
    assert run("count_devices", TMPDIR=tmp_path).stdout == "ok\n"
    assert list(tmp_path.iterdir()) == []


def test_failure_to_load_is_explained(run, tmp_path):
    message = run("count_devices", status=1, TMPDIR=tmp_path / "absent").stderr
    assert "cannot load the runtime library" in message and "absent" in message


def test_loaded_runtime_of_another_version_is_refused(run, runtime_build):
    future = runtime_build().link("future_runtime.c", "-shared", "-Wl,-soname,libomp2ptx.so.1")
    message = run("count_devices", status=1, LD_PRELOAD=future).stderr
    assert "has loaded a runtime with interface 999" in message
