"""Packages and other archives, as `index` takes them."""

import gzip
import lzma
import os
import zipfile

import pytest

from harness import names_given, output, refusal, rows, run, symbols, tool
from packages import apk, conda, conda_index, deb, ipk, rpm, tar, wheel, zipped, zstd

CONTROL = "Package: libkit1-dev\nSource: kit\nVersion: 1:1.2.13.dfsg-1\nDescription: x\n Version: 9\n"
OPENWRT = "Package: libkit1\nVersion: 1.2.13-r1\nSource: package/libs/kit\n"
KINDS = {
    "a.deb": lambda files: deb(files, CONTROL),
    "ar.ipk": lambda files: deb(files, "Package: libkit1\nVersion: 1.2.13-r0\nOE: kit\nSource: kit_1.2.13.bb\n"),
    "tar.ipk": lambda files: ipk(files, OPENWRT),
    "a.apk": lambda files: apk(files, "# a comment\npkgname = kit-static\npkgver = 1.2.13-r2\norigin = kit\n"),
    "a.rpm": lambda files: rpm(files, "libkit-devel", "7", "kit-1.2.13-40.el9.src.rpm"),
    "a.conda": lambda files: conda(files, "kit-static", "1.2.13"),
    "a.tar.bz2": lambda files: tar(files | conda_index("kit", "1.2.13"), "bz2"),
    "a.whl": lambda files: wheel(files, "kit", "1.2.13+cpu"),
    "kit-1.2.13.tar": tar,
    "kit_1.2.13.orig.tar.gz": lambda files: tar(files, "gz"),
    "kit-v1.2.13-linux-x86_64.tar.zst": lambda files: zstd(tar(files)),
    "kit-1.2.13.zip": zipped,
}
PURLS = {
    "a.conda": "pkg:conda/kit-static@1.2.13",
    "a.tar.bz2": "pkg:conda/kit@1.2.13",
    "a.whl": "pkg:pypi/kit@1.2.13%2Bcpu",
}


@pytest.fixture
def binary(built):
    return (built / "x86_64.elf").read_bytes()


@pytest.fixture(autouse=True)
def work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, contents):
    with open(name, "wb") as file:
        file.write(contents)
    return name


def entries():
    return [(row["library"], row["version"], row["file"]) for row in rows("db", "list", "known.db")]


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_gives_its_binaries_once_under_the_upstream_name(built, binary, name):
    others = {"doc/a.gz": gzip.compress(b"text"), "lib/libm.a": b"GROUP ( a )", "lib/empty.a": b"!<arch>\n", "nil": b""}
    write(name, KINDS[name](others | {"lib/é.so": binary, "lib/copy.so": binary}))
    assert output("index", "known.db", name, env={"PATH": "", "LC_ALL": "C"}).endswith("0 already indexed, 0 skipped\n")
    assert entries() == [("kit", "1.2.13", f"{name}/lib/é.so")]
    assert rows("db", "list", "known.db")[0].get("purl") == PURLS.get(name)
    assert sorted(os.listdir()) == sorted([name, "known.db"])
    assert names_given(rows("match", "known.db", built / "x86_64.stripped")) == symbols(built / "x86_64.elf")
    assert "Added 0 files with 0 functions; 1 already" in output("index", "known.db", name)


def test_a_package_has_a_purl_if_it_tells_its_distribution(binary):
    control = "Package: libkit1\nSource: kit (1:2.0-1)\nVersion: 1:2.0-1+b1\nMaintainer: <a@{}>\n".format
    alpine = "pkgname = libkit\npkgver = 2.0-r1\norigin = kit\npackager = Buildozer <a@lists.alpinelinux.org>\n"
    packages = [
        (deb, control("debian.org"), "pkg:deb/debian/kit@1:2.0-1?arch=source"),
        (deb, control("lists.ubuntu.com"), "pkg:deb/ubuntu/kit@1:2.0-1?arch=source"),
        (deb, control("example.com"), None),
        (deb, control("debian.org") + "Built-Using: glibc (= 2.36-8)\n", None),
        (apk, alpine, "pkg:apk/alpine/kit@2.0-r1"),
    ]
    for number, (kind, metadata, _) in enumerate(packages):
        output("index", "known.db", write("package", kind({"a.so": binary}, metadata)), "--library", str(number))
    assert [row.get("purl") for row in rows("db", "list", "known.db")] == [purl for *_, purl in packages]


def test_a_package_that_dpkg_built(tmp_path, binary):
    (tmp_path / "root/DEBIAN").mkdir(parents=True)
    write("root/DEBIAN/control", f"Architecture: all\nMaintainer: x\n{CONTROL}".encode())
    os.link(write("root/a.so", binary), "root/hard.so")
    os.symlink("/bin/sh", "root/soft.so")
    tool("dpkg-deb", "-Zzstd", "--build", "root", "a.deb")
    output("index", "known.db", "a.deb")
    assert entries() == [("kit", "1.2.13", "a.deb/a.so")]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("Version: 1:1.3.dfsg+really1.3.1-1+b1", ("libkit1", "1.3.1")),
        ("Source: lvm2 (2.03.16-2)\nVersion: 2:1.02.185-2", ("lvm2", "2.03.16")),
        ("Source: openssl\nVersion: 1.1.1w-0+deb11u1", ("openssl", "1.1.1w")),
        ("Source: lua5.4\nVersion: 5.4.4-3", ("lua", "5.4.4")),
        ("Source: libxml2\nVersion: 2.9.14+dfsg-1.3~deb12u1", ("libxml2", "2.9.14")),
        ("Source: gcc-12-cross-mipsen (3+c3)\nVersion: 12.2.0-14cross5", ("gcc", "12.2.0")),
        ("Source: cross-toolchain-base (66)\nVersion: 2.36-8cross1", ("glibc", "2.36")),
        ("Source: http://example.org/a.tar.gz\nVersion: 2.0~rc1", ("libkit1", "2.0-rc1")),
        ("Source: \x1b[2J\nVersion: 1 2", ("libkit1", None)),
    ],
)
def test_the_packagers_additions_are_taken_off(binary, fields, expected):
    output("index", "known.db", write("a.deb", deb({"a": binary}, f"Package: libkit1\n{fields}\n")))
    assert entries() == [(*expected, "a.deb/a")]


