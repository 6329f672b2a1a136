"""Tests of tools/starter, on a signed Debian mirror in a folder. They use the native compiler, and no network."""

import hashlib
import json
import os
import shutil
import zlib
from pathlib import Path

import pytest

from corpus.system import run
from harness import EBM, ROOT
from starter.catalog import debian_purl, load_packages, upstream_version
from starter.cli import main

TARGET = run(["gcc", "-dumpmachine"]).strip()
ZLIB = 'zlib = { files = ["libz.a", "libm.a"], debian = ["zlib1g-dev", "zlib1g-dev/trixie"] }\n'
LUA = 'lua = { files = ["liblua*.a"], debian = ["liblua5.4-dev"] }\n'
TINY = f'tiny = {{ files = ["tiny.o"], source = ["tiny"], recipe = "tiny.sh", targets = ["{TARGET}"] }}\n'
RUST = 'rust-std = { files = ["libstd-*.rlib"], conda = ["rust-std-test=1.75.0"] }\n'


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_archive(path, function):
    path.parent.mkdir(parents=True, exist_ok=True)
    source = f"int {function}(int x) {{ return x * {zlib.crc32(function.encode()) >> 1}; }}"
    run(["gcc", "-xc", "-c", "-", "-o", path.with_suffix(".o")], text=source)
    run(["ar", "qcsD", path, path.with_suffix(".o")])


def checksum(path, name):
    return f" {hashlib.sha256(path.read_bytes()).hexdigest()} {path.stat().st_size} {name}\n"


def binary_package(mirror, name, version, archive, function):
    """Returns its stanza. Beside the archive lie a link to it, a linker script and an archive that no list wants."""
    tree = mirror / "trees" / function
    control = f"Package: {name}\nVersion: {version}\nArchitecture: amd64\nMaintainer: test\nDescription: test\n"
    control += f"Source: zlib ({version.removesuffix('+b1')})\n" if name == "zlib1g-dev" else ""
    write(tree / "DEBIAN/control", control)
    write_archive(tree / "usr/lib" / archive, function)
    write_archive(tree / "usr/lib/libprofiled.a", "unwanted")
    inline = "static inline int twice(int x) { return 2 * x; }"
    declaration = f"extern int ({function})(count_t amount) __attribute__((const));"
    write(
        tree / "usr/include/a.h",
        f"#include <absent.h>\ntypedef lost_t bad;\n{inline}\ntypedef int count_t;\n{declaration}",
    )
    write(tree / "usr/lib/libm.a", "/* GNU ld script */\nGROUP ( libz.a )\n")
    (tree / "usr/lib/liblua.a").symlink_to(archive)
    run(["dpkg-deb", "-Znone", "--nocheck", "--build", tree, mirror / f"{function}.deb"])
    digest, size, file = checksum(mirror / f"{function}.deb", f"{function}.deb").split()
    return f"{control}Filename: {file}\nSize: {size}\nSHA256: {digest}\n\n"


def source_package(mirror):
    write(mirror / "trees/tiny/tiny.c", "int tiny(int x) { return x * 9; }\n")
    write(mirror / "trees/tiny/debian/rules", "")
    tarball = mirror / "tiny_2.1+dfsg1.tar.gz"
    run(["tar", "czf", tarball, "-C", mirror / "trees", "tiny"])
    fields = "Format: 3.0 (native)\nVersion: 2.1+dfsg1\nChecksums-Sha256:\n" + checksum(tarball, tarball.name)
    md5 = f"Files:\n {hashlib.md5(tarball.read_bytes()).hexdigest()} {tarball.stat().st_size} {tarball.name}\n"
    description = write(mirror / "tiny_2.1+dfsg1.dsc", f"Source: tiny\n{fields}{md5}")
    return f"Package: tiny\nDirectory: .\n{fields}{checksum(description, description.name)}\n"


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    """It has bookworm and trixie, signed by keys.gpg, and no bullseye."""
    mirror = tmp_path_factory.mktemp("mirror")
    home = tmp_path_factory.mktemp("gpg")
    gpg = ["gpg", "--batch", "--homedir", home]
    bookworm = binary_package(mirror, "zlib1g-dev", "1:1.2.13.dfsg-1", "libz.a", "old_inflate")
    bookworm += binary_package(mirror, "liblua5.4-dev", "5.4.4-3+deb12u1", "liblua5.4.a", "lua_call")
    trixie = binary_package(mirror, "zlib1g-dev", "1:1.3.dfsg+really1.3.1-1+b1", "libz.a", "new_inflate")
    sources = source_package(mirror)
    try:
        for name in ("keys", "other"):
            run([*gpg, "--passphrase", "", "--quick-generate-key", name, "ed25519", "sign", "never"])
            run([*gpg, "--output", mirror / f"{name}.gpg", "--export", name])
        for release, packages in (("bookworm", bookworm), ("trixie", trixie)):
            folder = mirror / "dists" / release
            lists = {"main/binary-amd64/Packages": packages, "main/source/Sources": sources}
            text = f"Codename: {release}\nDate: Sat, 01 Jan 2022 00:00:00 UTC\nComponents: main\nSHA256:\n"
            text += "".join(checksum(write(folder / name, stanzas), name) for name, stanzas in lists.items())
            run([*gpg, "--local-user", "keys", "--output", folder / "InRelease", "--clearsign"], text=text)
    finally:
        run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"])
    return mirror


