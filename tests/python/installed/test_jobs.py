"""Each job of the Python package, against its command."""

import dataclasses
import os
import runpy
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import NoneType, SimpleNamespace, UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

import numpy
import pytest

import ebm
from harness import FIXTURES, ROOT, build_toolkit, compile_object, link, output, renamed, rows, symbols, tool
from packages import tar
from targets import link_typed


@pytest.fixture(scope="module", autouse=True)
def files(tmp_path_factory):
    """Every test runs in a folder with these."""
    folder = tmp_path_factory.mktemp("files")
    build_toolkit(folder, "x86_64")
    build_toolkit(folder, "arm64")
    for side, flags in ("old", []), ("new", ["-DFIX_BOUNDS"]):
        link(folder, side, compile_object(FIXTURES / "parser.c", folder / f"{side}.o", "x86_64", *flags))
    (folder / "typed").mkdir()
    for path, name in zip(link_typed(folder / "typed", "x86_64"), ("typed.elf", "typed.stripped"), strict=True):
        path.rename(folder / name)
    tool("llvm-ar", "rc", "lib.a", "x86_64.o", cwd=folder)
    contents = {name: (folder / name).read_bytes() for name in ("arm64.stripped", "old.stripped")}
    (folder / "image.tar").write_bytes(tar(contents | {"cut": contents["old.stripped"][:70]}))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        ebm.Index("known.db").add("lib.a", library="kit", version="2", cpe="acme:kit", purl="pkg:generic/kit")
        patch.setenv("EBM_STARTER", "known.db")
        yield folder


def assert_same(value, json, kind):
    """A record has every field of its line, with the same value and of the type that it states."""
    if get_origin(kind) in (UnionType, Union):
        kind = NoneType if json is None and NoneType in get_args(kind) else get_args(kind)[0]
    if dataclasses.is_dataclass(kind):
        hints = get_type_hints(kind)
        assert type(value) is kind
        assert json.keys() - hints.keys() == set(), f"ebm.records.{kind.__name__} lacks these fields"
        for key in json:
            assert_same(getattr(value, key), json[key], hints[key])
    elif get_origin(kind) in (tuple, list):
        assert type(value) is get_origin(kind)
        for item, line in zip(value, json, strict=True):
            assert_same(item, line, get_args(kind)[0])
    elif get_origin(kind) is Literal:
        assert value == json and value in get_args(kind)
    else:
        assert type(value) is (get_origin(kind) or kind)
        assert json == (hex(value) if kind is int and isinstance(json, str) else value)


def check(job, arguments, keywords, command):
    found = job(*arguments, **keywords)
    assert found
    assert_same(found, rows(*command.split()), get_type_hints(job)["return"])
    return found


FIX = {"vulnerable": "old.elf", "fixed": "new.elf"}
JOBS = [
    (ebm.name, ["arm64.stripped"], {"explain": True}, "name arm64.stripped --explain"),
    (ebm.name, ["old.elf"], {}, "name old.elf"),
    (
        ebm.match,
        ["x86_64.elf", "arm64.stripped"],
        {"min_confidence": 0},
        "match x86_64.elf arm64.stripped --min-confidence=0",
    ),
    (ebm.match, [ebm.Index("known.db"), "lib.a"], {"explain": True}, "match known.db lib.a --explain"),
    (ebm.match, ["typed.elf", "typed.stripped"], {}, "match typed.elf typed.stripped"),
    (ebm.variables, ["typed.stripped"], {"reference": "typed.elf"}, "match typed.elf typed.stripped --variables"),
    (ebm.search, ["arm64.stripped"], {"top": 2, "precision": "f32"}, "search arm64.stripped --top=2 --precision=f32"),
    (ebm.functions, ["lib.a"], {"sentences": True}, "functions lib.a --sentences"),
    (ebm.diff, ["old.elf", "new.stripped"], {}, "diff old.elf new.stripped"),
    (ebm.diff, ["old.elf", "lib.a"], {"all": True, "brief": True}, "diff old.elf lib.a --all --brief"),
    (ebm.identify, ["arm64.stripped"], {"index": "known.db"}, "identify known.db arm64.stripped"),
    (ebm.scan, ["old.stripped"], FIX, "scan old.stripped --vulnerable=old.elf --fixed=new.elf"),
    (ebm.Index("known.db").entries, [], {}, "db list known.db"),
    (ebm.Index("known.db").libraries, [], {}, "db list known.db --libraries"),
]


@pytest.mark.parametrize("case", JOBS, ids=[case[-1] for case in JOBS])
def test_a_job_gives_its_commands_lines(case):
    check(*case)


def test_an_export_is_the_commands_text():
    header = ebm.export("typed.stripped", "header", reference="typed.elf")
    assert "struct node {" in header and header == output("match", "typed.elf", "typed.stripped", "--format=header")
    assert ebm.export("arm64.stripped", "ida") == output("name", "arm64.stripped", "--format=ida")


