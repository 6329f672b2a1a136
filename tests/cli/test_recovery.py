"""Recovery and description on every CPU, with no symbols and no unwind tables. The truth is llvm-nm's."""

import functools

import pytest

from harness import FIXTURES, rows, tool

CPUS = {
    "x86_64": ["--target=x86_64-linux-gnu"],
    "x86": ["--target=i686-linux-gnu"],
    "arm": ["--target=armv7a-linux-gnueabihf", "-marm"],
    "armv5": ["--target=armv5te-linux-gnueabi", "-marm"],
    "thumb": ["--target=armv7a-linux-gnueabihf", "-mthumb"],
    "arm64": ["--target=aarch64-linux-gnu", "-mbranch-protection=standard"],
    "mips": ["--target=mips-linux-gnu"],
    "mipsel": ["--target=mipsel-linux-gnu"],
    "mips64el": ["--target=mips64el-linux-gnuabi64"],
    "ppc": ["--target=powerpc-linux-gnu", "-msecure-plt"],
    "ppc64le": ["--target=powerpc64le-linux-gnu"],
    "riscv32": ["--target=riscv32-linux-gnu", "-march=rv32gc", "-mno-relax"],
    "riscv64": ["--target=riscv64-linux-gnu", "-march=rv64gc", "-mno-relax"],
    "riscv64-uncompressed": ["--target=riscv64-linux-gnu", "-march=rv64g", "-mno-relax"],
}
FLAGS = ["-fPIC", "-fno-builtin", "-fno-stack-protector", "-fno-unwind-tables", "-fno-asynchronous-unwind-tables"]
VERBS = ["open", "shut", "move %d", "turn %d %d", "lift", "drop %d", "wait", "spin %d"]
every_build = pytest.mark.parametrize(("cpu", "level"), [(cpu, level) for cpu in CPUS for level in ("O0", "O2")])


class Build:
    def __init__(self, folder, cpu, level):
        self.object, linked, stripped = (folder / f"{cpu}-{level}.{end}" for end in ("o", "so", "stripped"))
        tool("clang", *CPUS[cpu], f"-{level}", *FLAGS, "-c", FIXTURES / "shapes.c", "-o", self.object)
        tool("ld.lld", "-shared", self.object, "-o", linked)
        tool("llvm-strip", "-R", ".ARM.exidx", "-R", ".eh_frame", "-R", ".pdr", linked, "-o", stripped)
        listed = (line.split() for line in tool("llvm-nm", "-S", "--defined-only", linked).splitlines())
        self.truth = {
            name: (int(address, 16) & ~(cpu == "thumb"), int(size, 16))
            for address, size, kind, name in listed
            if kind == "t" and name[0].isalpha() and "." not in name
        }
        self.found = {int(row["address"], 16): row for row in rows("functions", stripped, "--sentences")}

    def __getitem__(self, name):
        return self.found[self.truth[name][0]]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return functools.cache(functools.partial(Build, tmp_path_factory.mktemp("shapes")))


@every_build
def test_every_function_is_found_with_its_size_and_nothing_else(build, cpu, level):
    made = build(cpu, level)
    assert len(made.truth) == 9
    assert set(made.found) == {address for address, _ in made.truth.values()}
    for name, (_, size) in made.truth.items():
        assert abs(made[name]["size"] - size) <= 16, name  # a PPC64 symbol covers its traceback table


@every_build
def test_strings_and_imports_belong_to_their_own_function(build, cpu, level):
    made = build(cpu, level)
    assert set(made["needs_home"]["strings"]) == {"HOME_FOLDER", "there is no home", "home is read-only"}
    assert made["follows_the_exits"]["strings"] == ["neighbour number %d"]
    assert set(made["dispatch"]["strings"]) == {f"verb: {verb}" for verb in VERBS}
    assert made["dispatch"]["blocks"] > len(VERBS)
    assert made["bail_out"]["imports"] == ["puts", "exit"]
    assert made["only_reached_by_a_jump"]["imports"] == ["private_hook"]
    assert made["jumps_away"]["imports"] == []


@every_build
def test_constants_are_whole(build, cpu, level):
    def words(name):
        constants = [int(each, 16) for each in build(cpu, level)[name]["constants"]]
        return {each >> shift & 0xFFFFFFFF for each in constants for shift in (0, 32)}

    assert words("seed_state") >= {0x6A09E667, 0xBB67AE85, 0x3C6EF372, 0x1234F800}
    assert words("scramble") >= {0x510E527F, 0x9B05688C}


@every_build
def test_an_object_is_described_as_its_linked_copy(build, cpu, level):
    made = build(cpu, level)
    in_object = {row["name"]: row for row in rows("functions", made.object, "--sentences")}
    for name in made.truth:
        for field in ("sentence", "strings", "imports", "constants", "blocks"):
            assert in_object[name][field] == made[name][field], name


@every_build
def test_a_sentence_holds_only_library_names_and_no_text(build, cpu, level):
    made = build(cpu, level)
    words = " ".join(row["sentence"] for row in made.found.values())
    assert "$puts" in words and "<str>" in words and "<BLK>" in words
    assert "private_hook" not in words and "verb" not in words


@pytest.mark.parametrize(("cpu", "level"), [("x86_64", "O0"), ("x86_64", "O2"), ("arm64", "O2"), ("riscv64", "O0")])
def test_stack_traffic_and_registers_leave_no_mark(build, cpu, level):
    assert build(cpu, level)["is_heavy"]["sentence"] == f"[{cpu}] ld8.a0 ld4.m +8 if.lt.m #100 ret"


def test_compressed_instructions_mean_the_same(build):
    for level in ("O0", "O2"):
        short, long = build("riscv64", level), build("riscv64-uncompressed", level)
        assert [short[name]["sentence"] for name in short.truth] == [long[name]["sentence"] for name in short.truth]


def test_a_chain_of_200_000_calls_is_found_whole(tmp_path):
    count = 200_000
    chain = "".join(f"f{i}: push %rax; call f{i + 1}; pop %rcx; ret\n" for i in range(count - 1))
    (tmp_path / "chain.s").write_text(f".globl f0\n{chain}f{count - 1}: ret\n")
    tool("clang", *CPUS["x86_64"], "-c", tmp_path / "chain.s", "-o", tmp_path / "chain.o")
    tool("ld.lld", "-s", "-e", "f0", tmp_path / "chain.o", "-o", tmp_path / "chain")
    assert [row["size"] for row in rows("functions", tmp_path / "chain")] == [8] * (count - 1) + [1]


def test_a_tail_call_ends_a_function_though_its_target_jumps_back(tmp_path):
    source = """
        .globl first
        first: cbz x0, 1f; b last
        1: stp x29, x30, [sp, -16]!; bl fail
        uncalled: mov x0, 1; ret
        earlier: mov x0, 2; ret
        last: add x0, x0, 1; b earlier
        fail: brk 0
    """
    (tmp_path / "jumps.s").write_text(source)
    tool("clang", *CPUS["arm64"], "-c", tmp_path / "jumps.s", "-o", tmp_path / "jumps.o")
    tool("ld.lld", "-s", "-e", "first", tmp_path / "jumps.o", "-o", tmp_path / "jumps")
    assert [row["size"] for row in rows("functions", tmp_path / "jumps")] == [16, 8, 8, 8, 4]