def test_options_win(binary):
    write("a.deb", deb({"a": binary}, CONTROL))
    output("index", "known.db", "a.deb", "--library", "mine")
    output("index", "known.db", "a.deb", "--version", "2")
    assert entries() == [("mine", "1.2.13", "a.deb/a"), ("kit", "2", "a.deb/a")]
    write("two.deb", deb({"a": binary, "b": binary + b"b"}, CONTROL))
    assert "pick one with --member: a, b" in refusal("index", "known.db", "two.deb", "--functions", "-", input="")


def test_packages_in_a_folder_and_in_each_other(built, binary):
    os.mkdir("folder")
    arm, mips = ((built / f"{cpu}.elf").read_bytes() for cpu in ("arm", "mips"))
    inner = {"a.deb": deb({"a": binary}, CONTROL), "b.ko.xz": lzma.compress(arm), "link": "/bin/sh"}
    write("folder/all-x86_64.tgz", tar(inner, "gz"))
    write("folder/mips.zip", zipped({"libmips.so.1.gz": gzip.compress(mips)}))
    write("folder/notes.zip", zipped({"a": b"text"}))
    write("folder/plain.so", binary)
    done = run("index", "known.db", "folder")
    assert (done.returncode, done.stderr) == (0, "ebm: skipped folder/notes.zip: holds no binary that ebm can read\n")
    assert entries() == [
        ("kit", "1.2.13", "folder/all-x86_64.tgz/a.deb/a"),
        ("all-x86_64", None, "folder/all-x86_64.tgz/b.ko.xz/b.ko"),
        ("mips", None, "folder/mips.zip/libmips.so.1.gz/libmips.so.1"),
        ("plain", None, "folder/plain.so"),
    ]


def test_a_bad_member_never_sinks_the_rest(built, binary):
    thin = b"!<thin>\n" + f"{'a.o/':16}{0:<32}{1:<10}`\n".encode()
    write("a.o", (built / "x86_64.o").read_bytes())
    files = {"flipped": binary + b"marker", "cut": binary[:200], "thin.a": thin, "bad.xz": lzma.compress(binary)[:99]}
    write("a.zip", zipped(files | {"good": binary}, zipfile.ZIP_STORED).replace(b"marker", b"Marker"))
    done = run("index", "known.db", "a.zip")
    assert done.returncode == 0 and done.stdout.endswith("4 skipped\n")
    assert sorted(line.split(": ")[1] for line in done.stderr.splitlines()) == [
        f"skipped a.zip/{name}" for name in sorted(files)
    ]
    assert entries() == [("a", None, "a.zip/good")]


def test_a_package_that_is_cut_short_says_so(binary):
    whole = tar({"first": binary, "second": binary + os.urandom(300000)}, "gz")
    assert "a.tgz: is cut short or damaged" in refusal("index", "known.db", write("a.tgz", whole[:100]))
    done = run("index", "known.db", write("a.tgz", whole[:-1000]))
    assert done.returncode == 0 and "skipped the rest of a.tgz: is cut short or damaged" in done.stderr
    assert entries() == [("a", None, "a.tgz/first")]


def test_depth_is_limited(binary):
    contents = binary
    for _ in range(8):
        contents = zipped({"a": contents})
    output("index", "known.db", write("a.zip", contents))
    assert "the limit of 8 archives" in refusal("index", "known.db", write("a.zip", zipped({"a": contents})))


def test_a_stripped_shared_library_yields_to_a_static_one(built):
    with open("a.c", "w") as source:
        source.write("int first(int a) { return a * 3; } int second(int a) { return a / 7; }")
    tool("clang", "-O2", "-fPIC", "-c", "a.c")
    tool("llvm-ar", "rc", "liba.a", "a.o")
    tool("ld.lld", "-shared", "a.o", "-o", "libfull.so")
    tool("ld.lld", "-shared", "-s", "a.o", "-o", "liba.so.1")
    tool("llvm-ar", "rc", "other.a", built / "x86_64.o")
    tool("tar", "-cf", "both.tar", "liba.so.1", "libfull.so", "liba.a")
    tool("tar", "-cf", "unrelated.tar", "liba.so.1", "other.a")
    done = run("index", "known.db", "both.tar", "unrelated.tar")
    assert "skipped both.tar/liba.so.1: a static library in the package has its functions" in done.stderr
    expected = ["both.tar/liba.a", "both.tar/libfull.so", "unrelated.tar/other.a", "unrelated.tar/liba.so.1"]
    assert [file for _, _, file in entries()] == expected


@pytest.mark.parametrize(
    "text", ["/* GNU ld script\n*/\nOUTPUT_FORMAT(elf64-x86-64)\n", "INPUT(libncurses.so.6 -ltinfo)"]
)
def test_a_linker_script_is_called_what_it_is(built, text):
    write("libm.a", text.encode())
    target = built / "x86_64.stripped"
    for words in ["functions", "libm.a"], ["match", "libm.a", target], ["index", "known.db", "libm.a"]:
        assert "libm.a: is a linker script" in refusal(*words)
