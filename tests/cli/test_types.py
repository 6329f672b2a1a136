"""Prototypes, source files, types and variables, from a reference's DWARF or from a function list."""

import csv
import random
import re
import subprocess
from pathlib import Path

import pytest

from harness import FIXTURES, output, refusal, rows, run, sql, tool
from targets import COMPILERS, compile_typed, link_typed

pytestmark = pytest.mark.unsanitized

SOURCE = "typed.c"
PROTOTYPES = {
    "weigh_node": "int weigh_node(const node *item, unsigned int index)",
    "name_shade": "const char *name_shade(colour shade, int (*choose)(int))",
    "push_node": "void push_node(node *item)",
    "sum_wire": "long sum_wire(const struct wire *packet, const struct aligned *gap)",
    "count_words": "int count_words(const char *format, va_list words)",
    "fold_stamps": "uint64_t fold_stamps(size_t count, ...)",
}
LAYOUTS = [f"sizeof({each})" for each in ("node", "struct wire", "uint64_t", "size_t", "colour")] + [
    f"__builtin_offsetof(node, {each})" for each in ("stamp", "next", "count", "value", "shade", "rows")
]


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    return link_typed(tmp_path_factory.mktemp("typed"), "x86_64")


def prototypes(*words):
    return {row["name"]: row["prototype"] for row in rows("match", *words)}


def gdb(path, *commands):
    return tool("gdb", "-nx", "-batch", *(f"-ex={command}" for command in commands), path)


def test_prototypes_come_through_every_kind_of_index(typed, store, tmp_path):
    output("index", store, typed[0])
    output("db", "pack", store, tmp_path / "packed")
    for reference in store, tmp_path / "packed":
        found = rows("match", reference, typed[1])
        assert {row["name"]: row["prototype"] for row in found} == PROTOTYPES
        assert {Path(row["source_file"]).name for row in found} == {SOURCE}
        assert len(rows("match", reference, typed[1], "--variables")) == 4


def test_an_index_without_the_table_of_details_gets_it(typed, tmp_path):
    output("index", tmp_path / "old.db", typed[0])
    sql(tmp_path / "old.db", "DROP TABLE detail_blocks; UPDATE stamp SET layout = 1")
    output("db", "check", tmp_path / "old.db")
    assert PROTOTYPES["push_node"] in run("match", tmp_path / "old.db", typed[1], "--json").stdout


@pytest.mark.parametrize(
    ("cpu", "flags"),
    [
        ("x86_64", "-gdwarf-5 -gz -ffunction-sections"),
        ("arm", "-gdwarf-2"),
        ("mips", "-g"),
        ("riscv", "-g"),
        ("windows", "-gdwarf"),
        ("macos", "-g"),
    ],
)
def test_an_archive_has_them_too(tmp_path, cpu, flags):
    tool("llvm-ar", "rc", tmp_path / "lib.a", compile_typed(tmp_path / "a.o", cpu, *flags.split()))
    assert prototypes(tmp_path / "lib.a", tmp_path / "a.o") == PROTOTYPES
    assert "unsigned int high : 30;" in output("match", tmp_path / "lib.a", tmp_path / "a.o", "--format", "header")


def test_a_debug_file_has_them_too(typed, tmp_path):
    tool("llvm-objcopy", "--only-keep-debug", typed[0], tmp_path / "debug")
    assert prototypes(typed[1], typed[1], "--reference-debug-file", tmp_path / "debug") == PROTOTYPES


def test_an_object_declares_the_functions_of_an_archive(typed, tmp_path):
    tool("llvm-ar", "rc", tmp_path / "lib.a", compile_typed(tmp_path / "a.o", "x86_64"))
    words = ("match", tmp_path / "lib.a", typed[1], "--reference-debug-file")
    found = rows(*words, compile_typed(tmp_path / "declared.o", "mips", "-g"))
    assert {row["name"]: (row["prototype"], row["source_file"]) for row in found} == {
        name: (text, None) for name, text in PROTOTYPES.items()
    }
    assert "a.o: is an object with no DWARF" in refusal(*words, tmp_path / "a.o")


