import json
import shutil

import pytest

from harness import FIXTURES, compile_object, output, refusal, renamed, rows, run, symbols, tool

SIDES = {"vulnerable": [], "fixed": ["-DFIX_BOUNDS"]}


def build(path, cpu, *options):
    compile_object(FIXTURES / "parser.c", path.with_suffix(".o"), cpu, "-fvisibility=hidden", *options)
    tool("ld.lld", "-shared", path.with_suffix(".o"), "-o", path.with_suffix(".elf"))
    tool("llvm-strip", path.with_suffix(".elf"), "-o", path)
    return path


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
    assert (row["address"], row["verdict"]) == (None, "undetermined")


def test_fail_on_sets_the_status(scan, known):
    assert output(*scan, known["fixed"], "--fail-on", "vulnerable").endswith(
        "0 vulnerable, 1 fixed, 0 undetermined, 0 not found\n"
    )
    done = run(*scan, *known.values(), "--fail-on", "vulnerable")
    assert (done.returncode, done.stderr) == (1, "ebm: 1 function is vulnerable\n")


def test_a_bad_file_does_not_stop_the_rest(scan, known, tmp_path):
    shutil.copy(known["vulnerable"], tmp_path / "program")
    (tmp_path / "notes").write_text("no program\n")
    for operands, status in [([tmp_path], 0), ([tmp_path / "notes", tmp_path / "program"], 1)]:
        done = run(*scan, *operands, "--json")
        assert (done.returncode, json.loads(done.stdout)["verdict"]) == (status, "vulnerable")
        assert "notes" in done.stderr


def test_sarif_keeps_paths_and_names_as_text(known, tmp_path):
    builds = [renamed(known[side].with_suffix(".elf"), tmp_path / side, b"read_name", b"[a](b){0}") for side in SIDES]
    shutil.copy(known["vulnerable"], tmp_path / "a b#")
    words = ["scan", "--vulnerable", builds[0], "--fixed", builds[1], "--format", "sarif", "a b#", known["fixed"]]
    log = json.loads(output(*words, cwd=tmp_path))
    bad, good = log["runs"][0]["results"]
    assert (log["version"], bad["kind"], bad["level"], good["kind"]) == ("2.1.0", "fail", "error", "pass")
    assert bad["message"]["text"].startswith(r"\[a\](b){{0}} is vulnerable")
    place = bad["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "a%20b%23"
    assert place["address"]["absoluteAddress"] == symbols(known["vulnerable"].with_suffix(".elf"))["read_name"]


def test_refusals(known):
    same = known["fixed"]
    assert "no function that changed" in refusal("scan", "--vulnerable", same, "--fixed", same, same)
    assert "--vulnerable" in refusal("scan", "--fixed", same, same, status=2)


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
    assert (row["verdict"], row["reason"]) == ("undetermined", "the two builds differ in what they inline")
