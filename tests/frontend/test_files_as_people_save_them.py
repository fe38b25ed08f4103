"""Line ends, encodings, tabs and odd names change neither the answer nor an error's place."""

import json
import re

import pytest

from omp2ptx.codegen.link import link_device

CLEAN = """\
/* café */
#define N 4
void f(int *p)
{
#pragma push_macro("N")
#undef N
#define N 3
#pragma omp target map(p[:N]) \\
    /* größe */ nowait // trailing
    p[N - 1] = 1;
#pragma pop_macro("N")
#  pragma  omp target teams distribute \\
    parallel for map(p[:N]) num_teams(N)
    for (int i = 0; i < N; i++)
        p[i] += VALUE;
}
"""

SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: text.encode("latin-1"),
    "tabs": lambda text: text.replace("    ", "\t").replace("omp ", "omp\t").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "form feeds": lambda text: text.replace("void", "\f\vvoid").encode(),
}


def meaning(front, text):
    ptx = link_device([front.device(text, "-DVALUE=7")]).ptx
    return re.sub(r"_[0-9a-f]{10}", "", ptx)


@pytest.mark.parametrize("save", SAVED.values(), ids=list(SAVED))
def test_same_code_and_same_place(front, save):
    assert meaning(front, save(CLEAN)) == meaning(front, CLEAN)
    headline, shown, caret = front.error(save(CLEAN)).split("\n")
    assert headline.startswith("test.c:15:")
    assert shown[caret.index("^") :].startswith("VALUE;")


def test_error_in_a_continued_pragma_names_its_line(front):
    error = front.error(CLEAN.replace("num_teams(N)", "num_teams(größe)"), "-DVALUE=7")
    assert error.startswith("test.c:13:39: error: 'größe' is not declared")


@pytest.mark.parametrize(
    "pragma",
    [
        "\xa0omp target",
        " omp\xa0target",
        " omp parallel\u2009for",
        " tile\u200b",
        "\udca0omp target",
    ],
    ids=ascii,
)
def test_a_special_space_does_not_hide_a_pragma(front, pragma):
    text = f"void f(int *p) {{\n#pragma{pragma}\nfor (int i = 0; i < 2; i++) p[i] = 0; }}"
    error = front.error(text.encode(errors="surrogateescape"))
    assert re.match(r"test.c:2:\d+: error: this pragma holds a no-break or other special", error)


PROGRAM = """\
#include <assert.h>
#include <stdio.h>
#define LÄNGE 3
#pragma omp declare target
struct größe { int ñ; } 全局 = {5};
static int schnell_é(int é) { return é + é; }
#pragma omp declare variant(schnell_é) match(construct = {target})
static int $verdoppeln(int é) { return 2 * é; }
#pragma omp end declare target
int main(void)
{
    int π[LÄNGE + 1] = {0}, N = LÄNGE;
#define N 1
#pragma push_macro("N")
#undef N
#pragma omp target map(π[:N])
    π[N - 1] = $verdoppeln(全局.ñ);
#pragma pop_macro("N")
#pragma omp target map(π[N:LÄNGE])
    {
        assert(π[LÄNGE] == 0);
        π[LÄNGE] = (unsigned char)"\udce9"[0] + sizeof "é";
        printf("%s\\n", __FILE__);
    }
    puts(π[2] == 10 && π[3] == 0xe9 + 3 ? "ok" : "wrong");
}
"""


def test_odd_names_in_and_of_a_file(cc, device):
    name = 'a "b" %s \\ café\'s/ü x.c'
    cc.write(name, PROGRAM)
    result = cc(name, "-o", "program", "--offload-arch=sm_90").check()
    assert result.stderr == ""
    assert cc.verify("program", device).stdout == f"{name}\nok\n"


def test_logs_and_traces_spell_names_as_they_were_written(cc):
    name = "caf\udce9 %n\nü.c"
    cc.write(name, PROGRAM)
    cc(name, "-o", "program").check()
    log = cc.verify("program", env={"OMP2PTX_PROFILE": "trace.json"}).stderr
    assert f"{name}:16: map π[:N] (12 bytes)" in log
    names = {
        event["name"]
        for event in json.loads((cc.folder / "trace.json").read_bytes())["traceEvents"]
    }
    assert "café %n\nü.c:16 region" in names


def test_a_file_in_latin_1_may_say_so(cc):
    body = 'int size;\n#pragma omp target map(size)\nsize = sizeof "\udce9";\n'
    body += 'puts(size + sizeof "\udce9" == 6 ? "ok" : "wrong");'
    source = f"int puts(const char *); int main(void) {{ {body} }}"
    cc.verify(cc.build(source, "-finput-charset=latin1"))
    assert "cannot follow '-fexec-charset=latin1'" in cc.refuse(source, "-fexec-charset=latin1")
