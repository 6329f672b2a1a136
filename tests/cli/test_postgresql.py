"""What only a server has: passwords, roles, restarts, replicas and an HNSW index."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import FIXTURES, ROOT, names_given, output, refusal, rows, run, start, symbols, tool
from servers import RewritingProxy, Server, SmallDisk, wait_until
from stores import ServerStore

PASSWORD = "hunter2"


@pytest.fixture
def store(new_store):
    return new_store("postgresql")


@pytest.fixture(scope="module")
def guarded_role(server):
    server.sql("postgres", f"CREATE ROLE guarded LOGIN SUPERUSER PASSWORD '{PASSWORD}'")


@pytest.mark.usefixtures("guarded_role")
def test_a_password_comes_by_the_usual_means(server, known, tmp_path):
    url, listing = server.url(known.database, "guarded"), output("db", "list", known)
    assert "no password supplied" in refusal("db", "list", url)
    passwords, services = tmp_path / "passwords", tmp_path / "services"
    passwords.touch(0o600)
    passwords.write_text(f"*:*:*:guarded:{PASSWORD}\n")
    services.write_text(f"[team]\nhost={server.folder}\ndbname={known.database}\nuser=guarded\npassword={PASSWORD}\n")
    for location, settings in [
        (url, {"PGPASSWORD": PASSWORD}),
        (url, {"PGPASSFILE": str(passwords)}),
        ("postgres://?service=team", {"PGSERVICEFILE": str(services)}),
        (f"{url}?password={PASSWORD}", {}),
        (server.url(known.database, f"guarded:{PASSWORD}"), {}),
    ]:
        assert output("db", "list", location, env=os.environ | settings) == listing


@pytest.mark.usefixtures("guarded_role")
def test_no_result_or_message_shows_a_password(built, server, known, tmp_path):
    url, file = server.url(known.database, f"guarded:{PASSWORD}"), built / "arm.stripped"
    known.sql("UPDATE stamp SET analyser = 0")
    commands = [
        ("search", url, file),
        ("match", url, file),
        ("match", url, file, "--json"),
        ("identify", url, file),
        ("match", url, file, "--reference-arch", "arm"),
        ("match", file, url),
        ("index", url, url),
        ("index", tmp_path / "new.db", url),
        ("db", "copy", url, url, "absent"),
        ("db", "list", url, url),
        ("db", "list", f"--db={url}"),
        ("db", "list", url + "_absent"),
        ("db", "list", url.replace(PASSWORD, PASSWORD + "-wrong")),
        ("db", "list", url.replace(server.folder.name, server.folder.name + "%2Fabsent")),
        ("db", "list", url.replace("postgresql", "postgresql+psycopg")),
        ("db", "list", f"dbname=a password={PASSWORD}"),
        (url,),
    ]
    for words in commands:
        done = run(*words)
        assert done.stdout + done.stderr and PASSWORD not in done.stdout + done.stderr


@pytest.mark.unsanitized
@pytest.mark.usefixtures("guarded_role")
@pytest.mark.parametrize(
    "words",
    [
        *(f"match --format {name}" for name in ("ghidra", "ida", "binja", "rizin", "csv")),
        "match --explain --html out",
        "match --output-elf out",
        "identify --format cyclonedx",
        "identify --html out",
    ],
)
def test_no_report_shows_a_password(built, server, known, tmp_path, words):
    command, *flags = words.split()
    url = server.url(known.database, f"guarded:{PASSWORD}")
    text = output(command, url, built / "x86_64.stripped", *flags, cwd=tmp_path)
    written = (tmp_path / "out").read_text("latin-1") if "out" in flags else ""
    assert text + written and PASSWORD not in text + written


@pytest.mark.parametrize(
    "rest",
    [
        "//a:{0}/{0}@{1}/b",
        "//a:{0}@{0}@{1}/b",
        "//a:{0}%zz@{1}/b",
        "//a:{0}@[{1}/b",
        "//{1}:{0}/b",
        "//{1}/b&password={0}",
        "//{1}/b?password=a&{0}",
        "//{1}/b?password=a&{0}=b",
        "//{1}?password=a@{0}",
        "/a:{0}@{1}/b",
    ],
)
def test_a_mistyped_url_is_refused_without_quoting_it(built, server, rest):
    url = "postgresql:" + rest.format(PASSWORD, str(server.folder).replace("/", "%2F"))
    line = refusal("index", url, built / "arm.elf")
    assert "is not a valid URL" in line and PASSWORD not in line


def test_roles_do_what_they_were_granted(built, known, make_model):
    reader, adder = known.as_role("reader", "SELECT"), known.as_role("adder", "SELECT, INSERT")
    keeper = known.as_role("keeper", "SELECT, INSERT, UPDATE, DELETE")
    output("index", adder, built / "arm.elf", built / "mips.elf")
    assert refusal("db", "remove", adder, "arm").startswith(f"ebm: {adder}: does not let this role do that")
    output("db", "remove", keeper, "arm")
    model, target = ("--model", make_model(token_limit=8)), built / "x86.stripped"
    answers = []
    for one in keeper, known:
        output("db", "redo", one, *model)
        output("db", "check", reader)
        answers.append(output("search", reader, target, *model))
    assert answers[0] == answers[1]
    assert known.count("pg_indexes WHERE indexdef LIKE '%hnsw%'") == 1


def test_a_role_that_cannot_upgrade_or_update_still_adds(built, store):
    store.sql((FIXTURES / "postgresql-1.sql").read_text())
    keeper = store.as_role("keeper_of_old", "SELECT, INSERT, UPDATE, DELETE")
    adder, file = store.as_role("adder_to_old", "SELECT, INSERT"), built / "arm.elf"

    def add(role, purl):
        done = run("index", role, file, "--purl", purl)
        assert done.returncode == 0, done
        return rows("db", "list", adder)[-1].get("purl"), done.stderr

    purl, notices = add(keeper, "pkg:generic/a")
    assert purl is None and "until the owner" in notices
    assert add(store, "pkg:generic/b") == add(adder, "pkg:generic/b") == ("pkg:generic/b", "")
    purl, notices = add(adder, "pkg:generic/c")
    assert purl == "pkg:generic/b" and "may not update" in notices


def test_an_ordinary_role_makes_an_index_beside_other_tables(built, server, store):
    url, file = server.url(store.database, "maker"), built / "arm.elf"
    store.sql("CREATE ROLE maker LOGIN; CREATE TABLE public.entries AS SELECT 1; CREATE SCHEMA ebm AUTHORIZATION maker")
    assert "have a superuser run 'CREATE EXTENSION vector'" in refusal("index", url, file)
    store.sql('CREATE SCHEMA "Add-ons"; GRANT USAGE ON SCHEMA "Add-ons" TO maker')
    store.sql('CREATE EXTENSION vector SCHEMA "Add-ons"')
    output("index", url, file)
    assert len(rows("match", url, built / "arm.stripped")) == 10
    assert store.count("public.entries") == 1


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGQUIT], ids=["shutdown", "crash"])
def test_a_restart_in_mid_load_loses_nothing(built, server, known, how):
    """A trigger holds the load still in the COPY of the second file's vectors."""
    known.sql(
        """CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(300); END';
        CREATE TRIGGER stall BEFORE INSERT ON vectors FOR EACH ROW WHEN (NEW.input = 3 AND NEW.function = 5)
        EXECUTE FUNCTION stall()"""
    )
    words = ("index", known, *(built / f"{cpu}.elf" for cpu in ("arm", "mips", "ppc")))
    loader = start(*words)
    wait_until(lambda: known.count("pg_stat_activity WHERE wait_event = 'PgSleep'"), loader)
    server.stop(how)
    try:
        (line,) = loader.communicate()[1].splitlines()
        assert loader.returncode == 1 and line.startswith(f"ebm: {known}: lost its server")
        assert refusal(*words).startswith(f"ebm: {known}: cannot be reached")
    finally:
        server.start()
    assert known.libraries() == ["toolkit", "arm"]
    output("db", "check", known)
    known.sql("DROP TRIGGER stall ON vectors")
    assert output(*words) == "Added 2 files with 20 functions; 1 already indexed, 0 skipped\n"
    output("db", "check", known)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"check_interval = 1000", b"check_interval = -100"),  # state 22023, which a server on Windows gives
        (b"tcp_keepalives_idle", b"tcp_keepalives_none"),
    ],
)
def test_a_server_may_refuse_a_setting(built, server, store, old, new):
    with RewritingProxy(server, old, new) as proxy:
        output("index", proxy.url(store.database), built / "arm.elf")
        assert len(rows("match", proxy.url(store.database), built / "arm.stripped")) == 10
        assert proxy.rewritten == 2


