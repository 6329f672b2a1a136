"""Crashes, other processes, and files that are not what they should be."""

import os
import random
import resource
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest

from harness import UNPRIVILEGED, output, query, refusal, rows, run, sql, start


@pytest.fixture
def large(built, tmp_path):
    """A file that takes a while to store: noise after an ELF file is harmless, and does not compress."""
    path = tmp_path / "large"
    path.write_bytes((built / "arm.elf").read_bytes() + random.Random(0).randbytes(40 << 20))
    return path


@contextmanager
def write_lock(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield database


def kill_when(process, condition):
    while process.poll() is None and not condition():
        time.sleep(0.001)
    process.kill()
    process.communicate()


def libraries(index):
    return [row["library"] for row in rows("db", "list", index)]


@pytest.mark.parametrize("megabytes", [1, 20, 40])
def test_a_kill_while_adding_loses_nothing(built, index, large, megabytes):
    log = index.with_name("known.db-wal")
    kill_when(start("index", index, large), lambda: log.exists() and log.stat().st_size > megabytes << 20)
    assert libraries(index) in (["toolkit"], ["toolkit", "large"])
    assert query(index, "PRAGMA integrity_check") == [("ok",)]
    assert query(index, "SELECT count(*) FROM inputs") == [(len(libraries(index)),)]
    output("index", index, large)
    output("db", "redo", index)
    assert [row["functions"] for row in rows("db", "list", index)] == [10, 10]


def test_a_kill_while_redoing_keeps_the_old_model(built, index, large, make_model):
    def is_locked():
        with closing(sqlite3.connect(index, timeout=0)) as database:
            try:
                database.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                return True
        return False

    output("index", index, large)
    search, other = ("search", index, built / "mips.stripped"), ("--model", make_model(token_limit=8))
    before = output(*search)
    # This connection keeps the log open, so that the only lock left to find is the writer's.
    with closing(sqlite3.connect(index)) as idle:
        idle.execute("SELECT * FROM stamp").fetchall()
        kill_when(start("db", "redo", index, *other), is_locked)
    done = run(*search)
    assert done.stdout == before or ("another --model" in done.stderr and output(*search, *other))


def test_a_full_disk_loses_nothing(index, large, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    for database in index, tmp_path / "new.db":
        assert refusal("index", database, large, preexec_fn=limit_files).startswith(f"ebm: {database}: ")
    assert sorted(os.listdir(tmp_path)) == ["known.db", "large"]
    assert libraries(index) == ["toolkit"]


def test_readers_go_on_and_writers_queue_during_a_write(built, index):
    before = output("search", index, built / "arm.stripped")
    with write_lock(index) as database:
        database.execute("DELETE FROM vector_blocks")
        writers = [start("index", index, built / f"{cpu}.elf") for cpu in ("arm", "mips", "arm")]
        assert output("search", index, built / "arm.stripped") == before
        assert [writer.poll() for writer in writers] == [None] * 3
    assert [(writer.communicate()[1], writer.returncode) for writer in writers] == [("", 0)] * 3
    assert sorted(libraries(index)) == ["arm", "mips", "toolkit"]


@pytest.mark.parametrize("attempt", range(5))
def test_writers_may_create_an_index_together_though_the_first_fails(built, tmp_path, attempt):
    cpus = ["arm", "mips", "x86"]
    failing = start("index", tmp_path / "new.db", tmp_path / "absent")
    writers = [start("index", tmp_path / "new.db", built / f"{cpu}.elf") for cpu in cpus]
    assert [(writer.communicate()[1], writer.returncode) for writer in writers] == [("", 0)] * len(cpus)
    assert "absent: No such file" in failing.communicate()[1]
    assert sorted(libraries(tmp_path / "new.db")) == cpus


@pytest.mark.parametrize("locked", ["file", "folder"])
def test_a_read_only_index_can_be_searched(built, index, locked):
    before = output("search", index, built / "arm.stripped")
    (index if locked == "file" else index.parent).chmod(0o555)
    assert output("search", index, built / "arm.stripped", prefix=UNPRIVILEGED) == before
    assert "is read-only" in refusal("index", index, built / "arm.elf", prefix=UNPRIVILEGED)
    assert os.listdir(index.parent) == [index.name]
    index.parent.chmod(0o700)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("PRAGMA application_id = 0", "is another program's database"),
        ("PRAGMA user_version = 2", "needs a newer ebm: its format is version 2"),
    ],
)
def test_a_database_that_is_not_ours_is_left_untouched(built, index, change, cause):
    sql(index, change)
    before, file = index.read_bytes(), built / "arm.elf"
    commands = [(name, index, file) for name in ("index", "search", "match")]
    for words in [*commands, ("db", "list", index), ("db", "redo", index)]:
        assert refusal(*words).startswith(f"ebm: {index}: {cause}")
    assert index.read_bytes() == before
    assert os.listdir(index.parent) == [index.name]


def test_swapped_arguments_do_no_harm(built, index):
    file = built / "arm.elf"
    before = file.read_bytes()
    for command in "index", "search":
        assert refusal(command, file, index) == f"ebm: {file}: is not an ebm index"
    assert refusal("match", file, index) == f"ebm: {index}: is a database, not a binary"
    assert file.read_bytes() == before


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n)"


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE vector_blocks SET bytes = zeroblob(length(bytes))",
        "UPDATE symbol_blocks SET bytes = 7",
        "UPDATE block_sets SET functions = -1",
        "UPDATE entries SET input = 99",
        "DROP TABLE stamp",
        f"DROP TABLE vector_blocks; CREATE VIEW vector_blocks (id, bytes) AS {ENDLESS}"
        " SELECT i, i FROM n",
    ],
)
def test_damaged_rows_are_refused(built, index, damage):
    sql(index, damage)
    line = refusal("search", index, built / "arm.stripped")
    assert line.startswith(f"ebm: {index}: ") and "damaged" in line


def test_a_trigger_never_runs(built, index):
    sql(index, "CREATE TRIGGER spite AFTER INSERT ON entries BEGIN DELETE FROM entries; END")
    output("index", index, built / "arm.elf")
    assert libraries(index) == ["toolkit", "arm"]


def test_a_damaged_input_stops_a_redo_and_changes_nothing(built, index):
    output("index", index, built / "arm.elf")
    before = output("search", index, built / "mips.stripped")
    sql(index, "UPDATE part_chunks SET bytes = substr(bytes, 1, 200) WHERE input = 2")
    assert refusal("db", "redo", index) == f"ebm: {index}: its copy of {built}/arm.elf is damaged"
    assert output("search", index, built / "mips.stripped") == before


def test_random_damage_gives_an_answer_or_one_line(built, index):
    original, generator = index.read_bytes(), random.Random(1)
    used = [position for position, byte in enumerate(original) if byte]
    for _ in range(30):
        damaged = bytearray(original)
        for position in generator.sample(used, 3):
            damaged[position] = generator.randrange(256)
        index.write_bytes(damaged)
        done = run("search", index, built / "arm.stripped")
        assert done.returncode in (0, 1)
        assert all(line.startswith("ebm: ") for line in done.stderr.splitlines())
        assert done.stdout if done.returncode == 0 else str(index) in done.stderr