class Builder:
    def __init__(self, folder, mirror, capsys):
        self.folder, self.mirror, self.capsys = folder, mirror, capsys
        self.output = folder / "build/starter.db"
        write(folder / "tiny.sh", '"${CROSS}gcc" $CFLAGS -c tiny.c')
        # As root, apt would read the mirror as a user who cannot enter pytest's folders.
        write(folder / "apt.conf", 'APT::Sandbox::User "root";\n')

    def script(self, name, text):
        path = write(self.folder / "bin" / name, f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def build(self, libraries, keys="keys.gpg"):
        """Returns the exit status and all that was printed."""
        options = {
            "--list": write(self.folder / "list.toml", "[all]\n" + libraries),
            "--cache": self.folder / "cache",
            "--mirror": f"copy:{self.mirror}",
            "--keyring": self.mirror / keys,
            "--ebm": EBM,
            "--output": self.output,
        }
        status = main([f"{option}={value}" for option, value in options.items()])
        return status, "".join(self.capsys.readouterr())

    def held(self):
        rows = map(json.loads, run([EBM, "db", "list", self.output, "--json"]).splitlines())
        return [(row["library"], row["version"], Path(row["file"]).name, row["functions"]) for row in rows]


@pytest.fixture
def builder(tmp_path, mirror, capsys, monkeypatch):
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    return Builder(tmp_path, mirror, capsys)


def test_each_kind_of_package_gets_its_upstream_labels(builder, monkeypatch):
    monkeypatch.setenv("CFLAGS", "--must-not-reach-the-recipe")
    write_archive(builder.folder / "conda/lib/libstd-0123.rlib", "lang_start")
    install = f'[ "$3" = rust-std-test==1.75.0 ] && cp -r "{builder.folder}/conda" "$2"'
    builder.script("micromamba", f'while [ "$1" != --prefix ]; do shift; done\n{install}')
    status, printed = builder.build(ZLIB + LUA + TINY + RUST)
    assert (status, "Skipped" in printed) == (0, False), printed
    assert builder.held() == [
        ("zlib", "1.2.13", "libz.a", 1),
        ("zlib", "1.3.1", "libz.a", 1),
        ("lua", "5.4.4", "liblua5.4.a", 1),
        ("tiny", "2.1", "tiny.o", 1),
        ("rust-std", "1.75.0", "libstd-0123.rlib", 1),
    ]
    archive = builder.mirror / "trees/lua_call/usr/lib/liblua5.4.a"
    assert '"int lua_call(count_t amount)"' in run(
        [EBM, "match", builder.output, archive, "--json", "--min-confidence=0"]
    )
    assert "5 functions of 4 libraries" in printed
    assert str(builder.folder) not in run([EBM, "db", "list", builder.output])


def test_debians_builds_get_their_purls(builder):
    def names():
        rows = map(json.loads, run([EBM, "db", "list", builder.output, "--json"]).splitlines())
        return [(row.get("cpe"), row.get("purl")) for row in rows]

    libraries = ZLIB + TINY.replace("files", 'cpe = "acme:tiny", purl = "pkg:github/acme/tiny", files')
    purl = "pkg:deb/debian/zlib@1:{}?arch=source&distro=debian-{}".format
    expected = [
        ("cpe:2.3:a:zlib:zlib:1.2.13:*:*:*:*:*:*:*", purl("1.2.13.dfsg-1", 12)),
        ("cpe:2.3:a:zlib:zlib:1.3.1:*:*:*:*:*:*:*", purl("1.3.dfsg%2Breally1.3.1-1", 13)),
        ("cpe:2.3:a:acme:tiny:2.1:*:*:*:*:*:*:*", "pkg:github/acme/tiny"),
    ]
    builder.build(libraries)
    assert names() == expected


def test_a_purl_is_the_sources_and_a_cross_build_has_none():
    record = "Package: libkit1\nSource: kit (2:1.0-3)\nVersion: 2:1.0-3+b1\n"
    assert debian_purl(record, "trixie") == "pkg:deb/debian/kit@2:1.0-3?arch=source&distro=debian-13"
    assert debian_purl(record + "Built-Using: glibc (= 2.36-8)\n", "trixie") == ""


def test_what_cannot_be_had_is_skipped_and_counted(builder, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name in ("micromamba", "conda") else which(name))
    absent = 'absent = { files = ["libnone.a"], debian = ["no-such-dev", "zlib1g-dev/bullseye", "zlib1g-dev"] }\n'
    status, printed = builder.build(absent + TINY.replace(TARGET, "vax-none") + RUST + LUA)
    assert status == 0
    assert builder.held() == [("lua", "5.4.4", "liblua5.4.a", 1)]
    assert "Skipped no-such-dev: apt-get failed: E: Unable to locate package" in printed
    assert "Skipped zlib1g-dev/bullseye: apt-get failed" in printed
    assert "Skipped zlib1g-dev: it holds none of libnone.a" in printed
    assert "Skipped tiny for vax-none: vax-none-gcc is not installed" in printed
    assert "Skipped rust-std-test=1.75.0: neither micromamba nor conda" in printed
    assert "Skipped 5 of 6 packages" in printed


def test_a_mirror_with_the_wrong_signature_gives_nothing(builder):
    status, printed = builder.build(LUA, keys="other.gpg")
    assert (status, builder.output.exists()) == (1, False)
    assert "NO_PUBKEY" in printed


def test_a_run_resumes_where_one_stopped(builder):
    write(builder.folder / "tiny.sh", f'cd "{builder.folder}"; [ -e mended ]; cd -; gcc -c tiny.c')
    assert "Skipped 1 of 2" in builder.build(LUA + TINY)[1]
    (builder.folder / "mended").touch()
    left = write(builder.folder / "cache/unfinished/half.deb", "what a killed run leaves")
    status, printed = builder.build(LUA + TINY)
    assert (status, "Skipped" in printed, left.exists()) == (0, False, False)
    whole = builder.held()
    assert [library for library, *_ in whole] == ["lua", "tiny"]

    # Now all is in the cache, even without the index.
    builder.script("apt-get", "exit 100")
    (builder.folder / "cache/full.db").unlink()
    assert "Skipped" not in builder.build(LUA + TINY)[1]
    assert builder.held() == whole


def test_the_starter_follows_the_list(builder):
    builder.build(ZLIB + LUA)
    builder.build(ZLIB.replace('"zlib1g-dev", ', "") + LUA.replace("lua = ", "renamed = "))
    assert builder.held() == [("zlib", "1.3.1", "libz.a", 1), ("renamed", "5.4.4", "liblua5.4.a", 1)]


@pytest.mark.parametrize(
    ("libraries", "cause"),
    [
        ("lua = {", "list.toml: "),
        ("lua = 1", "all.lua is neither a table"),
        (LUA.replace("debian", "debain"), "unknown field debain"),
        (LUA.replace('["liblua*.a"]', '"liblua.a"'), "needs a list of strings as files"),
        (LUA.replace("-dev", "-dev=5.4.4"), "misspells the debian package"),
        (TINY.replace('recipe = "tiny.sh", ', ""), "source, recipe and targets together"),
    ],
)
def test_a_faulty_list_gets_one_line(builder, libraries, cause):
    status, printed = builder.build(libraries)
    assert (status, printed.count("\n")) == (1, 1)
    assert cause in printed


@pytest.mark.parametrize(
    ("debian", "upstream"),
    [
        ("2.36-9+deb12u14", "2.36"),
        ("2.36-8cross1", "2.36"),
        ("1:1.2.13.dfsg-1", "1.2.13"),
        ("1:1.3.dfsg+really1.3.1-1+b1", "1.3.1"),
        ("1.1.1w-0+deb11u1", "1.1.1w"),
        ("3.0.20-1~deb12u2", "3.0.20"),
        ("1.63.0+dfsg1-2", "1.63.0"),
        ("0.34~cvs20160606-14", "0.34"),
        ("2.1.0~beta3+git20220320+dfsg-4.1+deb12u1", "2.1.0-beta3"),
        ("2.1.12-stable-8", "2.1.12-stable"),
        ("0~20171227-0.3+deb12u1", "20171227"),
        ("1.4", "1.4"),
    ],
)
def test_upstream_versions(debian, upstream):
    assert upstream_version(debian) == upstream


def test_the_committed_list_needs_only_compilers_that_get_installed():
    packages = load_packages(ROOT / "tools/starter/list.toml")
    assert len({package.key for package in packages}) == len(packages)
    for_users = (ROOT / "tools/install-packages").read_text().partition("= test ]")[0].replace('"', " ").split()
    assert {f"gcc-{package.target}" for package in packages if package.target} <= set(for_users)
    assert len({package.version for package in packages if package.library == "rust-std" and package.version}) >= 8
