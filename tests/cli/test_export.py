"""The scripts and CSV of `ebm match --format`."""

import base64
import csv
import io
import os
import re
import shutil

import pytest

import mock_tools
from harness import compile_object, output, refusal, rows, symbols, tool
from mock_tools import Session
from targets import HOSTILE_NAMES, compile_toolkit, flat_toolkit, link_toolkit, link_typed, with_names

RADARE2 = os.environ.get("RADARE2") or shutil.which("rizin") or shutil.which("radare2")
FLASH = 0x8000000


@pytest.fixture(scope="module", params=["ghidra", "ida", "binja"])
def apply(request, tmp_path_factory):
    """Makes one tool's script, and runs it in a session of that tool's mock."""

    def through(run):
        def make_and_run(session, *words):
            script = output("match", *words, "--format", request.param)
            assert script.isascii()
            run(script, session)
            return session

        return make_and_run

    if request.param == "ghidra":
        with mock_tools.ghidra(tmp_path_factory.mktemp("ghidra")) as run:
            yield through(run)
    else:
        yield through(getattr(mock_tools, f"run_{request.param}"))


@pytest.fixture(scope="module")
def prelinked(tmp_path_factory):
    """A library that asks for an address, and whose file is its own memory image."""
    return link_toolkit(tmp_path_factory.mktemp("prelinked"), "x86_64", "--image-base=0x7000000", "-zseparate-code")


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    return link_typed(tmp_path_factory.mktemp("typed"), "x86_64")


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    return flat_toolkit(tmp_path_factory.mktemp("flat"), "thumb", FLASH)


@pytest.fixture(scope="module")
def hostile(prelinked):
    """A reference with hostile names, and the address of each."""
    full, _ = prelinked
    truth = symbols(full)
    names = dict(zip(truth, HOSTILE_NAMES, strict=False))
    return with_names(full, full.with_name("-hostile;=1"), names), {new: truth[old] for old, new in names.items()}


def moved(path, distance):
    return {(address & ~1) + distance: name for name, address in symbols(path).items()}


def defused(name):
    for invisible in (b"\n", b"\r", b"\x1b", b"\x7f", "\u202e".encode()):
        name = name.replace(invisible, "".join(f"\\x{byte:02x}" for byte in invisible).encode())
    return name.decode(errors="backslashreplace")


def test_a_script_follows_the_base_keeps_names_and_goes_on(apply, prelinked):
    full, stripped = prelinked
    expected = moved(full, 0x100000 - 0x7000000)
    mine, refused, patched = sorted(expected)[:3]
    memory = bytearray(stripped.read_bytes())
    memory[patched - 0x100000] ^= 0xFF
    session = apply(Session(bytes(memory), 0x100000, 0x100000, {mine: "mine"}, expected[refused]), full, stripped)
    assert [line.split()[2].strip(":'") for line in session.log[:2]] == [expected.pop(refused), expected.pop(patched)]
    assert session.log[2:] == ["ebm: named 7, kept 1, skipped 2"]
    assert session.names == expected | {mine: "mine"}


def open_library(path, **fields):
    return Session(path.read_bytes(), 0, 0, **fields)


def test_a_script_applies_types_variables_and_tags(apply, typed):
    session = apply(open_library(typed[1]), *typed)
    place = {name: address for address, name in session.names.items()}
    assert session.log == ["ebm: named 10, kept 0, skipped 0"]
    assert session.types[place["push_node"]] == f"void ebm_{place['push_node']:x}(node *item)"
    assert session.types[place["shades"]] == f"const char *const ebm_{place['shades']:x}[4]"
    assert session.header in output("match", *typed, "--format", "header") and "struct node {" in session.header
    assert session.types.keys() == session.comments.keys() == session.names.keys() > session.modes.keys()
    assert all(re.fullmatch(r"ebm: x86_64, confidence [01]\.\d\d", text) for text in session.comments.values())


