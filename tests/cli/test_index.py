"""Filling an index and redoing it. A test that takes `store` or `known` runs against SQLite and PostgreSQL."""

import hashlib
import os
import re
import shutil

import pytest

from harness import FIXTURES, UNPRIVILEGED, names_given, output, query, refusal, rows, run, sql, start, symbols, tool
from servers import wait_until


def test_adding_twice_changes_nothing(built, known):
    before = known.contents()
    text = output("index", known, "./x86_64.elf", "--library", "toolkit", "--version", "1.0", cwd=built)
    assert text == "Added 0 files with 0 functions; 1 already indexed, 0 skipped\n"
    assert known.contents() == before
    file = str(built / "x86_64.elf")
    assert rows("db", "list", known) == [{"library": "toolkit", "version": "1.0", "file": file, "functions": 10}]


@pytest.mark.parametrize(
    ("name", "library"), [("lua5.4.a", "lua5.4"), ("libz.so.1.2", "libz"), ("init", "init"), (".hidden", ".hidden")]
)
def test_the_library_defaults_to_the_stem(built, tmp_path, name, library):
    output("index", ":memory:", shutil.copy(built / "arm.elf", tmp_path / name), cwd=tmp_path)
    assert [(row["library"], row["version"]) for row in rows("db", "list", tmp_path / ":memory:")] == [(library, None)]


def test_copies_are_one_match_with_all_sources(built, known, tmp_path):
    alone = rows("search", known, built / "arm64.stripped", "--top", "1")
    (tmp_path / "fork").write_bytes((built / "x86_64.elf").read_bytes() + b"trailer")
    output("index", known, tmp_path / "fork")
    output("index", known, built / "x86_64.elf", "--library", "alias")
    assert known.count("inputs") == 2
    for row, before in zip(rows("search", known, built / "arm64.stripped"), alone, strict=True):
        best = row["matches"][0]
        assert (best["name"], best["library"]) == (before["matches"][0]["name"], "toolkit")
        assert best["confidence"] == pytest.approx(before["matches"][0]["confidence"], abs=0.05)
        assert [source["library"] for source in best["sources"]] == ["toolkit", "fork", "alias"]
        assert len({hit["name"] for hit in row["matches"]}) == len(row["matches"])