def test_a_fix_is_kept_and_looked_for(files, tmp_path, monkeypatch):
    monkeypatch.setenv("EBM_FIXES", str(tmp_path / "fixes"))
    given = ebm.scan("old.stripped", **FIX)
    assert ebm.keep_fix("CVE-1", **FIX) == len(given)
    assert ebm.keep_fix("CVE-2", **FIX, functions=[given[0].name]) == 1
    kept = check(ebm.scan, ["old.stripped"], {}, "scan old.stripped")
    assert {(each.fix, each.file_verdict) for each in kept} == {("CVE-1", "vulnerable"), ("CVE-2", "vulnerable")}
    assert [(each.fix, each.verdict) for each in ebm.scan("new.stripped", fix="CVE-2")] == [("CVE-2", "fixed")]
    assert ebm.scan("old.stripped", **{side: (files / name).read_bytes() for side, name in FIX.items()}) == given


def test_the_names_are_right(files):
    named = {match.name: match.address for match in ebm.match(files / "lib.a", files / "arm64.stripped")}
    assert len(named) >= 8 and named.items() <= symbols("arm64.elf").items()


@pytest.mark.filterwarnings("ignore::ebm.Notice")
@pytest.mark.parametrize(
    ("job", "name"),
    [
        (ebm.name, "arm64.stripped"),
        (ebm.functions, "lib.a"),
        (ebm.identify, "arm64.stripped"),
        (ebm.identify, "image.tar"),
        (lambda given: ebm.scan(given, **FIX), "old.stripped"),
        (lambda given: ebm.scan(given, **FIX), "image.tar"),
        (lambda given: ebm.match(given, "arm64.stripped"), "lib.a"),
        (lambda given: ebm.diff(given, "new.elf"), "old.elf"),
    ],
)
def test_bytes_give_what_their_file_gives(files, job, name):
    path = files / name
    expected, contents = job(name), path.read_bytes()
    # The name is never opened, so what has it does not matter.
    path.rename("hidden")
    path.mkdir()
    try:
        assert expected and job(ebm.Binary(contents, name=name)) == expected
    finally:
        path.rmdir()
        (files / "hidden").rename(path)


def test_options_describe_a_binary(files, tmp_path):
    code = bytes.fromhex("8d 04 37 c3")
    (tmp_path / "list").write_text("0x8000 add\n")
    for contents in code, bytearray(code), memoryview(code):
        (only,) = ebm.functions(ebm.Binary(contents, arch="x86_64", base=0x8000, functions=tmp_path / "list"))
        assert (only.address, only.name, only.size) == (0x8000, "add", 4)
    whole = ebm.Binary((files / "image.tar").read_bytes(), member="arm64.stripped", debug_file="arm64.elf")
    assert ebm.functions(whole) == ebm.functions("arm64.elf")


def test_what_is_skipped_is_a_warning_and_a_record():
    with pytest.warns(ebm.Notice, match="image.tar/cut") as warned:
        components = ebm.identify("image.tar")
    assert warned[0].filename == __file__
    assert [(each.file, each.library, bool(each.unread)) for each in components] == [
        ("image.tar/arm64.stripped", "kit", False),
        ("image.tar/cut", "", True),
    ]


def test_vectors_are_the_commands():
    vectors = ebm.embed("lib.a")
    assert vectors.dtype == numpy.float32
    assert numpy.array_equal(vectors, numpy.float32([row["vector"] for row in rows("embed", "lib.a")]))
    sentences = (each.sentence for each in ebm.functions("lib.a", sentences=True))
    assert numpy.array_equal(ebm.embed("lib.a", alone=True), ebm.embed_text(sentences))
    assert ebm.embed_text([]).shape == (0, vectors.shape[1])


def test_an_index_is_added_to_and_looked_after(files, tmp_path, monkeypatch):
    monkeypatch.setenv("EBM_INDEX", str(tmp_path / "own.db"))
    own, package = ebm.Index(), tar({"lib/old.so": (files / "old.elf").read_bytes()})
    assert own.add(ebm.Binary((files / "lib.a").read_bytes(), name="libkit.a")) == ebm.records.Added(
        added=1, present=0, skipped=0, functions=10
    )
    assert own.add(package, library="parser").added == own.add(package, library="parser").present == 1
    assert own.relabel("parser", new_version="7") == 1
    assert [(each.library, each.version, each.file) for each in ebm.Index(tmp_path / "own.db").entries()] == [
        ("libkit", None, "libkit.a"),
        ("parser", "7", "bytes/lib/old.so"),
    ]
    assert {match.library for match in ebm.match(own, "old.stripped")} == {"parser"}
    assert own.remove("parser") == 1
    assert {each.library for each in own.libraries()} == {"kit", "libkit"}