@pytest.mark.parametrize("state", ["22023", "23514", "42704", "42883", "53200", "XX000"])
def test_an_error_on_the_server_is_not_damage(built, known, state):
    known.sql(
        f"""CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql
        AS $$BEGIN RAISE 'no' USING ERRCODE = '{state}'; END$$;
        CREATE TRIGGER veto BEFORE INSERT ON entries EXECUTE FUNCTION veto()"""
    )
    assert refusal("index", known, built / "arm.elf") == f"ebm: {known}: failed on its server (no)"


def test_a_writer_does_not_wait_for_another_that_is_adding(built, known):
    with known.altering("ROLLBACK; BEGIN; LOCK stamp IN ROW EXCLUSIVE MODE"):
        output("index", known, built / "arm.elf")


def test_a_redo_does_not_wait_for_a_reader(known):
    with known.altering("ROLLBACK; BEGIN; LOCK stamp, vectors IN ACCESS SHARE MODE"):
        output("db", "redo", known)
    output("db", "redo", known)
    assert known.count("pg_indexes WHERE indexdef LIKE '%hnsw%'") == 1


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM vectors WHERE function = 3",
        "DELETE FROM keys WHERE function = 3",
        "UPDATE vectors SET generation = 9",
        "DROP INDEX graph_1",
    ],
)
def test_check_finds_missing_look_ups_and_a_redo_mends_them(known, damage):
    known.sql(damage)
    done = run("db", "check", known)
    assert done.returncode == 1 and "'ebm db redo'" in done.stdout
    output("db", "redo", known)
    output("db", "check", known)


