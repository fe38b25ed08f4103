"""Random structs and unions have the host compiler's sizes, alignments and bit positions."""

import random
import subprocess

from omp2ptx.resources import host_compiler

INTEGERS = {"_Bool": 1, "char": 8, "short": 16, "unsigned": 32, "long": 64, "__int128": 128}
INTEGERS |= {"loose": 32, "roomy": 16, "enum small": 8}
OTHERS = ["float", "double", "long double", "float _Complex", "void *", "lanes"]
OTHERS += ["_Atomic float _Complex"]
PRELUDE = """
typedef int loose __attribute__((aligned(2)));
typedef short roomy __attribute__((aligned(8)));
typedef float lanes __attribute__((vector_size(16)));
enum __attribute__((packed)) small { SMALL };
int printf(const char *, ...);
static int first_bit(const void *object)
{
    int bit = 0;
    while (!(((const unsigned char *)object)[bit / 8] >> bit % 8 & 1))
        bit++;
    return bit;
}
"""


def attributes(chooser):
    aligned = f"aligned({1 << chooser.randrange(6)})"
    chosen = [name for name in ("packed", aligned) if chooser.random() < 0.15]
    return f" __attribute__(({', '.join(chosen)}))" if chosen else ""


def member(chooser, name, earlier):
    if chooser.random() < 0.5:
        type_, most = chooser.choice(list(INTEGERS.items()))
        bits = chooser.choice([0, most, *(chooser.randint(1, most) for _ in range(5))])
        named = bits and chooser.random() < 0.85
        return f"{type_} {name if named else ''} : {bits}{attributes(chooser)};"
    type_ = chooser.choice([*INTEGERS, *OTHERS, *earlier[-3:]])
    length = chooser.choice(["", "", "[3]", "[0]"]) if type_ != "roomy" else ""
    return f"{type_} {name}{length}{attributes(chooser)};"


def record(chooser, name, earlier):
    members = " ".join(member(chooser, f"m{i}", earlier) for i in range(chooser.randint(1, 6)))
    keyword = chooser.choice(["struct", "struct", "struct", "union"])
    text = f"typedef {keyword} {{ {members} }}{attributes(chooser)} {name};"
    if chooser.random() < 0.2:
        return f"#pragma pack(push, {1 << chooser.randrange(5)})\n{text}\n#pragma pack(pop)"
    return text


def test_random_records(front):
    chooser, names = random.Random(1), [f"t{index}" for index in range(1000)]
    records = [record(chooser, name, names[:index]) for index, name in enumerate(names)]
    text = PRELUDE + "\n".join(records)
    unit, ours, prints = front.unit(text), [], []
    for name in names:
        type_ = unit.find(name)
        ours.append([type_.size, type_.alignment, *(8 * f.offset + f.shift for f in type_.fields)])
        values = [f"sizeof({name})", f"__alignof__({name})"] + [
            f"first_bit(({{ static {name} x = {{.{f.name} = 1}}; &x; }}))"
            if f.bits
            else f"8 * __builtin_offsetof({name}, {f.name})"
            for f in type_.fields
        ]
        prints.append(f'printf("{"%d " * len(values)}\\n", (int)({"), (int)(".join(values)}));')
    program = f"{text}\nint main(void) {{ {' '.join(prints)} }}"
    command = [*host_compiler(), "-w", "-x", "c", "-", "-o", "layout"]
    subprocess.run(command, input=program, text=True, check=True, capture_output=True)
    lines = subprocess.check_output("./layout", text=True).splitlines()
    theirs = [[int(word) for word in line.split()] for line in lines]
    wrong = [str(case) for case in zip(records, ours, theirs, strict=True) if case[1] != case[2]]
    assert not wrong, "\n".join(sorted(wrong, key=len)[:20])