def test_a_second_run_corrects_ebms_own_and_keeps_the_analysts(apply, typed, tmp_path):
    wrong = {"push_node": b"sum_wire", "sum_wire": b"push_node", "weigh_node": b"wrong", "name_shade": b"wrong_too"}
    tool("llvm-strip", "--strip-debug", with_names(typed[0], tmp_path / "wrong", wrong))
    place = symbols(typed[0])
    session = apply(open_library(typed[1]), tmp_path / "wrong", typed[1])
    assert session.names[place["push_node"]] == "sum_wire"
    session.names[place["name_shade"]] = "mine"
    session.types[place["sum_wire"]] = "int my_own(void)"
    session.comments[place["weigh_node"]] = "before\n" + session.comments[place["weigh_node"]]
    apply(session, *typed)
    assert session.log == ["ebm: named 9, kept 1, skipped 0"]
    assert {name: session.names[at] for name, at in place.items()} == {name: name for name in place} | {
        "name_shade": "mine"
    }
    assert (session.types[place["sum_wire"]], place["name_shade"] in session.types) == ("int my_own(void)", False)
    assert re.fullmatch(r"before\nebm: x86_64, .*", session.comments[place["weigh_node"]])
    assert session.tags.get(place["weigh_node"], "ebm: x86_64").partition(",")[0] == "ebm: x86_64"

    # With no DWARF, a corrected name must not keep the prototype of the one before.
    apply(session, tmp_path / "wrong", typed[1])
    assert set(session.types) == {place["sum_wire"]}


def test_a_script_knows_each_tools_quirks(apply, request, typed, tmp_path):
    tool_name = request.node.callspec.params["apply"]
    reference = with_names(typed[0], tmp_path / "odd", {"push_node": b"sub_epsilon", "sum_wire": b"_ZN4Wire3sumEPFviE"})
    place = symbols(typed[0])
    made_up = {place["weigh_node"]: "_INIT_0", place["count_words"]: {"binja": "ordinal_7"}.get(tool_name, "Ordinal_7")}
    session = apply(open_library(typed[1], made_up=made_up, inside={place["name_shade"]: "yes"}), reference, typed[1])
    assert session.log == ["ebm: named 9, kept 0, skipped 0", "ebm: only labelled 1, where the tool makes no function"]
    assert session.names[place["push_node"]] == {"ida": "_sub_epsilon"}.get(tool_name, "sub_epsilon")
    assert [session.names[address] for address in made_up] == ["weigh_node", "count_words"]
    shown = {"ghidra": "_ZN4Wire3sumEPFviE", "binja": "Wire::sum"}.get(tool_name)
    assert session.demangled.get(place["sum_wire"]) == shown


def test_a_script_names_nothing_in_another_file(apply, prelinked, built):
    session = apply(Session((built / "x86.stripped").read_bytes(), 0x7000000, 0x7000000), *prelinked)
    assert (session.names, session.log) == ({}, ["ebm: named nothing, as this is not the code that was matched"])


def test_a_script_makes_thumb_functions_in_a_raw_image(apply, flat):
    full, raw = flat
    for start in (FLASH, 0x4000):
        session = apply(Session(raw.read_bytes(), start, 0), full, raw, "--arch", "thumb", "--base", hex(FLASH))
        assert session.names == moved(full, start - FLASH)
        assert set(session.modes.values()) == {"t"}


def test_a_script_finds_an_objects_functions_by_file_offset(apply, prelinked, tmp_path):
    target = compile_toolkit(tmp_path / "target.o", "x86_64", "-fPIC", "-ffunction-sections")
    sections = re.findall(r"\.text\.(\w+) +PROGBITS +\w+ (\w+)", tool("llvm-readelf", "-SW", target))
    tool("llvm-strip", "--strip-unneeded", target)
    session = apply(Session(target.read_bytes(), 0x5000, 0x100000), prelinked[0], target)
    assert session.names == {0x5000 + int(offset, 16): name for name, offset in sections}


def test_hostile_names_stay_text_in_a_script(apply, prelinked, hostile):
    reference, truth = hostile
    session = apply(Session(prelinked[1].read_bytes(), 0x7000000, 0x7000000), reference, prelinked[1])
    for name, address in truth.items():
        assert session.names[address] in (defused(name), defused(name).replace(" ", "_"))


def test_a_table_may_be_larger_than_a_java_constant(apply, tmp_path):
    source = "".join(f"int f{i}_{'é' * 1500}(int x) {{ return x * {1001 + 2 * i}; }}\n" for i in range(30))
    (tmp_path / "long.c").write_text(source)
    target = compile_object(tmp_path / "long.c", tmp_path / "long.o")
    session = apply(Session(target.read_bytes(), 0, 0), target, target, "--min-confidence", "0")
    assert {name.split("_")[0] for name in session.names.values()} == {f"f{i}" for i in range(30)}
    assert {len(name.encode()) for name in session.names.values()} == {1999, 2000}


