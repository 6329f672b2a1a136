"""`ebm scan`."""

import gzip
import json
import os
import shutil

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from firmware import squashfs
from harness import (
    FIXTURES,
    UNPRIVILEGED,
    compile_object,
    mach_o,
    output,
    refusal,
    renamed,
    rows,
    run,
    symbols,
    tool,
    universal,
)
from libraries import Workshop, source
from packages import deb

SIDES = {"vulnerable": [], "fixed": ["-DFIX_BOUNDS"]}


def build(path, cpu, *options):
    compile_object(FIXTURES / "parser.c", path.with_suffix(".o"), cpu, "-fvisibility=hidden", *options)
    tool("ld.lld", "-shared", path.with_suffix(".o"), "-o", path.with_suffix(".elf"))
    tool("llvm-strip", path.with_suffix(".elf"), "-o", path)
    return path


def lines_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    """The two builds that the fix is learned from, stripped. Beside each is one with symbols."""
    folder = tmp_path_factory.mktemp("fix")
    return {side: build(folder / side, "x86_64", *options) for side, options in SIDES.items()}


@pytest.fixture
def scan(known):
    return ["scan", *(f"--{side}={path.with_suffix('.elf')}" for side, path in known.items())]


@pytest.mark.parametrize(
    ("cpu", "level"), [("x86_64", "-O2"), ("x86_64", "-O0"), ("arm64", "-O1"), ("arm", "-Os"), ("mips", "-O2")]
)
def test_verdicts_hold_across_builds(scan, tmp_path, cpu, level):
    targets = [build(tmp_path / side, cpu, level, *options) for side, options in SIDES.items()]
    assert [(row["file"], row["address"], row["name"], row["verdict"]) for row in rows(*scan, *targets)] == [
        (str(path), hex(symbols(path.with_suffix(".elf"))["read_name"]), "read_name", path.name) for path in targets
    ]


def test_an_inlined_function_is_judged_in_its_caller(scan, tmp_path):
    for side, options in SIDES.items():
        target = build(tmp_path / side, "arm64", "-DREAD_NAME=inline", *options)
        names = symbols(target.with_suffix(".elf"))
        (row,) = rows(*scan, target)
        assert "read_name" not in names
        assert (row["address"], row["verdict"]) == (hex(names["read_record"]), side)


def test_stripped_builds_teach_the_fix_too(known):
    (row,) = rows("scan", "--vulnerable", known["vulnerable"], "--fixed", known["fixed"], known["vulnerable"])
    assert (row["name"], row["verdict"]) == (None, "vulnerable")


def test_another_program_gets_no_verdict(scan, built):
    (row,) = rows(*scan, built / "arm.stripped", "--fail-on", "undetermined")
    assert (row["address"], row["verdict"], row["presence"]) == (None, "undetermined", "absent")
    assert row["file_verdict"] == "absent"


def test_fail_on_sets_the_status(scan, known):
    assert output(*scan, known["fixed"], "--fail-on", "vulnerable").endswith(
        "0 vulnerable, 1 fixed, 0 undetermined, 0 not found\n"
    )
    done = run(*scan, *known.values(), "--fail-on", "vulnerable")
    assert (done.returncode, done.stderr) == (1, "ebm: 1 verdict is vulnerable\n")


def test_a_bad_file_does_not_stop_the_rest(scan, known, tmp_path):
    shutil.copy(known["vulnerable"], tmp_path / "program")
    (tmp_path / "notes").write_text("no program\n")
    for operands, status, verdicts in [
        ([tmp_path], 0, ["vulnerable"]),
        ([tmp_path / "notes", tmp_path / "program"], 1, ["undetermined", "vulnerable"]),
    ]:
        done = run(*scan, *operands, "--json")
        assert (done.returncode, [row["verdict"] for row in lines_of(done)]) == (status, verdicts)
        assert done.stderr.count("notes") == 1