@pytest.mark.parametrize(("known", "cpu"), [("x86_64", each) for each in ("x86", "mips", "m68k")] + [("arm", "arm64")])
def test_structures_are_laid_out_as_the_targets_compiler_has_them(typed, tmp_path, known, cpu):
    reference = typed[0] if known == "x86_64" else link_typed(tmp_path, known)[0]
    full, stripped = link_typed(tmp_path, cpu)
    words = ("match", reference, stripped, "--min-confidence", "0.1", "--output-elf", tmp_path / "copy")
    (tmp_path / "types.h").write_text(header := output(*words, "--format", "header"))
    assert tool("llvm-dwarfdump", "--verify", tmp_path / "copy").endswith("No errors.\n")

    def offsets(path):
        return re.findall(r"(?m)^/\*(.*?)\*/ {4}\S", gdb(path, "ptype/o struct node", "ptype/o struct wire"))

    assert offsets(tmp_path / "copy") == offsets(full) != []
    assert "struct aligned;" in header and "struct aligned {" not in header

    def sizes(source):
        (tmp_path / "sizes.c").write_text(f'#include "{source}"\nconst int sizes[] = {{{", ".join(LAYOUTS)}}};')
        text = tool(*COMPILERS[cpu].split(), "-S", "-o-", tmp_path / "sizes.c").partition("sizes:")[2]
        return re.findall(r"\.(?:long|word)\s+(\d+)", text)[: len(LAYOUTS)]

    assert sizes(tmp_path / "types.h") == sizes(FIXTURES / "typed.c") != []


def test_gdb_reads_the_copy(typed, tmp_path):
    output("match", *typed, "--output-elf", tmp_path / "copy")
    commands = (
        "p shades",
        "p weights[7]",
        "whatis first_node",
        "whatis name_shade",
        "p (colour) -1",
        "p sizeof(struct aligned)",
    )
    assert re.sub(r"0x\w+ ", "", gdb(tmp_path / "copy", *commands)) == re.sub(r"0x\w+ ", "", gdb(typed[0], *commands))
    assert f"/{SOURCE}:" in gdb(tmp_path / "copy", "info functions push_node")
    output("match", typed[0], tmp_path / "copy", "--output-elf", tmp_path / "again")
    assert tool("llvm-readelf", "-S", tmp_path / "again").count(".debug_info") == 1


@pytest.mark.parametrize("cpu", ["x86_64", "arm64", "x86"])
def test_variables_get_their_names_and_sizes(typed, tmp_path, cpu):
    full, stripped = link_typed(tmp_path, cpu)
    found = rows("match", typed[0], stripped, "--variables", "--output-elf", tmp_path / "copy")

    def variables(path):
        lines = map(str.split, tool("llvm-nm", "-S", path).splitlines())
        return {
            (int(at, 16), int(size, 16), name) for at, size, kind, name in lines if kind in "bdr" and name[0] != "_"
        }

    assert {(int(row["address"], 16), row["size"], row["name"]) for row in found} == variables(tmp_path / "copy")
    assert variables(tmp_path / "copy") == variables(full)
    assert "const char *const shades[4]" in output("match", typed[0], stripped, "--variables")


def test_a_table_with_other_contents_gets_no_name(typed, tmp_path):
    (tmp_path / "other.c").write_text((FIXTURES / "typed.c").read_text().replace("{3, 17,", "{4, 18,"))
    other = compile_typed(tmp_path / "other.o", "x86_64", source=tmp_path / "other.c")
    tool("ld.lld", "-shared", "-s", other, "-o", tmp_path / "other")
    names = {row["name"] for row in rows("match", typed[0], tmp_path / "other", "--variables")}
    assert names == {"shades", "first_node", "total_count"}


@pytest.mark.parametrize(("suffix", "keeps"), [(".isra.0", False), (".part.1", False), (".lto_priv.0", True)])
def test_a_clone_has_a_prototype_only_if_its_arguments_stay(typed, tmp_path, suffix, keeps):
    tool("llvm-objcopy", f"--redefine-sym=push_node=push_node{suffix}", typed[0], tmp_path / "clone")
    (row,) = (row for row in rows("match", tmp_path / "clone", typed[1]) if row["name"].startswith("push_node"))
    assert (row["prototype"], Path(row["source_file"]).name) == (
        PROTOTYPES["push_node"] if keeps else None,
        SOURCE,
    )


