"""Nothing is lost, in either store: to a kill, a full disk, another process, damage, or an index that is not ours."""

import os
import random
import shutil
import signal
import subprocess
from contextlib import ExitStack

import pytest

from harness import output, refusal, rows, run, start
from servers import Server, SmallDisk, wait_until
from stores import ServerStore

CPUS = ["arm", "arm64", "mips", "ppc"]
# The system calls by which ebm changes each store.
WRITES = {"sqlite": "pwrite64", "postgresql": "sendto"}


@pytest.fixture
def files(built):
    return [built / f"{cpu}.elf" for cpu in CPUS]


def count_writes(store, words, log):
    output(*words, prefix=["strace", "-o", log, "-e", f"trace={WRITES[store.kind]}"])
    return log.read_text().count(WRITES[store.kind])


def kill_at_write(number, store, words):
    """Returns whether the command got that far."""
    call = WRITES[store.kind]
    killer = ["strace", "-o", os.devnull, "-e", f"trace={call}", "-e", f"inject={call}:signal=KILL:when={number}"]
    done = run(*words, prefix=killer)
    assert done.returncode in (0, -signal.SIGKILL), done
    return done.returncode != 0


def random_points(count, last):
    """One from each stretch, so that they cover the whole command."""
    generator = random.Random(last)
    return [generator.randint(1 + last * part // count, last * (part + 1) // count) for part in range(count)]


@pytest.mark.unsanitized
def test_kills_while_indexing_lose_nothing(built, files, store, tmp_path):
    """The index is new, so some kills fall while it is being made."""
    last = count_writes(store, ("index", store, *files), tmp_path / "log")
    answers, sizes = output("search", store, built / "x86.stripped"), set()
    for point in random_points(10, last):
        store.clear()
        assert kill_at_write(point, store, ("index", store, *files))
        if run("db", "list", store).returncode == 0:
            output("db", "check", store)
            kept = store.libraries()
            assert kept == CPUS[: len(kept)]
            sizes.add(len(kept))
        output("index", store, *files)
        assert output("search", store, built / "x86.stripped") == answers
    assert len(sizes) > 2


@pytest.mark.unsanitized
def test_kills_while_redoing_leave_one_model_or_the_other(built, files, known, make_model, tmp_path):
    output("index", known, *files)
    search, other = ("search", known, built / "x86.stripped"), ("--model", make_model(token_limit=8))
    before = output(*search)
    last = count_writes(known, ("db", "redo", known, *other), tmp_path / "log")
    after, undone = output(*search, *other), 0
    output("db", "redo", known)
    for point in random_points(6, last):
        kill_at_write(point, known, ("db", "redo", known, *other))
        output("db", "check", known)
        if (done := run(*search)).returncode == 0:
            assert done.stdout == before
            undone += 1
        else:
            assert output(*search, *other) == after
            output("db", "redo", known)
    assert undone > 1
    output("db", "redo", known, *other)
    assert output(*search, *other) == after != before


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", ["remove", "copy"])
def test_a_kill_leaves_a_change_whole_or_undone(files, known, new_store, tmp_path, command):
    source = new_store("sqlite")
    output("index", source, *files, "--library", "extra")
    copy, remove = ("db", "copy", source, known), ("db", "remove", known, "extra")
    counts = {words: count_writes(known, words, tmp_path / "log") for words in (copy, remove)}
    words = remove if command == "remove" else copy
    for point in random_points(3, counts[words]):
        run(*(copy if command == "remove" else remove))
        kill_at_write(point, known, words)
        output("db", "check", known)
        assert known.libraries() in (["toolkit"], ["toolkit"] + ["extra"] * len(files))


@pytest.mark.parametrize("kind", WRITES)
def test_a_full_disk_loses_nothing(built, server, tmp_path, kind):
    large = tmp_path / "large"
    large.write_bytes((built / "arm.elf").read_bytes() + random.Random(0).randbytes(9 << 20))
    with ExitStack() as stack:
        disk = stack.enter_context(SmallDisk(megabytes=128))
        own_server = stack.enter_context(Server(disk=disk)) if kind == "postgresql" else None
        location = ServerStore(own_server) if own_server else disk.folder / "known.db"
        inside = {"prefix": disk.enter}
        output("index", location, built / "x86_64.elf", **inside)
        disk.leave_free(2 << 20)
        done = run("index", location, built / "mips.elf", large, built / "ppc.elf", **inside)
        assert (done.returncode, done.stdout.split()[:2]) == (1, ["Added", "1"])
        (line,) = done.stderr.splitlines()
        assert line.startswith(f"ebm: {location}: ") and ("disk" in line or "lost its server" in line)
        disk.make_room()
        # A server that cannot write its log stops.
        if own_server:
            own_server.stop(signal.SIGQUIT)
            own_server.start()
        assert [row["library"] for row in rows("db", "list", location, **inside)] == ["x86_64", "mips"]
        output("index", location, built / "mips.elf", large, built / "ppc.elf", **inside)
        assert [row["functions"] for row in rows("db", "list", location, **inside)] == [10] * 4
        output("db", "check", location, **inside)


def test_readers_go_on_and_writers_queue_during_a_write(built, known):
    search = ("search", known, built / "arm.stripped")
    before = output(*search)
    with known.altering(f"DELETE FROM {known.vector_blocks}; DELETE FROM entries"):
        writers = [start("index", known, built / f"{cpu}.elf") for cpu in ("arm", "mips", "arm")]
        wait_until(lambda: known.count_claimants(writers) == 2, writers[1])
        assert output(*search) == before
        output("db", "check", known)
        assert [writer.poll() for writer in writers] == [None] * 3
    assert [(writer.communicate()[1], writer.returncode) for writer in writers] == [("", 0)] * 3
    assert sorted(known.libraries()) == ["arm", "mips", "toolkit"]


def test_a_killed_writers_files_go_to_another(built, known):
    with known.altering("DELETE FROM entries"):
        doomed = start("index", known, built / "arm.elf")
        wait_until(lambda: known.count_claimants([doomed]) == 1, doomed)
        heir = start("index", known, built / "arm.elf")
        doomed.kill()
        doomed.communicate()
    assert heir.communicate() == ("Added 1 file with 10 functions; 0 already indexed, 0 skipped\n", "")


def test_a_wait_for_another_writer_can_be_interrupted(built, known):
    with known.altering("DELETE FROM entries"):
        waiting = start("index", known, built / "arm.elf")
        wait_until(lambda: known.count_claimants([waiting]) == 1, waiting)
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(1)
        waiting.send_signal(signal.SIGINT)
        assert (waiting.communicate(timeout=10)[1], waiting.returncode) == ("", -signal.SIGINT)
    assert known.libraries() == ["toolkit"]


def test_writers_of_every_kind_and_readers_run_together(built, files, store, tmp_path):
    """The first wave also races to make the index."""
    waves = [
        [("index", store, *files, "--library", library) for library in ("a", "b", "c")],
        [
            ("db", "redo", store),
            ("db", "remove", store, "a"),
            ("db", "relabel", store, "b", "--new-version", "2"),
            ("index", store, shutil.copy(built / "x86.elf", tmp_path / "d")),
            ("db", "check", store),
            *[("match", store, built / "arm64.stripped")] * 3,
        ],
    ]
    for wave in waves:
        for process in [start(*words) for words in wave]:
            assert (process.communicate()[1], process.returncode) == ("", 0)
    assert sorted(store.labels()) == [("b", "2")] * 4 + [("c", None)] * 4 + [("d", None)]
    assert store.count("inputs") == 5
    output("db", "check", store)


def changes_to(location, built, other):
    return [
        ("index", location, built / "arm.elf"),
        ("db", "redo", location),
        ("db", "relabel", location, "toolkit", "--new-version", "2"),
        ("db", "remove", location, "toolkit"),
        ("db", "copy", other, location),
    ]


def reads_of(location, built):
    searches = [(command, location, built / "arm.stripped") for command in ("search", "match")]
    return [*searches, ("db", "list", location), ("db", "check", location)]


def test_one_who_may_only_read_can_do_all_else(built, known, index, tmp_path):
    before, answers = known.contents(), [output(*words) for words in reads_of(known, built)]
    with known.read_only() as (location, prefix):
        assert [output(*words, prefix=prefix) for words in reads_of(location, built)] == answers
        output("db", "copy", location, tmp_path / "own.db", prefix=prefix)
        for words in changes_to(location, built, index):
            assert refusal(*words, prefix=prefix).startswith(f"ebm: {location}: is read-only")
    assert known.contents() == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda store: store.disown(), "is another program's database"),
        (lambda store: store.set_format(3), "needs a newer ebm: its format is version 3"),
    ],
    ids=["foreign", "newer"],
)
def test_a_database_that_is_not_ours_is_left_untouched(built, known, index, change, cause):
    change(known)
    before = known.contents()
    for words in reads_of(known, built) + changes_to(known, built, index):
        assert refusal(*words).startswith(f"ebm: {known}: {cause}")
    assert known.contents() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda store: store.sql("UPDATE block_sets SET functions = -1"),
        lambda store: store.sql("DELETE FROM block_sets"),
        lambda store: store.damage_functions(),
    ],
    ids=["count", "missing", "blocks"],
)
def test_damaged_functions_are_refused_and_a_redo_mends_them(built, known, damage):
    search = ("search", known, built / "arm.stripped")
    before = output(*search)
    damage(known)
    assert refusal(*search) == f"ebm: {known}: its analysed functions are damaged; 'ebm db redo' makes them again"
    assert run("db", "check", known).returncode == 1
    output("db", "redo", known)
    output("db", "check", known)
    assert output(*search) == before


def test_a_damaged_input_stops_a_redo_until_it_is_replaced(built, known):
    output("index", known, built / "arm.elf")
    search = ("search", known, built / "mips.stripped")
    before = output(*search)
    known.damage_file(2)
    assert refusal("db", "redo", known) == f"ebm: {known}: its copy of {built}/arm.elf is damaged"
    assert output(*search) == before
    output("db", "remove", known, "arm")
    output("index", known, built / "arm.elf")
    output("db", "redo", known)
    assert output(*search) == before
