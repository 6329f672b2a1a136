"""Tests of tools/corpus. They use the native compiler, and no network."""

from collections import Counter
from pathlib import Path

import pytest

from corpus.catalog import Catalog, Project, load_catalog, load_libraries, load_projects
from corpus.cli import main
from corpus.families import load_builds
from corpus.independent import keep
from corpus.layout import Layout
from corpus.manifest import count_rows, write_manifest, write_program_manifest
from corpus.names import source_names
from corpus.objects import pack, read_definitions
from corpus.plan import plan
from corpus.prebuilt import repack
from corpus.reserved import vendored_library
from corpus.runner import Step, run_steps
from corpus.sentences import drop_copies
from corpus.settings import LINUX, NATIVE, OBFUSCATED, STAGES, VALIDATION, Setting, missing_packages
from corpus.system import CorpusError, run

LISTS = Path(__file__).resolve().parents[2] / "tools" / "corpus"
COMMITTED = load_projects(LISTS / "projects.toml")


def read_projects(folder: Path, text: str) -> list[Project]:
    (folder / "projects.toml").write_text(text)
    return load_projects(folder / "projects.toml")


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def function(name: str) -> str:
    return f"int {name}(void) {{ return 1; }}\n"


def build_native(layout: Layout, projects: list[Project], *endings: str) -> int:
    """Selects files, and makes the outputs with these endings."""
    steps = plan(layout, Catalog(projects, [], [], {}), {project.name for project in projects}, None)
    chosen = [step for step in steps if step.output.name.endswith((".txt", *endings))]
    return run_steps(chosen, layout.root, 2, lambda: None)


@pytest.mark.parametrize("symbol", ["luaV_execute", "lua_pushnil", "s_mp_add", "__gmpn_mul", "mpz_add", "cJSON_Parse"])
def test_vendored_copies_are_recognised(symbol: str) -> None:
    assert vendored_library(["helper", symbol])


def test_similar_names_are_not_vendored_copies() -> None:
    assert vendored_library(["evaluate_", "mbedtls_mpi_add_mpi", "json_loads", "strcmp_nocase", "redisplay"]) is None


@pytest.mark.parametrize("name", ["lua5.4", "openssl", "less"])
def test_reserved_packages_are_refused(tmp_path: Path, name: str, capsys: pytest.CaptureFixture[str]) -> None:
    with pytest.raises(CorpusError, match="reserved"):
        read_projects(tmp_path, f'["{name}"]\nsplit = "train"\nsources = ["*.c"]\n')
    assert main(["--out", str(tmp_path), "--only", name]) == 1
    assert "reserved" in capsys.readouterr().err


def test_a_validation_project_cannot_also_be_a_library(tmp_path: Path) -> None:
    assert load_libraries(LISTS / "libraries.toml", COMMITTED)
    (tmp_path / "libraries.toml").write_text('expat = { package = "libexpat1-dev" }\n')
    with pytest.raises(CorpusError, match="already built from source"):
        load_libraries(tmp_path / "libraries.toml", COMMITTED)


def test_training_settings_cover_every_cpu_and_level() -> None:
    training = [project for project in COMMITTED if project.split == "train"]
    for project in training:
        assert NATIVE[0] in project.settings and {"x86_64-gcc-O2", "x86_64-gcc-O3"} & {s.name for s in project.settings}
        assert len(set(project.settings)) == len(project.settings)
    settings = [setting for project in training for setting in project.settings]
    assert {setting.cpu for setting in settings} == set(LINUX)
    assert min(Counter(setting.cpu for setting in settings).values()) >= 5
    assert {setting.cpu for setting in settings if setting.compiler == "mingw"} == {"x86", "x86_64"}
    for cpu in ("x86_64", "x86", "arm", "thumb", "arm64", "mips", "mipsel", "ppc"):
        variants = {f"{setting.compiler}-{setting.level}" for setting in settings if setting.cpu == cpu}
        assert variants >= {"gcc-O0", "gcc-O1", "gcc-O2", "gcc-O3", "gcc-Os", "clang-O2"}, cpu


def test_each_obfuscation_is_trained_on_and_validated() -> None:
    counts = Counter(setting for project in COMMITTED if project.split == "train" for setting in project.settings)
    assert min(counts[Setting("x86_64", "clang", "O2", name)] for name in STAGES) >= 5
    assert all(set(OBFUSCATED) <= set(project.settings) for project in COMMITTED if project.split == "validation")