def test_sarif_has_only_what_needs_attention_and_keeps_names_as_text(known, tmp_path):
    builds = [renamed(known[side].with_suffix(".elf"), tmp_path / side, b"read_name", b"[a](b){0}") for side in SIDES]
    shutil.copy(known["vulnerable"], tmp_path / "a b#")
    words = ["scan", "--vulnerable", builds[0], "--fixed", builds[1], "--format", "sarif", "a b#", known["fixed"]]
    log = json.loads(output(*words, cwd=tmp_path))
    (bad,), (rule,) = log["runs"][0]["results"], log["runs"][0]["tool"]["driver"]["rules"]
    assert (log["version"], bad["level"], bad["ruleId"]) == ("2.1.0", "error", rule["id"])
    assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
    assert bad["partialFingerprints"]["primaryLocationLineHash"]
    place = bad["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "a%20b%23"
    assert set(place["region"]) == {"startLine", "startColumn", "endLine", "endColumn"}
    (function,) = bad["relatedLocations"]
    assert function["message"]["text"].startswith(r"\[a\](b){{0}} is vulnerable")
    address = function["physicalLocation"]["address"]["absoluteAddress"]
    assert address == symbols(known["vulnerable"].with_suffix(".elf"))["read_name"]


def test_refusals(known):
    same = known["fixed"]
    assert "no function that changed" in refusal("scan", "--vulnerable", same, "--fixed", same, same)
    assert "--vulnerable" in refusal("scan", "--fixed", same, same, status=2)
    assert "holds no fix" in refusal("scan", same)
    builds = ["--vulnerable", known["vulnerable"].with_suffix(".elf"), "--fixed", same.with_suffix(".elf")]
    assert "no function count that changed" in refusal("scan", *builds, "--function", "read_name,count", same)
    assert "--fix" in refusal("learn", *builds, status=2)
    assert "no name for a fix" in run("learn", *builds, "--fix", "../escape").stderr


def test_unlike_builds_are_refused_with_the_cause(tmp_path):
    words, _ = objects(tmp_path, source("alpha", 40), old=["-O0"], new=["-O2"], target=[])
    assert "built with other options" in refusal(*words, tmp_path / "target")


def test_the_fixed_builds_compiler_is_not_taken_for_the_fix(tmp_path):
    text = """
        int check(int *p) {
            if (FIX && p[1] > 4000) return puts("the record is too long"), -22;
            return p[0] + puts("checking a record");
        }"""
    variants = {"old": ["-O0", "-DFIX=0"], "new": ["-O2", "-DFIX=1"], "rebuilt": ["-O2", "-DFIX=0"]}
    words, rebuilt = objects(tmp_path, source("alpha", 20) + text, **variants)
    verdicts = {row["file"]: row["file_verdict"] for row in rows(*words, tmp_path / "new", rebuilt)}
    assert verdicts[str(tmp_path / "new")] == "fixed" and verdicts[str(rebuilt)] in ("vulnerable", "undetermined")
    assert rows("diff", tmp_path / "old", tmp_path / "new")[0]["name"] == "check"


def test_a_change_in_how_memcpy_is_compiled_is_not_taken_for_the_fix(tmp_path):
    (tmp_path / "copy.c").write_text("""
        void *memcpy(void *, const void *, __SIZE_TYPE__);
        int puts(const char *);
        int copy(char **to, char **from, int count) {
            for (int i = 0; i < count; i++) {
                memcpy(to[i], from[0], 24), memcpy(to[i + 7], from[1], 32), memcpy(to[i + 9], from[2], 16);
                if (puts("copied three fields of a record") < 0) return puts("could not say so");
            }
            return count;
        }""")
    for name, cpu, options in [
        ("old", "x86_64", ["-Dmemcpy=__builtin_memcpy"]),
        ("new", "x86_64", ["-fno-builtin"]),
        ("other", "arm64", ["-fno-builtin"]),
    ]:
        compile_object(tmp_path / "copy.c", tmp_path / f"{name}.o", cpu, *options)
    (row,) = rows("scan", "--vulnerable", tmp_path / "old.o", "--fixed", tmp_path / "new.o", tmp_path / "other.o")
    assert row["file_verdict"] == "undetermined"


def undetermined_row(*words):
    """The one undetermined finding of a scan, which every output must show and the strict gate must fail on."""
    done = run(*words, "--fail-on", "undetermined", prefix=UNPRIVILEGED)
    assert done.returncode == 1 and " 1 undetermined, 0 not found" in done.stdout.splitlines()[-1], done
    (row,) = [row for row in lines_of(run(*words, "--json", prefix=UNPRIVILEGED)) if row["verdict"] == "undetermined"]
    (line,) = [line for line in done.stdout.splitlines() if line.startswith("undetermined")]
    assert row["file"] in line and row["file_reason"] in line and row["reason"] in done.stdout
    assert row["file_verdict"] == "undetermined" and row["reference_address"]
    done = run(*words, "--format", "sarif", "--fail-on", "vulnerable", prefix=UNPRIVILEGED)
    (log,) = json.loads(done.stdout)["runs"]
    (result,) = [result for result in log["results"] if result["level"] == "warning"]
    assert (done.returncode, result["properties"]["presence"]) == (0, row["presence"])
    assert log["invocations"][0]["executionSuccessful"] == (row["presence"] != "unread")
    return row


def write_large(path, contents):
    path.write_bytes(contents)
    os.truncate(path, 3 << 30)


def write_archive(path, good, bad):
    members = [path.parent.with_name(name) for name in ("good.o", "bad.o")]
    for member, contents in zip(members, [good, bad], strict=True):
        member.write_bytes(contents)
    tool("llvm-ar", "rcS", path, *members)


UNREADABLE = {
    "cut short": lambda path, elf, _: path.write_bytes(elf[:900]),
    "unsupported CPU": lambda path, elf, _: path.write_bytes(elf[:18] + b"\x2b\0" + elf[20:]),
    "larger than": lambda path, elf, _: write_large(path, elf),
    "gzip": lambda path, elf, _: path.write_bytes(gzip.compress(elf)[:-99]),
    "bad.o: is cut short": lambda path, _, member: write_archive(path, member, member[:300]),
    "bad.o: is not an object": lambda path, _, member: write_archive(path, member, bytes(8) + member[8:]),
    "damaged before its end": lambda path, _, member: (
        write_archive(path, member, member),
        os.truncate(path, path.stat().st_size - 99),
    ),
    "Permission denied": lambda path, *_: path.touch(0),
    "denied": lambda path, *_: path.mkdir(0),
}


@pytest.mark.parametrize("reason", UNREADABLE)
def test_a_binary_that_cannot_be_read_is_undetermined(scan, known, tmp_path, reason):
    (folder := tmp_path / "root").mkdir()
    shutil.copy(known["fixed"], folder / "program")
    UNREADABLE[reason](folder / "bad", known["fixed"].read_bytes(), known["fixed"].with_suffix(".o").read_bytes())
    row = undetermined_row(*scan, folder)
    assert (row["file"], row["presence"], row["address"]) == (str(folder / "bad"), "unread", None)
    assert reason in row["reason"]


def test_what_is_no_binary_is_only_skipped(scan, known, tmp_path):
    shutil.copy(known["fixed"], tmp_path / "program")
    (tmp_path / "notes").write_text("no program\n")
    (tmp_path / "notes.gz").write_bytes(gzip.compress(b"no program\n" * 999))
    (tmp_path / "empty").touch()
    (tmp_path / "empty.a").write_text("!<arch>\n")
    (tmp_path / "link").symlink_to("nowhere")
    write_large(tmp_path / "picture", b"\x89PNG\r\n\x1a\n")
    tool("llvm-objcopy", "--only-keep-debug", known["fixed"].with_suffix(".elf"), tmp_path / "program.debug")
    done = run(*scan, tmp_path, "--fail-on", "undetermined")
    assert (done.returncode, done.stderr.count("skipped")) == (0, 7)
    assert done.stdout.endswith("0 vulnerable, 1 fixed, 0 undetermined, 0 not found\n")


def test_a_url_given_for_a_file_does_not_show_its_password(scan):
    for url in ["postgresql://user:hunter2@/known", "postgresql://user:hunter2@/" + "long" * 200]:
        done = run(*scan, url, "--json")
        assert (done.returncode, lines_of(done)[0]["presence"]) == (1, "unread")
        assert "hunter2" not in done.stdout + done.stderr


def test_every_slice_is_scanned(scan, tmp_path):
    def slice_of(cpu, side):
        return mach_o(FIXTURES / "parser.c", tmp_path / "slice.o", cpu, *SIDES[side])

    def verdicts(*words):
        return [(row["slice"], row["verdict"]) for row in rows(*scan, *words)]

    slices = [("x86_64", "fixed"), ("x86_64h", "vulnerable"), ("arm64", "fixed")]
    target = universal(tmp_path / "fat", *(slice_of(*each) for each in slices))
    assert verdicts(target) == slices
    assert verdicts(target, "--arch", "arm64") == slices[2:]
    assert [line.split()[2] for line in output(*scan, target).splitlines()[1:-1:2]] == [cpu for cpu, _ in slices]
    results = json.loads(output(*scan, target, "--format", "sarif"))["runs"][0]["results"]
    assert [(each["properties"]["slice"], each["properties"]["verdict"]) for each in results] == slices[1:2]

    good = slice_of("arm64", "fixed")
    row = undetermined_row(*scan, universal(target, good[:4] + b"\x0c\0\0\x02" + good[8:], good))
    assert (row["slice"], row["presence"]) == ("arm64_32", "unread")


def objects(folder, text, cpu="x86_64", **variants):
    """Compiles a source with each list of options. The first two are the builds to learn from."""
    (folder / "code.c").write_text(text)
    made = [compile_object(folder / "code.c", folder / name, cpu, *options) for name, options in variants.items()]
    return ["scan", "--vulnerable", made[0], "--fixed", made[1]], *made[2:]


LONE = """
    unsigned lone(unsigned *p, unsigned x) {
        for (unsigned i = 0; i < p[3] && i < LIMIT; i++) x = x * 77123 + p[i + 9];
        return x;
    }"""


def test_a_function_that_is_missing_from_its_library_is_undetermined(tmp_path):
    words, target = objects(
        tmp_path, f"{source('alpha')}#ifdef LIMIT{LONE}\n#endif", old=["-DLIMIT=900"], new=["-DLIMIT=300"], target=[]
    )
    row = undetermined_row(*words, target)
    assert (row["presence"], row["address"]) == ("missed", None)


def test_a_sure_match_that_fits_neither_build_is_undetermined(tmp_path):
    text = """
        int puts(const char *);
        int check(int *p) {
            puts("checking the table of contents");
        #ifdef LIMIT
            if (p[1] > LIMIT || p[2] == 7 || p[3] < p[9] || p[5] & 64) return -1;
            p[4] = p[6] * p[7], p[8] = 3, p[12] = p[13] ^ 99;
        #endif
            return p[0];
        }"""
    words, target = objects(tmp_path, source("alpha") + text, old=["-DLIMIT=900"], new=["-DLIMIT=300"], target=[])
    row = undetermined_row(*words, target)
    assert (row["presence"], row["address"]) == ("found", hex(symbols(target)["check"]))


ASSERTING = """
    void __assert_fail(const char *, const char *, unsigned, const char *) __attribute__((noreturn));
    #define assert(test) ((test) ? (void)0 : __assert_fail(#test, "code.c", __LINE__ + SHIFT, __func__))
    unsigned long strlen(const char *);
    unsigned long room_for(const char *text) {
        assert(text);
        return strlen(text) + SPARE;
    }
    int only_moves(int *p) {
        assert(p);
        assert(p[1] > 5);
        return p[2] * p[3];
    }"""


@pytest.mark.parametrize("cpu", ["x86_64", "x86", "arm", "arm64", "mips", "ppc"])
def test_only_the_line_number_of_an_assertion_is_noise(tmp_path, cpu):
    options = {"old": (2, 0), "new": (3, 1), "unfixed": (2, 20), "fixed": (3, 20)}
    variants = {name: [f"-DSPARE={spare}", f"-DSHIFT={shift}"] for name, (spare, shift) in options.items()}
    words, *targets = objects(tmp_path, ASSERTING, cpu, **variants)
    assert [(row["name"], row["verdict"]) for row in rows(*words, *targets)] == [
        ("room_for", "vulnerable"),
        ("room_for", "fixed"),
    ]


def test_start_up_code_is_no_part_of_a_fix(tmp_path):
    start_up = """
        void __cxa_finalize(void *) __attribute__((weak));
        static char done;
        void finish(void) { if (done != DONE && __cxa_finalize) __cxa_finalize(&done); done = DONE; }"""
    make = Workshop(tmp_path)
    old, new, other = (
        make.program(name, f"#define DONE {done}{start_up}", code, cpu="x86_64")
        for name, done, code in [
            ("old", 1, f"#define LIMIT 900{LONE}\n" + source("alpha")),
            ("new", 2, f"#define LIMIT 300{LONE}\n" + source("alpha")),
            ("other", 1, source("beta")),
        ]
    )
    (row,) = rows("scan", "--vulnerable", old, "--fixed", new, other, "--fail-on", "undetermined")
    assert row["presence"] == "absent"


def test_a_short_function_alone_gives_no_verdict(tmp_path):
    short = "int is_long(const int *p) { return p[3] > %d ? p[1] : -22; }"
    make = Workshop(tmp_path)
    old, new, other = (
        make.program(name, source(library), short % limit, cpu="x86_64")
        for name, library, limit in [("old", "alpha", 4096), ("new", "alpha", 4095), ("other", "beta", 4096)]
    )
    found = rows("scan", "--vulnerable", old, "--fixed", new, old, other)
    assert [row["verdict"] for row in found] == ["vulnerable", "undetermined"]


NOISY = """
    struct error { const char *file; long line; int code; };
    struct state { long kind; char added[SHIFT ? 8 * SHIFT : 0]; long first, second, third, fourth; };
    void note(int line, const char *text);
    #define LINE (__LINE__ + 20 + 3 * SHIFT)
    const char *version(void) { return "parser " VERSION; }
    int stores_lines(struct error *error, int kind) {
        if (kind > 70) return *error = (struct error){"/build/" VERSION "/code.c", LINE, 2}, -1;
        return 0;
    }
    void passes_lines(int kind) {
        note(LINE, "opening");
        note(LINE, kind ? "reading" : "writing");
        note(LINE, "closing");
    }
    long uses_fields(struct state *of) { return of->first + of->second * of->third / of->fourth; }
    int checks_size(const int *record) {
        note(1, "checking the size of a record");
        return FIRST && record[5] > 4000 ? -22 : record[6] * 77;
    }
    int checks_name(const char *name) {
        note(2, "checking the name of a record");
        if (SECOND && name[0] == '/') return note(3, "the name is absolute"), -13;
        return name[1] ^ 0x55;
    }"""


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """A fix of two functions, and targets whose lines, fields and version are those of the wrong build."""

    def options(first, second, is_later):
        version = "1.3" if is_later else "1.2"
        return [f"-DFIRST={first}", f"-DSECOND={second}", f"-DSHIFT={int(is_later)}", f'-DVERSION="{version}"']

    variants = {"old": (0, 0, False), "new": (1, 1, True), "fixed": (1, 1, False), "vulnerable": (0, 0, True)}
    variants["half"] = (0, 1, True)
    return objects(tmp_path_factory.mktemp("noisy"), NOISY, **{name: options(*each) for name, each in variants.items()})


def test_lines_versions_and_moved_fields_are_no_part_of_a_fix(noisy):
    words, *targets = noisy
    assert [(row["name"], row["file_verdict"]) for row in rows(*words, *targets[:2])] == [
        (name, target.name) for target in targets[:2] for name in ("checks_size", "checks_name")
    ]


def test_half_of_a_fix_is_vulnerable_unless_the_fix_is_narrowed(noisy):
    words, *_, half = noisy
    table = [line.split()[:2] for line in output(*words, half).splitlines()[1:-1]]
    assert table == [["vulnerable", str(half)], ["vulnerable", "checks_size"], ["fixed", "checks_name"]]
    (row,) = rows(*words, half, "--function", "checks_name", "--fail-on", "undetermined")
    assert row["file_verdict"] == "fixed"


def test_kept_fixes_are_sought_in_an_image_in_one_pass(known, noisy, built, tmp_path, monkeypatch):
    monkeypatch.setenv("EBM_INDEX", str(tmp_path / "data/index.db"))
    same = (built / "x86_64.stripped").read_bytes()
    for number, (side, path) in enumerate(known.items()):
        files = {f"usr/lib/libparser.so.1.{number}": path.read_bytes(), "usr/bin/same": same}
        (tmp_path / side).write_bytes(deb(files, "Package: parser\nVersion: 1-1\n"))
    kept = output("learn", "--fix", "CVE-1", *(f"--{side}={tmp_path / side}" for side in SIDES))
    assert kept == "Kept CVE-1, which changes 1 function\n"
    words, *_, half = noisy
    output("learn", "--fix", "CVE-2", *words[1:], "--function", "checks_name")
    for side in SIDES:
        (tmp_path / side).unlink()

    parser = build(tmp_path / "parser", "arm").read_bytes()
    (tmp_path / "image").write_bytes(squashfs({"lib/parser": parser, "lib/records.o": half.read_bytes()}))
    assert [(row["file"], row["fix"], row["file_verdict"]) for row in rows("scan", "image", cwd=tmp_path)] == [
        ("image/lib/parser", "CVE-1", "vulnerable"),
        ("image/lib/parser", "CVE-2", "absent"),
        ("image/lib/records.o", "CVE-1", "absent"),
        ("image/lib/records.o", "CVE-2", "fixed"),
    ]
    assert run("scan", "image", "--fix", "CVE-2", "--fail-on", "undetermined", cwd=tmp_path).returncode == 0
    text = output("scan", "image", "--format", "vex", cwd=tmp_path)
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    document = json.loads(text)
    names = {each["bom-ref"]: each["name"] for each in document["components"]}
    assert [
        (each["id"], each["analysis"]["state"], *(names[file["ref"]] for file in each["affects"]))
        for each in document["vulnerabilities"]
    ] == [
        ("CVE-1", "exploitable", "image/lib/parser"),
        ("CVE-1", "not_affected", "image/lib/records.o"),
        ("CVE-2", "resolved", "image/lib/records.o"),
        ("CVE-2", "not_affected", "image/lib/parser"),
    ]

    stored = tmp_path / "data/index.db.fixes/CVE-2"
    whole = stored.read_bytes()
    for damaged in b"", whole[:11], whole[:-1], whole[:99] + b"\xff" + whole[100:]:
        stored.write_bytes(damaged)
        assert str(stored) in refusal("scan", tmp_path / "image")
