"""A real PostgreSQL server on loopback. Import `postgres` and `postgres_url` to use them."""

import glob
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil
import pytest

from tests.databases import migrate

PASSWORD = "hunter2-of-the-tests"
EMPTY_THE_TABLES = """DO $$ DECLARE name text; BEGIN
    SET LOCAL session_replication_role = replica;  -- Foreign keys and triggers are ignored.
    FOR name IN SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace
        AND relkind = 'r' AND relname != 'routing_client_version'
    LOOP EXECUTE format('DELETE FROM %I', name); END LOOP;
    PERFORM setval(seqrelid, 1, false) FROM pg_sequence;
END $$"""


class Postgres:
    """A server with its files in a temporary folder. Also usable outside pytest, with `with`."""

    def __init__(self, *, fsync=False):
        self._binaries = find_binaries()
        self._folder = Path(tempfile.mkdtemp(prefix="routing-client-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        self._fsync = "on" if fsync else "off"
        self._numbers = itertools.count()
        self._spare = []
        self.port = _free_port()

    def __enter__(self):
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            for path in (self._folder, self._folder / "password"):
                shutil.chown(path, self._user)
        self._run(
            "initdb", "-U", "tester", "--pwfile=password", "--auth=password", "-E", "UTF8",
            "--no-locale", "--no-sync",
        )  # fmt: skip
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self._fsync} -c timezone=Asia/Tokyo"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def freeze(self):
        """Stop the server's processes, which keep their connections open."""
        self._signal(signal.SIGSTOP)

    def thaw(self):
        self._signal(signal.SIGCONT)

    def _signal(self, number):
        main = psutil.Process(int((self._folder / "data/postmaster.pid").read_text().split()[0]))
        main.send_signal(number)
        for child in main.children():
            with suppress(psutil.NoSuchProcess):
                child.send_signal(number)

    @contextmanager
    def pooled(self, url, connections=3):
        """The same database's URL through pgbouncer, in transaction mode."""
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        if program is None:
            _missing("pgbouncer is not installed: it is neither on the PATH nor in /usr/sbin.")
        port = _free_port()
        (self._folder / "users").write_text(f'"tester" "{PASSWORD}"\n')
        (self._folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = plain\nauth_file = users\npool_mode = transaction\n"
            f"default_pool_size = {connections}\n"
        )
        command = [program, "-q", "pooler.ini"]
        with subprocess.Popen(command, cwd=self._folder, user=self._user) as pooler:
            try:
                while not _listens(port):
                    assert pooler.poll() is None, "pgbouncer did not start."
                    time.sleep(0.01)
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                pooler.kill()

    def url(self, database="postgres"):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement, database="postgres"):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True) as connection:
            connection.execute(statement)

    @contextmanager
    def database(self, options=""):
        """The URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
        try:
            yield self.url(name)
        finally:
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    @contextmanager
    def migrated_database(self):
        """The URL of a database with our tables, all empty. Only its rows may be changed."""
        name = f"test_{next(self._numbers)}"
        if self._spare:
            # With a new name, it is out of reach of whatever an earlier test left running.
            old = self._spare.pop()
            self.execute(
                f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{old}';"
                f"ALTER DATABASE {old} RENAME TO {name}"
            )
            self.execute(EMPTY_THE_TABLES, name)
        else:
            self.execute(f"CREATE DATABASE {name} TEMPLATE template0")
            migrate(self.url(name))
        yield self.url(name)
        self._spare.append(name)

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self._binaries / program, "-D", "data", *arguments],
            cwd=self._folder,
            user=self._user,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _missing(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@cache
def find_binaries():
    """The folder of `initdb`, or None. Debian keeps it off the PATH."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default="")
    return Path(found).parent if found else None


@pytest.fixture(scope="session")
def postgres():
    if find_binaries() is None:
        _missing("PostgreSQL is not installed: initdb is neither on the PATH nor in /usr/lib.")
    with Postgres() as server:
        yield server


@pytest.fixture
def migrated():
    """A test that uses this gets databases whose tables exist already, which is much quicker."""


@pytest.fixture
def postgres_url(postgres, request):
    is_migrated = "migrated" in request.fixturenames
    with postgres.migrated_database() if is_migrated else postgres.database() as url:
        yield url