def system_library(name):
    return Path(tool("gcc", f"-print-file-name={name}").strip()).resolve()


def search(location):
    return rows("search", location, system_library("libzstd.so"), "--top", "1")


@pytest.fixture(scope="module")
def large(server, tmp_path_factory):
    """An index that a search does not read whole, and the answers of its twin in SQLite."""
    file, store = tmp_path_factory.mktemp("large") / "known.db", ServerStore(server)
    output("index", file, *map(system_library, ["libc.a", "libzstd.a"]))
    output("db", "copy", file, store)
    return store, search(file)


def test_a_scan_gives_sqlites_answers(large):
    store, expected = large
    assert search(store.as_role("reader", "SELECT")) == expected


def test_the_graph_gives_sqlites_top_hits(server, large):
    store, expected = large
    mistyped = f"{store}?options=-c%20ebm.scan_ratio%3Dnone"
    assert refusal("search", mistyped, system_library("libzstd.so")).endswith("is not a whole number")
    found = search(store.as_role("reader", "SELECT") + "?options=-c%20ebm.scan_ratio%3D0")
    same = sum(a["matches"][0]["name"] == b["matches"][0]["name"] for a, b in zip(found, expected, strict=True))
    assert same >= 0.99 * len(expected) > 300
    wait_until(
        lambda: store.count("pg_stat_user_indexes WHERE indexrelname ~ 'graph' AND idx_scan > 100"), server.process
    )


@pytest.mark.unsanitized
def test_a_replica_can_be_searched(built, server, large):
    store, expected = large
    with SmallDisk(megabytes=512) as disk, Server(replica_of=server, disk=disk) as replica:
        url = replica.url(store.database)
        assert search(url) == expected
        assert refusal("index", url, built / "arm.elf").endswith("lies on a replica")


@pytest.mark.unsanitized
def test_the_manuals_partitions_can_be_filled_searched_and_redone(built, known, large):
    (script,) = re.findall(r"```sql\n([^`]*PARTITION[^`]*)```", (ROOT / "docs/postgresql.md").read_text())
    known.sql(script)
    output("db", "redo", known)
    output("db", "remove", known, "toolkit")
    output("db", "copy", large[0], known)
    output("index", known, built / "arm.elf")
    output("db", "check", known)
    found = rows("match", f"{known}?options=-c%20ebm.scan_ratio%3D0", built / "arm.stripped")
    assert names_given(found) == symbols(built / "arm.elf")