def test_line_tables_alone_give_no_prototype(tmp_path):
    built = compile_typed(tmp_path / "a.o", "arm", "-g1")
    assert {(row["prototype"], Path(row["source_file"]).name) for row in rows("match", built, built)} == {
        (None, SOURCE)
    }


def test_cpp_becomes_c(tmp_path):
    (tmp_path / "a.cpp").write_text(
        "namespace app { struct Base { virtual int f(int &); long b; }; struct Empty {};"
        "struct Text { Text(const Text &); char *letters; };"
        "struct Derived : Base, Empty { int f(int &restrict) override; Text name() const; Text text; };"
        "int Base::f(int &x) { return x * 7919 + b; }"
        "int Derived::f(int &restrict) { return restrict ^ *text.letters; }"
        "Text Derived::name() const { return text; } }"
    )
    built = compile_typed(tmp_path / "a.o", "x86_64", "-g", source=tmp_path / "a.cpp")
    found = prototypes(built, built, "--min-confidence", "0")
    assert found["_ZN3app7Derived1fERi"] == "int _ZN3app7Derived1fERi(struct app__Derived *this, int *restrict_)"
    assert found["_ZNK3app7Derived4nameEv"] is None
    header = output("match", built, built, "--min-confidence", "0", "--format", "header")
    tool("clang", "-fsyntax-only", "-xc", "-", input=header + '_Static_assert(sizeof(struct app__Derived) == 24, "");')


def test_an_analysts_prototypes_and_comments_travel(typed, tmp_path):
    place = {row["name"]: row["address"] for row in rows("functions", typed[0])}
    written = {
        "weigh_node": (
            "undefined4 __cdecl weigh(Item * item, uint (* pick)(byte, ...), char names[4])",
            'One, "two"\nthree',
        ),
        "push_node": ("undefined push()", ""),
        "sum_wire": ("Total sum(Packet packet)", "by value"),
    }
    with (tmp_path / "list.csv").open("w") as file:
        lines = [(text.split("(")[0].split()[-1], place[name], text, note) for name, (text, note) in written.items()]
        csv.writer(file).writerows([("Name", "Location", "Function Signature", "Comment"), *lines])
    output("index", tmp_path / "known.db", typed[1], "--functions", tmp_path / "list.csv")
    words = ("match", tmp_path / "known.db", link_typed(tmp_path, "arm64")[1])
    expected = {"weigh": written["weigh_node"], "push": (None, None), "sum": written["sum_wire"]}
    assert {row["name"]: (row["prototype"], row.get("comment")) for row in rows(*words)} == expected
    header = output(*words, "--format", "header")
    assert header.endswith("\nunsigned int weigh(Item *item, unsigned int (*pick)(unsigned char, ...), char *names);\n")

    (tmp_path / "next.csv").write_text(output(*words, "--format", "csv"))
    again = rows("match", words[2], typed[1], "--reference-functions", tmp_path / "next.csv")
    assert {row["name"]: (row["prototype"], row.get("comment")) for row in again} == expected


def test_damaged_dwarf_costs_only_types(typed, tmp_path):
    start, size = re.search(r"\.debug_info +\w+ +\w+ (\w+) (\w+)", tool("llvm-readelf", "-SW", typed[0])).groups()
    chance = random.Random(1)
    for _ in range(8):
        damaged = bytearray(typed[0].read_bytes())
        for _ in range(5):
            damaged[int(start, 16) + chance.randrange(int(size, 16))] = chance.randrange(256)
        (tmp_path / "damaged").write_bytes(damaged)
        found = rows("match", tmp_path / "damaged", typed[1], "--output-elf", tmp_path / "copy")
        assert {row["name"] for row in found} == set(PROTOTYPES)
        assert subprocess.run(["llvm-dwarfdump", "--verify", "--quiet", tmp_path / "copy"], check=False).returncode == 0
