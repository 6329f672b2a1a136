"""The commands that look after an index, against both stores."""

import json

import pytest

from harness import output, refusal, rows, run


@pytest.fixture
def shelf(built, store):
    """One file is there under two libraries."""
    for cpu, library, *version in ("arm", "z", "1"), ("mips", "z", "2"), ("ppc", "z", "2"), ("x86", "z"), ("arm", "y"):
        output("index", store, built / f"{cpu}.elf", "--library", library, *(f"--version={each}" for each in version))
    return store


def sources(store, target):
    hits = [hit for row in rows("search", store, target, "--top", "50") for hit in row["matches"]]
    return {(source["library"], source["version"]) for hit in hits for source in hit["sources"]}


def test_list_libraries(shelf):
    assert [tuple(row.values()) for row in rows("db", "list", shelf, "--libraries")] == [
        ("z", "1", 1, 10),
        ("z", "2", 2, 20),
        ("z", None, 1, 10),
        ("y", None, 1, 10),
    ]
    lines = [line.split() for line in output("db", "list", shelf, "--libraries").splitlines()]
    assert lines[:2] == [["LIBRARY", "VERSION", "FILES", "FUNCTIONS"], ["z", "1", "1", "10"]]


def test_relabel(built, shelf):
    def relabel(*words):
        return output("db", "relabel", shelf, *words)

    assert relabel("z", "--version", "2", "--new-version", "3") == "Relabelled 2 files\n"
    assert relabel("z", "--no-version", "--new-library", "x", "--new-version", "0") == "Relabelled 1 file\n"
    relabel("z", "--file", built / "ppc.elf", "--new-version", "")
    relabel("z", "--new-library", "z")
    expected = [("z", "1"), ("z", "3"), ("z", None), ("x", "0"), ("y", None)]
    assert shelf.labels() == expected
    assert sources(shelf, built / "arm64.stripped") == set(expected)
    relabel("y", "--new-library", "z", "--new-version", "1")
    assert shelf.labels() == expected[:-1]
    output("db", "check", shelf)


def test_remove(built, shelf, new_store):
    assert output("db", "remove", shelf, "z", "--version", "2", "--file", built / "ppc.elf") == "Removed 1 file\n"
    assert shelf.labels() == [("z", "1"), ("z", "2"), ("z", None), ("y", None)]
    assert output("db", "remove", shelf, "z") == "Removed 3 files\n"
    assert [shelf.count(table) for table in ("entries", "inputs", "parts", "part_chunks")] == [1] * 4
    output("db", "check", shelf)
    fresh, target = new_store("sqlite"), built / "arm64.stripped"
    output("index", fresh, built / "arm.elf", "--library", "y")
    assert rows("search", shelf, target) == rows("search", fresh, target)
    output("db", "remove", shelf, "y")
    assert output("db", "list", shelf) == ""
    output("db", "check", shelf)


def test_labels_that_fit_nothing_are_an_error(known, tmp_path):
    before = known.contents()
    for words in [
        ("remove", known, "tool"),
        ("remove", known, ""),
        ("remove", known, "toolkit", "--no-version"),
        ("relabel", known, "toolkit", "--version", "1", "--new-version", "2"),
        ("copy", known, tmp_path / "new.db", "toolkit", "--file", "x86_64.elf"),
    ]:
        assert refusal("db", *words).startswith(f"ebm: {known}: holds nothing with those labels")
    assert known.contents() == before
    assert not (tmp_path / "new.db").exists()


def test_upkeep_needs_no_model(built, store, make_model):
    model = ("--model", make_model(token_limit=8))
    output("index", store, built / "arm.elf", built / "mips.elf", *model)
    output("db", "relabel", store, "arm", "--new-version", "1")
    output("db", "remove", store, "mips")
    assert output("db", "check", store) == "No faults found\n"
    assert {row["version"] for row in rows("match", store, built / "arm.stripped", *model)} == {"1"}


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_copy(built, shelf, new_store, kind):
    copy, before = new_store(kind), shelf.contents()
    assert output("db", "copy", shelf, copy) == "Added 5 files with 40 functions; 0 already indexed, 0 skipped\n"
    for words in ("db", "list"), ("db", "check"):
        assert output(*words, copy) == output(*words, shelf)
    assert rows("search", copy, built / "arm64.stripped") == rows("search", shelf, built / "arm64.stripped")
    for again in copy, shelf:
        assert output("db", "copy", shelf, again) == "Added 0 files with 0 functions; 5 already indexed, 0 skipped\n"
    assert shelf.contents() == before


def test_copy_a_library_into_an_index_of_another_model(built, shelf, new_store, make_model):
    model = ("--model", make_model(token_limit=8))
    merged, fresh = new_store(shelf.kind), new_store("sqlite")
    for each in merged, fresh:
        output("index", each, built / "x86_64.elf", *model)
    output("index", fresh, built / "mips.elf", built / "ppc.elf", "--library", "z", "--version", "2", *model)
    copy = ("db", "copy", shelf, merged, "z", "--version", "2")
    assert refusal(*copy).startswith(f"ebm: {merged}: was made with another --model")
    done = run(*copy, *model)
    assert done.returncode == 0 and "its files are analysed again" in done.stderr
    target = built / "arm64.stripped"
    assert rows("search", merged, target, *model) == rows("search", fresh, target, *model)


def test_check_names_each_damaged_file_and_copy_saves_the_rest(built, shelf, new_store):
    shelf.damage_file(2)
    shelf.damage_functions()
    done = run("db", "check", shelf, "--json")
    assert done.returncode == 1 and done.stderr.startswith(f"ebm: {shelf}: is damaged; ")
    faults = {row["file"]: row["fault"] for row in map(json.loads, done.stdout.splitlines())}
    assert faults.pop(f"{built}/mips.elf") == f"its copy of {built}/mips.elf is damaged"
    assert len(faults) == 3 and all("'ebm db redo'" in fault for fault in faults.values())
    saved = new_store("sqlite")
    done = run("db", "copy", shelf, saved)
    assert (done.returncode, done.stdout) == (1, "Added 4 files with 30 functions; 0 already indexed, 1 skipped\n")
    assert done.stderr.startswith(f"ebm: skipped {built}/mips.elf: ")
    output("db", "check", saved)


@pytest.mark.parametrize("table", ["entries", "inputs", "parts"])
def test_check_finds_missing_rows(known, table):
    known.sql(f"DELETE FROM {table}")
    done = run("db", "check", known)
    assert done.returncode == 1 and "damaged" in done.stdout


def test_only_index_and_copy_create_an_index(store):
    for words in ("list",), ("check",), ("redo",), ("remove", "z"), ("relabel", "z", "--new-version", "1"):
        line = refusal("db", words[0], store, *words[1:])
        assert line in (f"ebm: {store}: No such file or directory", f"ebm: {store}: holds no ebm index")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("remove a.db", "needs DB LIBRARY"),
        ("relabel a.db z", "needs --new-library or --new-version"),
        ("remove a.db z --version 1 --no-version", "cannot go with"),
        ("remove a.db z --new-version 1", "unknown option"),
    ],
)
def test_wrong_usage(words, complaint):
    assert complaint in refusal("db", *words.split(), status=2)
