"""The two kinds of store, as a test sees them from outside. Both name their record's tables alike."""

import sqlite3
import subprocess
from contextlib import closing, contextmanager

from harness import UNPRIVILEGED, query, rows, sql


class Store:
    def __fspath__(self):
        """So a store can be an argument of a command."""
        return str(self)

    def labels(self):
        return [(row["library"], row["version"]) for row in rows("db", "list", self)]

    def damage_functions(self):
        self.sql(f"UPDATE {self.vector_blocks} SET bytes = substr(bytes, 2)")

    def damage_file(self, number):
        self.sql(f"UPDATE part_chunks SET bytes = substr(bytes, 1, 200) WHERE input = {number}")

    def libraries(self):
        return [library for library, _ in self.labels()]


class FileStore(Store):
    kind, vector_blocks = "sqlite", "vector_blocks"

    def __init__(self, path):
        self.path = path

    def __str__(self):
        return str(self.path)

    def clear(self):
        for path in self.path.parent.iterdir():
            path.unlink()

    def sql(self, script):
        sql(self.path, script)

    def count(self, table):
        return query(self.path, f"SELECT count(*) FROM {table}")[0][0]

    def set_format(self, version):
        self.sql(f"PRAGMA user_version = {version}")

    def disown(self):
        self.sql("PRAGMA application_id = 0")

    def contents(self):
        return self.path.read_bytes()

    def count_claimants(self, processes):
        """How many of them have claimed a file to analyse."""
        listings = [["grep", "-rqs", "OFDLCK", f"/proc/{process.pid}/fdinfo"] for process in processes]
        return sum(subprocess.run(words, check=False).returncode == 0 for words in listings)

    @contextmanager
    def altering(self, script):
        """Runs the script as the only writer, and rolls it back afterwards."""
        with closing(sqlite3.connect(self.path, isolation_level=None)) as database:
            database.executescript(f"BEGIN IMMEDIATE; {script}")
            yield

    @contextmanager
    def read_only(self):
        """The location, and the prefix of a command, for one who may only read."""
        self.path.chmod(0o444)
        yield str(self), UNPRIVILEGED
        self.path.chmod(0o644)


class ServerStore(Store):
    kind, vector_blocks = "postgresql", "blocks"
    SEARCH_PATH = "SET search_path = ebm, public;"

    def __init__(self, server):
        self.server, self.database = server, server.take_database()

    def __str__(self):
        return self.server.url(self.database)

    def clear(self):
        self.server.give_back(self.database)
        self.database = self.server.take_database()

    def sql(self, script):
        return self.server.sql(self.database, self.SEARCH_PATH + script)

    def count(self, table):
        return int(self.sql(f"SELECT count(*) FROM {table}")[0])

    def set_format(self, version):
        self.sql(f"UPDATE index_format SET version = {version}")

    def disown(self):
        self.sql("DROP TABLE index_format")

    def contents(self):
        return self.sql("SELECT md5(schema_to_xml('ebm', false, false, '')::text)")

    def count_claimants(self, processes):
        return int(self.sql("SELECT count(DISTINCT pid) FROM pg_locks WHERE objsubid = 2")[0])

    @contextmanager
    def altering(self, script):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(self.server.psql(self.database), text=True, **pipes) as psql:
            print(f"{self.SEARCH_PATH} BEGIN; LOCK stamp IN EXCLUSIVE MODE; {script}; SELECT 1;", file=psql.stdin)
            psql.stdin.flush()
            assert psql.stdout.readline() == "1\n"
            yield

    def as_role(self, role, rights):
        """The URL for a new role with these rights to every table."""
        role = self.server.new_name(role)
        self.sql(f"CREATE ROLE {role} LOGIN; GRANT USAGE ON SCHEMA ebm TO {role};")
        self.sql(f"GRANT {rights} ON ALL TABLES IN SCHEMA ebm TO {role}")
        return self.server.url(self.database, role)

    @contextmanager
    def read_only(self):
        yield self.as_role("reader", "SELECT"), ()
