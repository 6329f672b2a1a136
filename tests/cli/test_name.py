"""`name` and `learn`, with a small starter, with the user's own index, and with neither."""

import json
import shutil
from collections import Counter

import pytest

from harness import ROOT, compile_text, link, names_given, output, refusal, rows, run, symbols, tool
from libraries import Workshop, source
from packages import deb

NO_STARTER = (
    "ebm: there is no starter, so common libraries are not known; `make starter` in ebm's source folder builds it\n"
)
# Only their callees tell the wrappers apart, and nothing tells the twins apart.
WRAPPERS = "".join(f"unsigned wrap_{i}(unsigned *p) {{ return alpha_{i}(p, 0) + 1; }}\n" for i in range(8))
TWINS = "".join(source("twin", 1, name).replace("int puts(const char *);", "") for name in ("parse_long", "parse_int"))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The starter has two versions of alpha, and beta, which shares one function with the programs."""
    shop = Workshop(tmp_path_factory.mktemp("name"))
    known = shop.folder / "full.db"
    for library, version, text in [
        ("alpha", "1.0", source("old alpha", 20, "alpha")),
        ("alpha", "2.0", source("alpha", 20) + WRAPPERS + TWINS),
        ("beta", "3.1", source("beta", 40) + source("own", 1, "beta_checksum")),
    ]:
        output("index", known, shop.archive(library + version, text), "--library", library, "--version", version)
    output("db", "pack", known, shop.folder / "starter.db")
    for cpu in ("arm64", "x86_64"):
        text = source("alpha", 20) + WRAPPERS + source("twin", 1, "parse_int")
        link(shop.folder, cpu, *shop.objects(cpu, cpu, [text, source("own", 12)]))
    return shop


@pytest.fixture(autouse=True)
def starter(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("EBM_STARTER", str(shop.folder / "starter.db"))
    monkeypatch.delenv("EBM_INDEX")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return shop.folder / "starter.db"


@pytest.fixture
def target(shop):
    return shop.folder / "arm64.stripped"


def test_a_present_library_lends_its_names_and_an_absent_one_does_not(shop, target, starter):
    named, truth = rows("name", target), symbols(shop.folder / "arm64.elf")
    assert {f"alpha_{i}" for i in range(20)} <= names_given(named).keys()
    assert all(truth.get(row["name"]) == int(row["address"], 16) or row["alternatives"] for row in named)
    assert {(row["origin"], row["library"], row["version"]) for row in named} == {("match", "alpha", "2.0")}
    # Even where the matcher would give the look-alike its name.
    bold = "--min-confidence", "0.6"
    assert names_given(rows("match", starter, target, *bold))["beta_checksum_0"] == truth["own_0"]
    assert {row["library"] for row in rows("name", target, *bold)} == {"alpha"}


def test_the_table_ends_with_a_summary_by_library(target):
    count = len(rows("name", target))
    *_, heading, row, total = output("name", target).splitlines()
    assert (heading.split()[:2], row.split()) == (["NAMES", "FROM"], [str(count), "alpha", "2.0"])
    assert total == f"Named {count} of 41 functions"


def test_unchanged_wrappers_are_told_by_their_callees_and_twins_are_alternatives(shop):
    named, truth = rows("name", shop.folder / "x86_64.stripped"), symbols(shop.folder / "x86_64.elf")
    assert names_given(named) == {name: address for name, address in truth.items() if not name.startswith("own")}
    assert {row["name"]: row["alternatives"] for row in named if row["alternatives"]} == {
        "parse_int_0": ["parse_long_0"]
    }


def test_stated_names_stand(shop, target, tmp_path):
    truth = symbols(shop.folder / "arm64.elf")
    (tmp_path / "list").write_text(f"{truth['alpha_3']:x} mine\n{truth['alpha_4']:x} alpha_4\n")
    named = {row["name"]: row for row in rows("name", target, "--functions", tmp_path / "list")}
    assert "alpha_3" not in named and named["alpha_5"]["origin"] == "match"
    facts = [[named[name][key] for key in ("origin", "confidence", "library")] for name in ("mine", "alpha_4")]
    assert facts == [["file", 1, None], ["file", 1, "alpha"]]


def test_what_is_learnt_is_searched_with_the_starter(shop, target, tmp_path):
    package = tmp_path / "libown-dev.deb"
    archive = shop.archive("own", source("own", 12)).read_bytes()
    package.write_bytes(deb({"usr/lib/libown.a": archive}, "Package: libown-dev\nSource: own\nVersion: 1:0.9-2\n"))
    output("learn", package)
    assert (tmp_path / "data/ebm/index.db").exists()
    counts = Counter((row["library"], row["version"]) for row in rows("name", target))
    assert counts.keys() == {("alpha", "2.0"), ("own", "0.9")} and counts["own", "0.9"] == 12
    assert {row["library"] for row in rows("identify", target)} == {"alpha", "own"}
    best = {row["matches"][0]["name"] for row in rows("search", target)}
    assert {"alpha_7", "own_7"} <= best


def test_a_folder_or_a_package_is_a_reference(shop, target, tmp_path):
    folder, package, page = tmp_path / "sdk", tmp_path / "sdk.deb", tmp_path / "page.html"
    folder.mkdir()
    for archive in shop.folder / "alpha2.0.a", shop.archive("own", source("own", 12)):
        shutil.copy(archive, folder)
    package.write_bytes(deb({path.name: path.read_bytes() for path in folder.iterdir()}, "Package: sdk\nVersion: 4\n"))
    for reference, expected in (folder, ("alpha2.0", "own")), (package, ("sdk", "sdk")):
        named = {row["name"]: row["library"] for row in rows("match", reference, target, "--html", page)}
        assert (named["alpha_7"], named["own_7"]) == expected
    assert "an input" in refusal("match", folder, target, "--output-elf", folder / "own.a", status=2)


@pytest.fixture(scope="module")
def static_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("static")
    tool("gcc", "-O2", "-static", ROOT / "tests/binary/describe/fixtures/hosted.c", "-o", folder / "full")
    tool("strip", folder / "full", "-o", folder / "stripped")
    return folder / "stripped"


def test_with_no_starter_the_code_still_shows_main_and_system_calls(static_program, monkeypatch):
    monkeypatch.setenv("EBM_STARTER", "")
    done = run("name", static_program, "--json")
    assert (done.returncode, done.stderr) == (0, NO_STARTER)
    named = [json.loads(line) for line in done.stdout.splitlines()]
    lines = map(str.split, tool("nm", "--defined-only", static_program.with_name("full")).splitlines())
    truth = {name: int(address, 16) for address, _, name in lines}
    assert all(names_given(named)[name] == truth[name] for name in ("main", "socket", "connect", "write"))
    assert {(row["origin"], row["library"]) for row in named} == {("inferred", None)}
    assert "make starter" in refusal("search", static_program)


def test_every_output_takes_names_of_every_origin(shop, tmp_path):
    program, copy, page = tmp_path / "program", tmp_path / "copy", tmp_path / "page.html"
    hosted = compile_text(tmp_path, "main", "int socket(int, int, int); int main(void) { return socket(2, 1, 0) < 0; }")
    tool(
        "gcc",
        "-static",
        "-s",
        hosted,
        "-Wl,--whole-archive",
        shop.folder / "alpha2.0.a",
        "-Wl,--no-whole-archive",
        "-o",
        program,
    )
    for words in [["--explain"], ["--explain", "--json"], *(["--format", kind] for kind in ("csv", "ida", "rizin"))]:
        text = output("name", program, *words)
        assert "alpha_7" in text and "socket" in text
    output("name", program, "--html", page, "--output-elf", copy)
    assert {"main", "socket", "alpha_7"} <= symbols(copy).keys()
    assert page.read_text().startswith("<!")


def test_a_packed_index_is_read_only_and_holds_no_files(shop, starter, tmp_path):
    assert rows("db", "list", starter) == rows("db", "list", shop.folder / "full.db")
    before = starter.read_bytes()
    for words in [
        ("index", starter, shop.folder / "x86_64.elf"),
        ("db", "remove", starter, "alpha"),
        ("db", "relabel", starter, "alpha", "--new-version", "9"),
        ("db", "redo", starter),
        ("db", "copy", shop.folder / "full.db", starter),
    ]:
        assert "packed index" in refusal(*words)
    assert "holds no files" in refusal("db", "copy", starter, tmp_path / "copy.db", status=2)
    assert output("db", "check", starter) == "No faults found\n"
    assert starter.read_bytes() == before and not (tmp_path / "copy.db").exists()
    assert "is a database" in refusal("db", "pack", starter, shop.folder / "full.db", status=2)


def test_a_packed_index_stores_the_vectors_and_anchors_that_builds_share_once(shop, target, tmp_path):
    def packed_with(version):
        output(
            "index", tmp_path / "full.db", shop.folder / f"alpha{version}.a", "--library", "alpha", "--version", version
        )
        output("db", "pack", tmp_path / "full.db", tmp_path / "packed.db")
        return (tmp_path / "packed.db").stat().st_size

    shop.archive("alpha2.1", source("alpha", 20) + WRAPPERS + TWINS + source("more", 1))
    one, two = packed_with("2.0"), packed_with("2.1")
    assert two < 1.75 * one
    named = rows("match", tmp_path / "packed.db", target)
    assert names_given(named).items() >= {
        (f"alpha_{i}", symbols(target.with_suffix(".elf"))[f"alpha_{i}"]) for i in (0, 19)
    }


def test_a_starter_that_cannot_be_used_is_left_out(target, starter, tmp_path, monkeypatch, make_model):
    stale = run("name", target, "--model", make_model(token_limit=8))
    monkeypatch.setenv("EBM_STARTER", str(tmp_path / "short.db"))
    (tmp_path / "short.db").write_bytes(starter.read_bytes()[:-9])
    for done, cause in (stale, "with another model"), (run("name", target), "is a damaged packed index"):
        assert (done.returncode, done.stdout) == (0, "Named 0 of 41 functions\n")
        assert cause in done.stderr and "make starter" in done.stderr


def test_damage_in_a_starter_is_an_error_or_changes_nothing(target, starter, tmp_path):
    whole, expected = starter.read_bytes(), rows("match", starter, target)
    for place in range(8, len(whole), len(whole) // 23):
        (tmp_path / "damaged.db").write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        done = run("match", tmp_path / "damaged.db", target, "--json")
        assert (
            "damaged" in done.stderr if done.returncode else list(map(json.loads, done.stdout.splitlines())) == expected
        )
        assert run("db", "check", tmp_path / "damaged.db").returncode == 1