@pytest.mark.parametrize(
    ("job", "kind", "message"),
    [
        (lambda: ebm.name("absent\x1b"), ebm.InputError, r"^absent\\x1b: No such file"),
        (lambda: ebm.name(b""), ebm.InputError, "^bytes: "),
        (lambda: ebm.scan(b"\x7fELF" + bytes(99), **FIX), ebm.InputError, "^bytes: "),
        (lambda: ebm.identify(b"!<thin>\n"), ebm.InputError, "thin archive"),
        (lambda: ebm.scan("lib.a", fixed="new.elf"), ebm.ArgumentError, "both vulnerable and fixed"),
        (lambda: ebm.keep_fix("a", vulnerable="old.elf", fixed=b"x"), ebm.ArgumentError, "two paths"),
        (lambda: ebm.export("lib.a", "olly"), ebm.ArgumentError, "ghidra or ida"),
        (lambda: ebm.name("lib.a\0"), ebm.ArgumentError, "zero byte"),
        (lambda: ebm.name(ebm.Binary("lib.a", base=-1)), ebm.ArgumentError, "base is out of range"),
        (lambda: ebm.name("lib.a", min_confidence=80), ebm.ArgumentError, "from 0 to 1"),
        (lambda: ebm.name("lib.a", precision="f64"), ebm.ArgumentError, "f32 or int8"),
        (lambda: ebm.name(ebm.Binary("image.tar", member="x")), ebm.NotFoundError, "no program called x"),
        (lambda: ebm.Index("absent.db").entries(), ebm.DatabaseError, "absent.db"),
        (lambda: ebm.embed("lib.a", model="./absent"), ebm.ModelError, "absent"),
        (lambda: ebm.embed("lib.a", device="cuda"), ebm.DeviceError, "without CUDA"),
        (lambda: ebm.name("lib.a", thread=1), TypeError, "'thread'"),
        (lambda: ebm.name(3), TypeError, "not int"),
        (lambda: ebm.embed_text("ret"), TypeError, "list of sentences"),
    ],
)
def test_a_failure_is_an_exception(job, kind, message):
    with pytest.raises(kind, match=message):
        job()


def test_names_of_any_bytes_come_through(files, tmp_path):
    odd = renamed(files / "x86_64.elf", tmp_path / os.fsdecode(b"\xff"), b"hash_fnv", "é\n".encode() + b"\xff")
    assert "é\n\\xff" in [each.name for each in ebm.functions(odd)]
    assert (ebm.demangle("_ZN3foo3barEi"), ebm.demangle("main")) == ("foo::bar(int)", "main")


def test_jobs_run_side_by_side():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ebm.name, ["arm64.stripped"] * 4)) == [ebm.name("arm64.stripped")] * 4


def test_the_gil_is_released(tmp_path):
    """The library waits, in C, for a function list that only this thread can write."""
    os.mkfifo(tmp_path / "list")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(ebm.functions, ebm.Binary(b"\xc3", arch="x86_64", base=0, functions=tmp_path / "list"))
        (tmp_path / "list").write_text("0x0 only\n")
        assert waiting.result()[0].name == "only"


def test_ctrl_c_stops_a_job_and_leaves_no_index(tmp_path):
    stages = []

    def press(stage, done, total):
        stages.append(stage)
        os.kill(os.getpid(), signal.SIGINT)
        while not call_of_main_thread().cancel:
            time.sleep(0.001)

    def call_of_main_thread():
        frame = sys._current_frames()[threading.main_thread().ident]
        while "call" not in frame.f_locals:
            frame = frame.f_back
        return frame.f_locals["call"]

    with pytest.raises(KeyboardInterrupt):
        ebm.Index(tmp_path / "new.db").add("lib.a", progress=press)
    assert len(stages) == 1 and not list(tmp_path.iterdir())


def test_an_exception_in_progress_cancels_the_job():
    with pytest.raises(ZeroDivisionError):
        ebm.name("arm64.stripped", progress=lambda *_: 1 / 0)


def test_the_example_names_what_ida_has_not(monkeypatch):
    truth, given = symbols("arm64.elf"), {}
    kept = truth.pop("hash_fnv")
    ida = SimpleNamespace(
        get_input_file_path=lambda: "arm64.stripped",
        Functions=lambda: [kept, *truth.values()],
        get_flags=lambda address: address,
        has_dummy_name=lambda flags: flags != kept,
        set_name=lambda address, name, flags: given.update({name: address}),
        **dict.fromkeys(("SN_NOCHECK", "SN_FORCE", "SN_NODUMMY"), 0),
    )
    for module in "ida_bytes", "ida_nalt", "ida_name", "idautils":
        monkeypatch.setitem(sys.modules, module, ida)
    runpy.run_path(str(ROOT / "examples/name_in_ida.py"))
    assert len(given) >= 7 and given.items() <= truth.items()