def test_a_firmware_tree(built, tmp_path):
    root = tmp_path / "root"
    for name, cpu in ("usr/lib/b.so", "arm"), ("bin/z", "mips"), ("usr/lib/a.so", "ppc"), ("secret/key", "x86"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(built / f"{cpu}.elf", root / name)
    (root / "bin/broken").write_bytes((built / "arm.elf").read_bytes()[:90])
    (root / "bin/host").symlink_to(built)
    (root / "bin/loop").symlink_to("..")
    os.mkfifo(root / "bin/pipe")
    (root / "secret").chmod(0)
    done = run("index", root / "own.db", root, prefix=UNPRIVILEGED)
    (root / "secret").chmod(0o700)
    assert done.returncode == 0
    assert re.fullmatch(r"Added 3 files with \d+ functions; 0 already indexed, 8 skipped\n", done.stdout)
    skipped = dict(line.removeprefix(f"ebm: skipped {root}/").split(": ", 1) for line in done.stderr.splitlines())
    assert skipped.pop("bin/broken")
    assert skipped == {
        "bin/host": "is a symbolic link",
        "bin/loop": "is a symbolic link",
        "bin/pipe": "is a device, pipe or socket",
        "secret": "Permission denied",
    } | dict.fromkeys(["own.db", "own.db-shm", "own.db-wal"], "is part of the index")
    assert [row["library"] for row in rows("db", "list", root / "own.db")] == ["z", "a", "b"]


def test_a_bad_file_fails_the_command_but_not_the_others(built, store, tmp_path):
    done = run("index", store, tmp_path / "absent", built / "arm.elf")
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert store.libraries() == ["arm"]


def test_a_failed_first_index_leaves_nothing(built, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "absent: No such file" in refusal("index", tmp_path / "new.db", tmp_path / "absent")
    assert "empty: holds no binary" in refusal("index", tmp_path / "new.db", tmp_path / "empty")
    assert "new.db: cannot be created" in refusal("index", tmp_path / "absent/new.db", built / "arm.elf")
    assert "new.db: No such file" in refusal("search", tmp_path / "new.db", built / "arm.elf")
    assert os.listdir(tmp_path) == ["empty"]


def test_redo_needs_no_originals(built, store, tmp_path):
    originals = tmp_path / "originals"
    originals.mkdir()
    shutil.copy(built / "x86.o", originals)
    tool("llvm-ar", "rcT", "thin.a", "x86.o", cwd=originals)
    tool("llvm-objcopy", "-O", "binary", "-j", ".text", built / "arm64.elf", originals / "raw")
    (originals / "names").write_text(tool("llvm-nm", built / "arm64.elf"))
    base = hex(min(symbols(built / "arm64.elf").values()))
    output("index", store, "thin.a", cwd=originals)
    output("index", store, "raw", "--arch", "arm64", "--base", base, "--functions", "names", cwd=originals)
    output("index", store, built / "ppc.stripped", "--debug-file", shutil.copy(built / "ppc.elf", originals))
    before = rows("search", store, built / "arm.stripped", "--top", "30")
    shutil.rmtree(originals)
    store.damage_functions()
    assert "'ebm db redo'" in refusal("search", store, built / "arm.stripped")
    output("db", "redo", store)
    assert rows("search", store, built / "arm.stripped", "--top", "30") == before
    named = [hit for row in before for hit in row["matches"] if hit["name"]]
    assert {source["library"] for hit in named for source in hit["sources"]} == {"thin", "raw", "ppc"}


@pytest.mark.parametrize("column", ["analyser", "sentence", "layout", "model_hash"])
def test_an_index_from_another_version_is_redone_unasked(built, known, column):
    words = ("search", known, built / "arm.stripped")
    before = output(*words)
    known.sql(f"UPDATE stamp SET {column} = 0")
    known.damage_functions()
    with known.read_only() as (location, prefix):
        assert "is read-only; run 'ebm db redo'" in refusal("search", location, words[2], prefix=prefix)
    done = run(*words)
    assert (done.stdout, done.stderr) == (before, f"ebm: {known}: was made by another version of ebm; redoing it\n")
    assert output(*words) == before


@pytest.mark.parametrize("column", ["analyser", "sentence", "layout", "default_model"])
def test_an_index_from_a_newer_version_is_left_untouched(built, known, index, tmp_path, column):
    target, copy = built / "arm.stripped", tmp_path / "copy.db"
    answers = output("search", known, target)
    known.sql(f"UPDATE stamp SET {column} = {column} + 1")
    if column == "default_model":
        known.sql("UPDATE stamp SET model_hash = 7")
    before = known.contents()
    for words in [
        *((command, known, target) for command in ("search", "match", "identify", "index")),
        ("db", "copy", index, known),
        ("db", "relabel", known, "toolkit", "--new-version", "2"),
        ("db", "remove", known, "toolkit"),
    ]:
        assert refusal(*words).startswith(f"ebm: {known}: was made by a newer ebm; upgrade")
    assert known.libraries() == ["toolkit"]
    output("db", "check", known)
    assert run("db", "copy", known, copy).returncode == 0
    assert known.contents() == before
    output("db", "redo", known)
    assert output("search", known, target) == output("search", copy, target) == answers


def test_two_models_never_mix(built, known, make_model):
    other = ("--model", make_model(token_limit=8))
    search, add = ("search", known, built / "arm.stripped"), ("index", known, built / "arm.elf")
    before, answers = known.contents(), output(*search)
    for words in search, add:
        assert "the built-in model; use that one, or change over with 'ebm db redo'" in refusal(*words, *other)
    assert known.contents() == before
    output("db", "redo", known, *other)
    assert output(*search, *other) != answers
    for words in search, add:
        assert "another --model" in refusal(*words)


def test_a_broken_model_stops_a_redo(built, known, make_model):
    model, before = make_model(), known.contents()
    weights = (model / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(weights[:8], "little")
    (model / "model.safetensors").write_bytes(weights[:start].ljust(len(weights), b"\xff"))
    assert refusal("db", "redo", known, "--model", model).startswith(f"ebm: {model}")
    assert known.contents() == before


def test_an_input_that_the_analyser_refuses_is_kept(built, index):
    """The row is made from the manual's account of the digest, and holds a zstd frame with one raw block."""
    fields = [b"", b"", b"file", b"", b"text"]
    digest = hashlib.sha256(b"".join(len(field).to_bytes(8, "little") + field for field in fields)).hexdigest()
    sql(
        index,
        f"""INSERT INTO inputs VALUES (2, x'{digest}', '', NULL); INSERT INTO parts VALUES (2, 0, 'file', 'odd');
        INSERT INTO part_chunks VALUES (2, 0, 0, x'28b52ffd2004210000{b"text".hex()}');
        INSERT INTO entries VALUES (2, 2, 'odd', '', 'odd', '', '')""",
    )
    done = run("db", "redo", index)
    assert done.returncode == 0
    assert done.stderr.startswith(f"ebm: {index}: kept without functions: odd: ")
    assert [row["functions"] for row in rows("db", "list", index)] == [10, 0]
    assert len(rows("match", index, built / "x86_64.stripped")) == 10


def names_in_tiny_image(index, folder):
    """The image is the file that the fixtures of format 1 hold."""
    (folder / "image").write_bytes(bytes.fromhex("5389fbe80800000001d85bc3cccccccc69c793010001c3"))
    found = rows("search", index, folder / "image", "--arch", "x86_64", "--base", "0x4000")
    return names_given([row["matches"][0] | {"address": row["address"]} for row in found])


def test_format_version_1_opens(built, store, tmp_path):
    store.sql((FIXTURES / f"{store.kind}-1.sql").read_text())
    listed = [{"library": "tiny", "version": "0.1", "file": "tiny.bin", "functions": 2}]
    assert rows("db", "list", store) == listed
    assert run("index", store, built / "arm.elf", "--cpe", "acme:kit", "--purl", "pkg:conan/kit").returncode == 0
    old, new = rows("db", "list", store)
    assert ([old], new["cpe"], new["purl"]) == (listed, "cpe:2.3:a:acme:kit:*:*:*:*:*:*:*:*", "pkg:conan/kit")
    assert output("db", "check", store) == "No faults found\n"
    assert names_in_tiny_image(store, tmp_path) == {"outer": 0x4000, "inner": 0x4010}


def test_format_version_1_gives_everything_to_one_who_may_only_read(built, store, tmp_path):
    store.sql((FIXTURES / f"{store.kind}-1.sql").read_text())
    before, copy = store.contents(), tmp_path / "copy.db"
    with store.read_only() as (location, prefix):
        assert output("db", "list", location, prefix=prefix).split()[4:] == ["tiny", "0.1", "2", "tiny.bin"]
        assert output("db", "check", location, prefix=prefix) == "No faults found\n"
        assert "run 'ebm db redo' on a writable copy" in refusal("search", location, built / "arm.elf", prefix=prefix)
        assert run("db", "copy", location, copy, prefix=prefix).returncode == 0
    assert store.contents() == before
    assert rows("db", "list", copy) == rows("db", "list", store)
    assert names_in_tiny_image(copy, tmp_path) == {"outer": 0x4000, "inner": 0x4010}


@pytest.mark.parametrize(
    ("words", "left"),
    [("remove {} tiny", []), ("relabel {} tiny --new-version 2", [("tiny", "2")]), ("redo {}", [("tiny", "0.1")])],
    ids=["remove", "relabel", "redo"],
)
def test_format_version_1_takes_any_first_write(store, words, left):
    store.sql((FIXTURES / f"{store.kind}-1.sql").read_text())
    output("db", *words.format(store).split())
    assert (store.labels(), output("db", "check", store)) == (left, "No faults found\n")


def test_a_packed_index_of_an_earlier_layout_is_listed_and_never_misread(built, tmp_path):
    packed = tmp_path / "packed.db"
    packed.write_bytes(bytes.fromhex((FIXTURES / "packed-1.hex").read_text().partition("\n")[2]))
    assert rows("db", "list", packed) == [{"library": "tiny", "version": "0.1", "file": "tiny.bin", "functions": 2}]
    done = run("db", "check", packed)
    assert done.returncode == 0 and "only its labels are checked" in done.stderr
    for command in "search", "identify":
        assert refusal(command, packed, built / "arm.elf").endswith("make it again")


def test_a_wide_models_vectors_are_folded_to_fit(built, tmp_path):
    manifest = "".join(f"{built}/{cpu}.o\tkit\t{cpu}-clang-O2\n" for cpu in ("x86_64", "arm64"))
    (tmp_path / "manifest").write_text("path\tproject\tsetting\n" + manifest)
    output("corpus", "manifest", "-o", "corpus", cwd=tmp_path)
    shape = ("--layers", "1", "--width", "320", "--heads", "4", "--dimensions", "0")
    output("train", "corpus", "-o", "wide", "--steps", "1", "--pairs", "4", *shape, cwd=tmp_path)
    wide, database = ("--model", tmp_path / "wide"), tmp_path / "known.db"
    assert len(rows("embed", built / "arm64.elf", *wide)[0]["vector"]) == 320
    output("index", database, built / "arm64.elf", *wide)
    assert query(database, "SELECT length(bytes) FROM vector_blocks") == [(10 * (256 + 8) + 9,)]
    assert names_given(rows("match", database, built / "arm64.stripped", *wide)) == symbols(built / "arm64.elf")


@pytest.mark.parametrize("text", ["'); DROP TABLE entries; --", '\\x00\t"$1"\n\\.\n', "caf\udce9"])
def test_labels_are_only_text(built, store, tmp_path, text):
    file = shutil.copy(built / "arm.elf", tmp_path / text)
    output("index", store, file, "--library", text, "--version", text)
    shown = text.replace("\udce9", "\\xe9")
    listed = {"library": shown, "version": shown, "file": f"{tmp_path}/{shown}", "functions": 10}
    assert rows("db", "list", store) == [listed]
    output("db", "remove", store, text, "--version", text, "--file", file)
    assert store.count("inputs") == 0


def test_two_processes_share_one_list_of_files(built, store, tmp_path):
    """Both go through the whole list, with other paths and in opposite orders, as on two hosts."""
    lists = [], []
    for host, files in enumerate(lists):
        (tmp_path / str(host)).mkdir()
        for number in range(40):
            files.append(tmp_path / f"{host}/lib{number}.so")
            files[-1].write_bytes((built / "arm.elf").read_bytes() + bytes(number))
    output("index", store, built / "mips.elf")
    with store.altering("DELETE FROM entries"):
        writers = [start("index", store, *files, "--threads", "1") for files in (lists[0], lists[1][::-1])]
        wait_until(lambda: store.count_claimants(writers) == 2, writers[0])
    reports = [writer.communicate() for writer in writers]
    assert [(writer.returncode, report[1]) for writer, report in zip(writers, reports, strict=True)] == [(0, "")] * 2
    added = [int(report[0].split()[1]) for report in reports]
    assert sum(added) == 40 and min(added) > 0
    assert sorted(store.libraries()) == sorted(["mips", *(file.stem for file in lists[0])])
    assert store.count("inputs") == 41
    output("db", "check", store)