def rizin_names(script):
    """Place -> name, of each function. No line may be anything but these commands."""
    place = r"0x[0-9a-f]+(?:\+\$\{bin\.baddr\})?"
    start = rf"af @ ({place})\nafn fcn\.ebm\.[0-9a-f]+ @ \1 @@=`afd @ \1~\^ebm\.`\n"
    naming = (
        rf"afn ebm\.(?P<name>[\w.]+) @ (?P<place>{place}) @@=`afd @ \2~\^fcn\.,data\.,loc\.`\n"
        r"(?:afn ebm\.\1 @ \2 @@=`afd @ \2~&sym\.func\.,[0-9a-f]{3}`\n)?(?=f\+ ebm\.\1 \d+ @ \2\n)"
    )
    flag = rf"f\+ ebm\.([\w.]+) \d+ @ {place}\n(?:fC ebm\.\1 base64:[\w+/]+\n)?"
    moving = rf"f\+ ebm\.[\w.]+ \d+ @ (0xf+0)\nfm {place} @ \1\n"
    rest = script = re.sub(moving, "", script, flags=re.ASCII)
    for commands in start, naming, flag:
        rest = re.sub(commands, "", rest, flags=re.ASCII)
    assert re.fullmatch(rf"#.*\n(?:ahb (?:16|32) @ {place}\n)*", rest)
    names = {found["place"]: found["name"] for found in re.finditer(naming, script)}
    assert sorted(re.findall(start, script)) == sorted(names)
    return names


def test_rizin_makes_callees_first_and_notes_each_flag(typed, prelinked):
    script = output("match", *prelinked, "--format", "rizin")
    names = rizin_names(script)
    order = [names[place] for place in re.findall(r"af @ (.*)", script)]
    assert order.index("report_error") < order.index("read_port") < order.index("toolkit_main")
    notes = re.findall(r"fC ebm\.(\w+) base64:(.*)", output("match", *typed, "--format", "rizin"))
    notes = {name: base64.b64decode(text).decode().strip() for name, text in notes}
    assert re.fullmatch(r"ebm: x86_64, confidence [01]\.\d\d\nvoid push_node\(node \*item\)", notes["push_node"])
    assert notes["total_count"].endswith("\nlong total_count")


def test_rizin_counts_from_the_base_of_a_file_that_has_one(prelinked, flat):
    expected = {f"{offset:#x}+${{bin.baddr}}": name for offset, name in moved(prelinked[0], -0x7000000).items()}
    assert rizin_names(output("match", *prelinked, "--format", "rizin")) == expected
    script = output("match", *flat, "--format", "rizin", "--arch", "thumb", "--base", hex(FLASH))
    assert rizin_names(script) == {hex(address): name for address, name in moved(flat[0], 0).items()}
    assert re.findall("ahb.*", script) == [f"ahb 16 @ {FLASH:#x}"]


@pytest.mark.parametrize("system", ["windows", "macos"])
def test_offsets_count_from_the_headers_of_pe_and_mach_o(prelinked, tmp_path, system):
    built, target = compile_toolkit(tmp_path / "toolkit.o", system), tmp_path / "program"
    if system == "windows":
        flags = ["/entry:toolkit_main", "/subsystem:console", "/force:unresolved", "/debug:symtab", "/base:0x150000000"]
        tool("lld-link", *flags, built, f"/out:{target}")
    else:
        flags = "-arch arm64 -platform_version macos 11 11 -e _toolkit_main -undefined dynamic_lookup"
        tool("lld", "-flavor", "darwin", *flags.split(), built, "-o", target)
    address = int(re.search(r"(\w+) T _?toolkit_main", tool("llvm-nm", target))[1], 16)
    offset = address - {"windows": 0x150000000, "macos": 0x100000000}[system]
    script = output("match", prelinked[0], target, "--format", "rizin", "--output-elf", tmp_path / "wrapped")
    assert rizin_names(script)[f"{offset:#x}+${{bin.baddr}}"] == "toolkit_main"
    assert symbols(tmp_path / "wrapped")["toolkit_main"] == address
    assert "is an object, and not an ELF one" in refusal("match", prelinked[0], built, "--format", "ida")


