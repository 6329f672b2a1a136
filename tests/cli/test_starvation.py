"""Fails each allocation of a small job in turn, and cancels the job at each. tests/starve/starve.c judges the runs."""

import lzma
from pathlib import Path

import pytest

import firmware
import stated
from harness import EBM, FIXTURES, compile_object, output, tool
from libraries import Workshop, source
from packages import deb
from targets import link_typed

# The sanitizers make a run several times as slow, so they see a sample.
STEPS = [pytest.param(1, marks=pytest.mark.unsanitized), 11]


def starve(folder, *words):
    """The lines of the answer."""
    *answer, runs = tool(Path(EBM).with_name("ebm-starve"), *map(str, words), cwd=folder).splitlines()
    assert int(runs.split()[0]) > 50
    return answer


@pytest.fixture
def archive(built, tmp_path):
    tool("llvm-ar", "rc", tmp_path / "lib.a", built / "x86_64.o")
    return tmp_path / "lib.a"


@pytest.fixture(params=[[], ["--cancel"]], ids=["starved", "cancelled"])
def mode(request):
    return request.param


@pytest.mark.parametrize("step", STEPS)
def test_match(built, archive, index, tmp_path, mode, step):
    for reference, target in (archive, "arm.stripped"), (index, "mips.stripped"):
        assert any(" hash_fnv " in line for line in starve(tmp_path, *mode, "match", reference, built / target, step))


@pytest.mark.parametrize("step", STEPS)
def test_name(built, index, tmp_path, mode, step, monkeypatch):
    output("db", "pack", index, tmp_path / "starter.db")
    monkeypatch.setenv("EBM_INDEX", str(index))
    answer = starve(tmp_path, *mode, "name", "starter.db", built / "x86_64.stripped", step)
    assert any(" hash_fnv " in line for line in answer)


@pytest.mark.parametrize("step", [7])
def test_identify(tmp_path, mode, step):
    make, text = Workshop(tmp_path), source("zlib").replace("failed at step 3", "is {}")
    for library, version in ("zlib", "1.2"), ("zlib", "1.3"), ("fork", "1.2"):
        archive = make.archive(library + version, text.replace("is {}", f"is {version}"))
        output("index", tmp_path / "known.db", archive, "--library", library, "--version", version)
    output("db", "pack", tmp_path / "known.db", tmp_path / "packed.db")
    target = make.program("target", text.replace("is {}", "is 1.3"))
    (line,) = starve(tmp_path, *mode, "identify", "packed.db", target, step)
    assert line.startswith("pkg:generic/zlib@1.3 cpe:2.3:a:zlib:zlib:1.3:")


@pytest.mark.parametrize("step", STEPS)
def test_types(tmp_path, step):
    full, stripped = link_typed(tmp_path, "x86_64")
    output("index", tmp_path / "known.db", full)
    for reference in tmp_path / "x86_64.o", tmp_path / "known.db":
        answer = starve(tmp_path, "match", reference, stripped, step)
        assert {"void push_node(node *item)", "long total_count"} < set(answer)


@pytest.mark.parametrize("step", STEPS)
def test_stated_names(built, tmp_path, step):
    stripped, debug = built / "arm.stripped", stated.debug_file(tmp_path / "debug", built / "arm.elf")
    linked = stated.with_debug_link(tmp_path / "linked", stripped, debug)
    packed = stated.with_packed_symbols(tmp_path / "packed", stripped, lzma.compress(debug.read_bytes()))
    assert any(" hash_fnv " in line for line in starve(tmp_path, "match", linked, packed, step))
    methods = tmp_path / "methods"
    methods.write_bytes(stated.without_symbols(stated.apple_library(tmp_path / "library", "arm64")))
    assert any("[Counter" in line for line in starve(tmp_path, "match", methods, methods, step))


@pytest.mark.parametrize(("mode", "step"), [pytest.param([], 1, marks=STEPS[0].marks), ([], 23), (["--cancel"], 23)])
def test_index(built, archive, tmp_path, mode, step):
    answer = starve(tmp_path, *mode, "index", archive, built / "arm64.stripped", step)
    assert any(" hash_fnv " in line for line in answer)


@pytest.mark.parametrize("step", STEPS)
def test_diff(built, tmp_path, mode, step):
    changed = compile_object(FIXTURES / "toolkit.c", tmp_path / "new.o", "x86_64", "-fvisibility=hidden", "-Os")
    tool("ld.lld", "-shared", "--strip-all", changed, "-o", tmp_path / "new")
    assert any(line.endswith("|1") for line in starve(tmp_path, *mode, "diff", built / "x86_64.elf", "new", step))


@pytest.mark.parametrize("step", [7])
def test_scan(tmp_path, mode, step, monkeypatch):
    monkeypatch.setenv("EBM_FIXES", "fixes")
    for name, cpu, macro in ("old", "x86_64", "OLD"), ("new", "x86_64", "FIX_BOUNDS"), ("target", "arm", "OLD"):
        compile_object(FIXTURES / "parser.c", tmp_path / name, cpu, f"-D{macro}")
    assert starve(tmp_path, *mode, "scan", "old", "new", step)[0].endswith(" vulnerable")


def test_loading_the_model(tmp_path):
    """Nearly all its allocations are the same few, for each word of the tokenizer."""
    assert starve(tmp_path, "model", "ld4.a0 ret", "", 31)


def test_a_package_can_be_cancelled(built, archive, tmp_path):
    """It is not starved, since libarchive does not survive the failure of a small allocation."""
    (tmp_path / "a.deb").write_bytes(deb({"lib.a": archive.read_bytes()}, "Package: kit\nVersion: 1-1\n"))
    answer = starve(tmp_path, "--cancel", "index", "a.deb", built / "arm64.stripped", 7)
    assert any(" hash_fnv " in line for line in answer)


@pytest.mark.parametrize("step", STEPS)
def test_the_containers_that_ebm_reads_itself(built, tmp_path, mode, step):
    reference, target = (lzma.compress((built / name).read_bytes(), preset=0) for name in ("arm.elf", "arm.stripped"))
    (tmp_path / "known").write_bytes(firmware.fit({"kernel": reference}))
    (tmp_path / "image").write_bytes(firmware.HEADER + firmware.uimage(target))
    assert any(" hash_fnv " in line for line in starve(tmp_path, *mode, "match", "known", "image", step))