def test_missing_compilers_are_named(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", "")
    assert missing_packages([Setting.parse("ppc64-gcc-O2")]) == {"gcc-powerpc64-linux-gnu", "libc6-dev-ppc64-cross"}


def test_archives_hold_the_same_usable_members_and_are_built_once(tmp_path: Path) -> None:
    layout = Layout(tmp_path)
    projects = read_projects(tmp_path, '[demo]\nsplit = "train"\nsources = ["**/*.c"]\n')
    usable = {"one/util.c": function("first"), "two/util.c": function("second")}
    unusable = {"vendor.c": function("lua_gettop"), "tool.c": function("main"), "broken.c": "not C"}
    write_files(layout.source("demo"), usable | unusable)

    assert build_native(layout, projects, "x86_64-gcc-O0.a", "x86_64-gcc-O2.a") == 0
    archives = [layout.archive("demo", setting) for setting in ("x86_64-gcc-O0", "x86_64-gcc-O2")]
    for archive in archives:
        assert run(["ar", "t", archive]).split() == ["one-util.o", "two-util.o"]
    assert len(layout.skipped("demo", "selection").read_text().splitlines()) == len(unusable)

    inode = archives[0].stat().st_ino
    assert build_native(layout, projects, "x86_64-gcc-O0.a") == 0
    assert archives[0].stat().st_ino == inode


def test_the_limit_stops_the_selection(tmp_path: Path) -> None:
    layout = Layout(tmp_path)
    projects = read_projects(tmp_path, '[demo]\nsplit = "train"\nsources = ["*.c"]\nlimit = 2\n')
    write_files(layout.source("demo"), {f"{name}.c": function(name) for name in "abcd"})
    assert build_native(layout, projects) == 0
    assert len(layout.selection("demo").read_text().split()) == 2


def test_a_failed_step_stops_those_that_need_it(tmp_path: Path) -> None:
    layout = Layout(tmp_path)
    projects = read_projects(tmp_path, '[demo]\nsplit = "train"\nsources = ["*.c"]\n')
    write_files(layout.source("demo"), {"broken.c": "not C"})
    assert build_native(layout, projects, "x86_64-gcc-O2.a") == 2
    assert not layout.archive("demo", "x86_64-gcc-O2").exists()


def test_a_step_that_is_planned_twice_runs_once(tmp_path: Path) -> None:
    def step(name: str, *needs: str) -> Step:
        return Step(tmp_path / name, lambda: str((tmp_path / name).mkdir()), tuple(tmp_path / need for need in needs))

    assert run_steps([step("a"), step("b", "a"), step("c", "a"), step("a")], tmp_path, 1, lambda: None) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b", "c"]


def test_a_family_lies_in_one_split_and_has_distinct_builds(tmp_path: Path) -> None:
    catalog = load_catalog()
    paths = [Layout(tmp_path).build(build) for build in catalog.builds]
    assert len(set(paths)) == len(paths) and min(Counter(build.family for build in catalog.builds).values()) >= 2
    tested = {build.family for build in catalog.builds if build.use == "test"}
    write_files(tmp_path, {str(path): "built" for path in paths})
    write_manifest(Layout(tmp_path), catalog.splits, catalog.builds)
    listed = {row.split("\t")[1] for row in (tmp_path / "manifest.tsv").read_text().splitlines()[1:]}
    assert tested and listed == {build.family for build in catalog.builds} - tested


@pytest.mark.parametrize(
    ("entry", "cause"),
    [('openssl = { conda = ["openssl=3"] }', "reserved"), ('kit = { conda = ["kit"] }', "misspells kit")],
)
def test_a_reserved_or_misspelt_family_is_refused(tmp_path: Path, entry: str, cause: str) -> None:
    (tmp_path / "families.toml").write_text(f"[train]\n{entry}\n")
    with pytest.raises(CorpusError, match=cause):
        load_builds(tmp_path / "families.toml")


def test_builders_symbols_have_one_source_name() -> None:
    kin = [
        ["parse", "_parse", "parse.isra.0", "parse.lto_priv.1"],
        ["_ZNSt7__cxx114listIiE4pushEi", "__ZNSt3__14listIiE4pushEl"],
        ["_ZN4core3fmt5write17h0123456789abcdefE", "_ZN4core3fmt5write17hfedcba9876543210E.llvm.7"],
    ]
    names = source_names(symbol for group in kin for symbol in group)
    expected = [{"parse"}, {"std::list<int>::push"}, {"core::fmt::write"}]
    assert [{names[symbol] for symbol in group} for group in kin] == expected


def test_a_familys_reserved_functions_are_left_off_its_list(tmp_path: Path) -> None:
    own = [f"own{number:02}" for number in range(30)]
    write_files(tmp_path, {"a.c": "".join(map(function, [*own, "lua_gettop"]))})
    run(["gcc", "-c", "a.c"], tmp_path)
    keep(tmp_path / "kept.bin", tmp_path / "a.o")
    assert (tmp_path / "kept.names").read_text().splitlines() == [f"{name}\t{name}" for name in own]
    assert (tmp_path / "kept.reserved").read_text() == "lua_gettop\n"


def test_programs_give_no_names_away(tmp_path: Path) -> None:
    layout = Layout(tmp_path)
    projects = read_projects(tmp_path, '[demo]\nsplit = "validation"\ngroup = "a"\nsources = ["*.c"]\n')
    write_files(layout.source("demo"), {"a.c": "int absent(void);\nint unused(void) { return absent(); }\n"})
    assert build_native(layout, projects, "x86_64-gcc-O2.a", "x86_64-gcc-O2.elf") == 0
    program = layout.program("a-x86_64-gcc-O2")
    assert "unused" in read_definitions(program)[""].functions
    stripped = program.with_suffix(".stripped").read_bytes()
    assert b"unused" not in stripped and b"absent" not in stripped
    write_program_manifest(layout.program_manifest, layout, ["a", "b"], VALIDATION, "validation")
    assert layout.program_manifest.read_text().splitlines()[1:] == [
        "a-x86_64-gcc-O2.elf\ta-x86_64-gcc-O2.stripped\ta\tx86_64-gcc-O2\tvalidation"
    ]


@pytest.mark.skipif(bool(missing_packages([Setting.parse("mips-gcc-O2")])), reason="needs the MIPS cross compiler")
def test_mips_programs_export_nothing(tmp_path: Path) -> None:
    layout = Layout(tmp_path)
    projects = read_projects(tmp_path, '[demo]\nsplit = "validation"\ngroup = "a"\nsources = ["*.c"]\n')
    caller = "int secret(void);\nint caller(void) { return secret(); }\n"
    write_files(layout.source("demo"), {"a.c": caller, "b.c": function("secret")})
    assert build_native(layout, projects, "mips-gcc-O2.a", "mips-gcc-O2.elf") == 0
    assert b"secret" not in layout.program("a-mips-gcc-O2").with_suffix(".stripped").read_bytes()


def test_prebuilt_archives_lose_reserved_members(tmp_path: Path) -> None:
    write_files(tmp_path, {"own.c": function("own"), "copy.c": function("yaml_parser_load")})
    run(["gcc", "-c", "own.c", "copy.c"], tmp_path)
    pack(tmp_path / "libdemo.a", [tmp_path / "own.o", tmp_path / "copy.o"])
    repack(tmp_path / "out.a", [tmp_path / "libdemo.a"], tmp_path / "scratch")
    assert run(["ar", "t", tmp_path / "out.a"]).split() == ["libdemo-own.o"]


def test_the_manifest_lists_only_finished_archives_of_listed_projects(tmp_path: Path) -> None:
    archive = "!<arch>\nmembers"
    files = {
        "zlib/mips-gcc-O2.a": archive,
        "zlib/x86-mingw-O2.a": "!<arch>\n",
        "zlib/.partial-1/ppc-gcc-O2.a": archive,
        "expat/thumb-gcc-O2.a": archive,
        "unlisted/mips-gcc-O2.a": archive,
    }
    write_files(tmp_path / "archives", files)
    write_manifest(Layout(tmp_path), {"zlib": "train", "expat": "validation", "unbuilt": "train"})
    assert count_rows(tmp_path / "manifest.tsv") == 2
    assert (tmp_path / "manifest.tsv").read_text().splitlines() == [
        "path\tproject\tsetting\tsplit",
        "archives/expat/thumb-gcc-O2.a\texpat\tthumb-gcc-O2\tvalidation",
        "archives/zlib/mips-gcc-O2.a\tzlib\tmips-gcc-O2\ttrain",
    ]


def test_a_brief_project_finds_its_headers_and_leaves_out_its_tests(tmp_path: Path) -> None:
    layout = Layout(tmp_path)
    projects = read_projects(tmp_path, '[demo]\nsplit = "train"\nbuilds = "brief"\nsources = ["**/*.c"]\n')
    files = {"api/demo/demo.h": "", "compat/stdint.h": "#error not the system's\n", "tests/b.c": function("b")}
    write_files(layout.source("demo"), files | {"a.c": "#include <demo/demo.h>\n#include <stdint.h>\n" + function("a")})
    assert build_native(layout, projects) == 0
    assert layout.selection("demo").read_text() == "a.c\n"


def test_copies_of_reserved_validation_and_earlier_code_are_dropped_in_every_build(tmp_path: Path) -> None:
    def sentence(family: str, last: str = "ret") -> str:
        return " ".join(f"{family}{number}" for number in range(100)) + f" {last}"

    functions = [
        ("train", "one", "vendored", sentence("lua", "stop"), False),
        ("train", "one", "leaks", sentence("held", "stop"), False),
        ("train", "one", "first", sentence("md5"), True),
        ("train", "one", "sibling", sentence("md5", "#4"), True),
        ("train", "one", "getter", "ld8.a0 ret", True),
        ("train", "two", "second", sentence("md5", "#5"), False),
        ("train", "two", "larger", sentence("md5", sentence("sha")), True),
        ("train", "two", "getter", "ld8.a0 ret", True),
        ("validation", "three", "held", sentence("held"), True),
    ]
    rows = [
        (f"{split}\t{project}\t{setting}\t{key}\t5\t{words}\n", stays)
        for split, project, key, text, stays in functions
        for setting, words in (("x86_64-gcc-O2", text), ("mips-gcc-O0", "unlike"))
    ]
    (tmp_path / "all.tsv").write_text("#header\n" + "".join(row for row, _ in rows))
    outcome = drop_copies(tmp_path / "clean.tsv", tmp_path / "all.tsv", [sentence("lua"), "ld8.a0 ret"])
    assert (tmp_path / "clean.tsv").read_text() == "#header\n" + "".join(row for row, stays in rows if stays)
    assert outcome.startswith("12 builds from 3 projects; dropped 1 functions that are in a reserved package and 2 ")