def test_rizin_gets_plain_and_distinct_names(prelinked, hostile, tmp_path):
    assert len(rizin_names(output("match", hostile[0], prelinked[1], "--format", "rizin"))) == 10
    twins = with_names(prelinked[0], tmp_path / "twins", {"hash_fnv": b"a b", "cipher_tea": b"a;b_"})
    names = rizin_names(output("match", twins, prelinked[1], "--format", "rizin")).values()
    assert {f"a_b.{symbols(prelinked[0])[name]:x}" for name in ("hash_fnv", "cipher_tea")} < set(names)


@pytest.mark.skipif(not RADARE2, reason="Debian 12 has neither Rizin nor radare2")
def test_the_rizin_script_runs(prelinked, hostile, tmp_path):
    (tmp_path / "names.rz").write_text(script := output("match", hostile[0], prelinked[1], "--format", "rizin"))
    expected = {0x500000 + int(place.split("+")[0], 16): f"ebm.{name}" for place, name in rizin_names(script).items()}
    _entry, mine, *others = sorted(expected)
    commands = f"af @ {mine};afn mine @ {mine};. names.rz;" + ";".join(f"afd @ {each}" for each in (mine, *others))
    listing = tool(RADARE2, "-q", "-e", "scr.color=0", "-B", "0x500000", "-c", commands, prelinked[1], cwd=tmp_path)
    assert listing.splitlines() == ["mine", *(expected[address] for address in others)]
    assert os.listdir(tmp_path) == ["names.rz"]


@pytest.mark.skipif(not RADARE2, reason="Debian 12 has neither Rizin nor radare2")
def test_the_rizin_script_flags_what_has_a_flag_already(typed, tmp_path):
    (tmp_path / "names.rz").write_text(output("match", typed[0], typed[0], "--format", "rizin"))
    listing = tool(RADARE2, "-q", "-c", ". names.rz;p8 4 @ ebm.weights;p8 4 @ obj.weights", typed[0], cwd=tmp_path)
    assert listing.split()[0] == listing.split()[1]


def test_csv_holds_the_matches_and_reads_back(built, index, tmp_path):
    words = ("match", index, built / "arm64.stripped")
    (tmp_path / "names.csv").write_text(text := output(*words, "--format", "csv"))
    for line, row in zip(csv.DictReader(io.StringIO(text)), rows(*words), strict=True):
        for key in ("similarity", "confidence"):
            assert float(line.pop(key)) == pytest.approx(row[key], abs=1e-4)
        assert line == {key: row.get(key) or "" for key in line}
    listed = rows("functions", built / "arm64.stripped", "--functions", tmp_path / "names.csv")
    assert {row["name"] for row in listed} >= {row["name"] for row in rows(*words)}


def test_no_csv_cell_is_a_formula(prelinked, hostile):
    reference, truth = hostile
    text = output("match", reference, prelinked[1], "--format", "csv")
    for delimiter in ",;":
        cells = [cell for line in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in line]
        assert [cell for cell in cells if re.match(r'[ "]*[-+=@\t\r]', cell)] == []
    names = {int(line["address"], 16): line["name"] for line in csv.DictReader(io.StringIO(text))}
    for name, address in truth.items():
        assert re.sub("'(?=[=+])", "", names[address]) == defused(name)


def test_only_csv_describes_an_archive(built, tmp_path):
    tool("llvm-ar", "rc", tmp_path / "lib.a", built / "x86_64.o")
    words = ("match", built / "x86_64.elf", tmp_path / "lib.a")
    assert {line["member"] for line in csv.DictReader(io.StringIO(output(*words, "--format", "csv")))} == {"x86_64.o"}
    for flags in (("--format", "ghidra"), ("--output-elf", tmp_path / "copy")):
        assert "lib.a: is an archive; extract a member" in refusal(*words, *flags)


def test_format_is_checked():
    assert "needs ghidra, ida" in refusal("match", "a", "b", "--format", "olly", status=2)
    for other in ("--json", "--explain"):
        assert f"does not go with {other}" in refusal("match", "a", "b", "--format", "csv", other, status=2)
