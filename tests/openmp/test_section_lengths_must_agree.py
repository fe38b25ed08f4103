"""The host sizes the copies of a section that teams reduce, so it must know the length."""

PROGRAM = """\
int main(void)
{{
    int bins = 2, *where = &bins;
    double h[8] = {{0}};
#pragma omp target enter data map(to: bins)
#pragma omp target map(bins)
    bins = 8;
#pragma omp target {clauses}
#pragma omp teams distribute parallel for reduction(+: h[0:{length}])
    for (int i = 0; i < 100; i++)
        h[i % 8]++;
}}
"""


def test_a_stale_length_stops_the_kernel(cc):
    result = cc.run(cc.build(PROGRAM.format(clauses="map(bins)", length="bins")))
    assert result.returncode != 0
    assert "test.c:9" in result.stderr
    assert "the length of 'h[0:bins]' differs between the host and the device" in result.stderr


def test_a_length_behind_a_device_pointer_is_refused(cc):
    message = cc.refuse(PROGRAM.format(clauses="is_device_ptr(where)", length="*where"))
    assert "test.c:9:" in message
    assert "only if the host can compute its length" in message
