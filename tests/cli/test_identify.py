"""`ebm identify`."""

import hashlib
import json
import re
import shutil

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL

from harness import mach_o, output, refusal, rows, run, tool, universal
from libraries import Workshop, source
from packages import deb

ALPHA, BETA, GAMMA, OWN = map(source, ["alpha", "beta", "gamma", "own"])


@pytest.fixture
def make(tmp_path):
    return Workshop(tmp_path)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "known.db"


@pytest.fixture(scope="module")
def common(tmp_path_factory):
    """An index of alpha, beta and gamma, and a program that holds the first two."""
    make = Workshop(tmp_path_factory.mktemp("identify"))
    archives = [make.archive("alpha", ALPHA), make.archive("beta", BETA), make.archive("gamma", GAMMA)]
    output("index", make.folder / "known.db", *archives, "--version", "1.0")
    return make.folder / "known.db", make.program("both", OWN, BETA, ALPHA)


def found(db, target, *words):
    return {row["library"]: row for row in rows("identify", db, target, *words)}


@pytest.mark.parametrize("cpu", ["arm", "mips"])
def test_finds_the_libraries_that_are_there(common, make, cpu):
    target = make.program("target", ALPHA, OWN, BETA, cpu=cpu)
    components = found(common[0], target)
    assert list(components) == ["alpha", "beta"]
    for name, row in components.items():
        assert (row["file"], row["version"], row["version_fit"], row["coverage"]) == (str(target), None, "unproven", 1)
        assert row["confidence"] > 0.9
        assert [match["name"] for match in row["matches"]] == [f"{name}_{number}" for number in range(8)]
        assert row["strings"] == [f"{name} failed at step {number}" for number in range(8)]
        assert (row["evidence"]["shared_calls"], row["evidence"]["missing_strings"]) == (7, 0)


def test_the_table(common):
    lines = output("identify", *common).splitlines()
    assert [line.split()[1:4] for line in lines[1:-1]] == [[name, "-", "unproven"] for name in ("alpha", "beta")]
    assert lines[1].endswith("closest to 1.0") and lines[-1] == "Found 2 components in 1 file"


def test_an_answer_depends_on_neither_the_threads_nor_the_other_files(common, make, tmp_path):
    db, both = common
    (root := tmp_path / "root").mkdir()
    programs = [both, make.program("gamma", GAMMA), make.program("own", OWN)]
    alone = [[row | {"file": ""} for row in rows("identify", db, program)] for program in programs]
    count = 261  # more than a batch
    for number in range(count):
        shutil.copy(programs[min(number % 87, 2)], root / f"{number:03}")
    for threads in "1", "3":
        listed = rows("identify", db, root, "--threads", threads)
        assert [row | {"file": ""} for row in listed] == (alone[0] + alone[1]) * 3
        assert [row["file"][-3:] for row in listed[-3:]] == ["174", "174", "175"]


def test_importing_a_library_is_not_holding_it(common, make):
    calls = "".join(
        f"unsigned alpha_{n}(unsigned *, unsigned); unsigned use_{n}(unsigned *p) {{ return alpha_{n}(p, {n}) + 1; }}\n"
        for n in range(8)
    )
    assert output("identify", common[0], make.program("importer", OWN, calls)) == "Found 0 components in 1 file\n"


def test_a_small_part_of_a_library_and_a_tiny_library(make, db):
    tiny = source("tiny", 6)
    output("index", db, make.archive("large", ALPHA, source("rest", 72)), make.archive("tiny", tiny))
    components = found(db, make.program("target", OWN, ALPHA, tiny))
    assert {name: row["coverage"] for name, row in components.items()} == {"large": 0.1, "tiny": 1}


def test_parts_add_up_and_builds_do_not(make, db):
    for cpu in ("x86_64", "arm64", "mips"):
        parts = make.objects(cpu, cpu, [ALPHA, BETA])
        output("index", db, *parts, "--library", "pair")
    (row,) = rows("identify", db, make.program("target", ALPHA, OWN))
    assert (row["functions"], row["library_functions"], row["version_fit"]) == (8, 16, "exact")


def test_a_bundled_library_does_not_bring_its_host(make, db):
    renamed = source("alpha", prefix="host_alpha")
    output("index", db, make.archive("host", BETA, GAMMA, renamed), make.archive("alpha", ALPHA))
    assert list(found(db, make.program("inner", ALPHA, OWN))) == ["alpha"]
    components = found(db, make.program("outer", ALPHA, BETA, GAMMA))
    assert {name: row["within"] for name, row in components.items()} == {"alpha": "host", "host": None}


def test_code_that_two_libraries_bundle_shows_neither(make, db):
    output("index", db, make.archive("one", ALPHA, BETA), make.archive("two", ALPHA, GAMMA))
    assert found(db, make.program("neither", ALPHA, OWN)) == {}
    assert list(found(db, make.program("second", ALPHA, GAMMA))) == ["two"]


def test_a_sliver_does_not_stand_on_code_that_others_copy_too(make, db):
    hashes = [source("md5", 6), source("crc", 1).replace('puts("', '(void)("')]
    large = make.archive("large", *hashes, source("rest", 72))
    output("index", db, large, make.archive("other", hashes[0], BETA))
    assert found(db, make.program("target", OWN, *hashes)) == {}


def test_one_library_under_two_names_is_reported_once(make, db):
    archive = make.archive("alpha", ALPHA)
    output("index", db, archive)
    output("index", db, archive, "--library", "fork")
    (row,) = rows("identify", db, make.program("target", ALPHA))
    assert (row["library"], row["lookalikes"]) == ("alpha", ["fork"])


@pytest.mark.parametrize("strip", [False, True])
def test_a_runtime_is_no_evidence_of_the_program_that_it_was_linked_into(make, db, strip):
    runtime = source("runtime").replace("runtime_7", "vfprintf")
    main = "int main(void) { return 0; }"
    output("index", db, make.program("tool", main, ALPHA, runtime, cpu="x86_64", strip=strip))
    assert found(db, make.program("other", OWN, runtime)) == {}
    assert list(found(db, make.program("same", ALPHA, runtime))) == ["tool"]


def test_templates_are_no_evidence_but_the_runtime_itself_is_found(make, db):
    templates = source("templates", prefix="_ZNSt6vector")
    runtime = source("runtime").replace("runtime_7", "vfprintf")
    output("index", db, make.archive("user", ALPHA, templates), make.archive("libc", runtime))
    assert list(found(db, make.program("target", OWN, templates, runtime))) == ["libc"]


def test_a_crate_is_not_there_for_the_generic_code_that_it_uses(make, db):
    def crate(name, *sources):
        members = [
            path.rename(path.with_name(f"{name}-1a.{path.stem}.rcgu.o"))
            for path in make.objects(name, "x86_64", sources)
        ]
        tool("llvm-ar", "rc", make.folder / f"{name}.rlib", *members)
        return make.folder / f"{name}.rlib"

    generic = re.sub(r"generic_(\d)\(", r"_ZN5serde2de2f\g<1>17h0123456789abcdefE(", source("generic"))
    output("index", db, crate("config", ALPHA, generic))
    other = make.program("other", OWN, generic)
    assert found(db, other) == {}
    output("index", db, crate("serde", generic))
    assert list(found(db, other)) == ["serde"]


def test_a_fork_is_not_there_for_the_few_functions_that_only_it_has_kept(make, db):
    kept, shared = source("kept", 6), source("shared", 24)
    output("index", db, make.archive("old", kept, shared), make.archive("new", shared, source("added", 12)))
    (row,) = rows("identify", db, make.program("between", kept, shared, source("added", 12)))
    assert (row["library"], row["lookalikes"]) == ("new", ["old"])


def test_source_that_projects_copy_is_no_evidence_but_of_itself(make, db):
    scanner = source("scanner").replace("scanner_0(", "yy_fatal_error(")
    output("index", db, make.archive("config", ALPHA, scanner))
    other = make.program("other", OWN, scanner)
    assert found(db, other) == {}
    output("index", db, make.archive("flex", scanner))
    assert list(found(db, other)) == ["flex"]


def test_a_sliver_of_a_library_that_is_imported_is_only_a_copy(make, db):
    output("index", db, make.archive("large", ALPHA, source("rest", 80)))
    assert list(found(db, make.program("linker", OWN, ALPHA))) == ["large"]
    caller = "void rest_1(void), rest_2(void), rest_3(void); void use(void) { rest_1(); rest_2(); rest_3(); }"
    assert found(db, make.program("importer", OWN, ALPHA, caller)) == {}


def test_a_library_is_there_though_half_of_its_strings_and_constants_have_changed(make, db):
    library = source("alpha", 80)
    output("index", db, make.archive("alpha", library))
    later = re.sub(r"failed at step (\d*[02468])\b", r"gave up on \1", library)
    later = re.sub(r"\b(\d{7,}[0-4])u", lambda number: f"{int(number[1]) // 3}u", later)
    assert found(db, make.program("later", later))["alpha"]["version_fit"] == "poor"


def stating(version):
    return ALPHA.replace("alpha failed at step 3", f"this is alpha {version}")


def changed(number):
    """Another constant in one function."""
    return re.sub(r"\b\d{8,}u", f"{123456789 + number}u", ALPHA, count=1)


def index_versions(make, db, sources):
    for version, text in sources.items():
        output("index", db, make.archive(f"alpha-{version}", text), "--library", "alpha", "--version", version)


def version_of(db, target):
    (row,) = rows("identify", db, target)
    return row["version"], row["version_fit"], {score["version"] for score in row["versions"] if score["best"]}


def test_a_stated_version_is_given_whether_or_not_it_is_indexed(make, db):
    index_versions(make, db, {version: stating(version) for version in ("1.9", "1.10", "2.0")})
    assert version_of(db, make.program("known", stating("1.10"))) == ("1.10", "stated", {"1.10"})
    unknown = make.program("unknown", stating("3.1"))
    assert version_of(db, unknown)[:2] == ("3.1", "stated")
    assert 'says "this is alpha 3.1"' in output("identify", db, unknown)


def returning(value):
    return ALPHA + f"const void *alpha_version(void) {{ return (const void *){value}; }}\n"


def listing(version):
    table = f'const char *const about[] = {{"{version}", "alpha"}};\n'
    return table + ALPHA.replace("return x; }", "return puts(about[x]); }")


def saying(words):
    return ALPHA.replace("alpha failed at step 3", words)


@pytest.mark.parametrize(
    ("indexed", "held", "version"),
    [
        (returning('"1.2.4"'), returning('"1.3.1w"'), "1.3.1w"),
        (returning(0x010204), returning(0x010301), "1.3.1"),
        (returning(10204), returning(21003), "2.10.3"),
        (saying("10204"), saying("10311"), "1.3.11"),
        (listing("1.2.4"), listing("1.55.0"), "1.55.0"),
        (saying("1.2.4 2022-12-11"), saying("1.5 2024-06-07"), "1.5"),
        (saying("Alpha 1.2.4  5 Jul 2022"), saying("Alpha 1.3.0  1 May 2023"), "1.3.0"),
        # These are the numbers of something else.
        (saying("1.6.39"), saying("1.6.40"), None),
        (returning(0x020000), returning(0x010301), None),
        (saying("Alpha 1.0.0"), saying("Alpha 1.0.0"), None),
        (ALPHA, ALPHA + 'const char note[] = "needs alpha 1.1.0 or later";', None),
    ],
    ids=range(11),
)
def test_only_the_librarys_own_number_is_its_version(make, db, indexed, held, version):
    index_versions(make, db, {"1.2.4": indexed})
    assert version_of(db, make.program("target", held))[0] == version


def test_a_comparison_gives_a_version_only_between_its_neighbours_and_otherwise_a_range(make, db):
    index_versions(make, db, {"1.1": changed(1), "1.2": changed(2), "1.3": changed(3), "1.7": changed(7)})
    assert version_of(db, make.program("foreign", changed(2))) == ("1.2", "consistent", {"1.2"})
    assert version_of(db, make.program("native", changed(3), cpu="x86_64")) == ("1.3", "exact", {"1.3"})
    for number, after, before in (1, None, "1.2"), (3, "1.2", "1.7"):
        (row,) = rows("identify", db, make.program("target", changed(number)))
        assert (row["version"], row["version_after"], row["version_before"]) == (None, after, before)


def test_versions_that_differ_only_in_what_was_not_linked_are_ambiguous(make, db):
    index_versions(make, db, {"1": ALPHA + BETA, "2": ALPHA + GAMMA})
    target = make.program("target", ALPHA)
    assert version_of(db, target) == (None, "ambiguous", {"1", "2"})
    assert "could be 1 or 2" in output("identify", db, target)


def test_the_cpu_of_a_build_does_not_choose_the_version(make, db):
    for version, cpu in (("1", "arm64"), ("2", "mips")):
        output("index", db, make.archive(cpu, ALPHA, cpu=cpu), "--library", "alpha", "--version", version)
    assert version_of(db, make.program("target", changed(1))) == (None, "ambiguous", {"1", "2"})


def test_many_changed_strings_fit_poorly(make, db):
    """The library is large enough to be plainly there, whatever three strings say."""
    library = source("alpha", 24)
    index_versions(make, db, {"1.0": library})
    target = make.program("target", re.sub(r"failed at step ([0-2])\b", r"gave up on \1", library))
    assert version_of(db, target) == (None, "poor", {"1.0"})


def test_a_tree_is_walked_and_a_bad_file_sinks_nothing(common, tmp_path):
    db, target = common
    (tmp_path / "root/bin").mkdir(parents=True)
    copy = shutil.copy(target, tmp_path / "root/bin/daemon")
    (tmp_path / "root/link").symlink_to(target)
    (tmp_path / "root/notes").write_text("no code\n")
    done = run("identify", db, tmp_path / "root", "--json")
    assert (done.returncode, len(done.stderr.splitlines())) == (0, 2)
    assert [json.loads(line)["file"] for line in done.stdout.splitlines()] == [str(copy)] * 2
    done = run("identify", db, tmp_path / "absent", target, "--json")
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 3) and "absent" in done.stderr


def test_every_slice_is_read_and_what_is_not_read_is_recorded(common, tmp_path):
    db, target = common
    (root := tmp_path / "root").mkdir()
    (root / "cut").write_bytes(target.read_bytes()[:900])
    (root / "notes").write_text("no code\n")
    slices = {"x86_64": ALPHA, "arm64": BETA}
    for cpu, text in slices.items():
        (tmp_path / f"{cpu}.c").write_text(text)
    universal(root / "fat", *(mach_o(tmp_path / f"{cpu}.c", tmp_path / "slice.o", cpu) for cpu in slices))

    unread, *read = map(json.loads, run("identify", db, root, "--json").stdout.splitlines())
    assert [(row["slice"], row["library"]) for row in read] == [("x86_64", "alpha"), ("arm64", "beta")]
    assert (unread["file"], unread["library"], unread["confidence"]) == (str(root / "cut"), "", 0)
    assert "cut short" in unread["unread"] and set(read[0]) - set(unread) == {"slice"}
    assert list(found(db, root / "fat", "--arch", "arm64")) == ["beta"]

    lines = run("identify", db, root).stdout.splitlines()
    assert f"not read: {unread['unread']}" in lines[1] and lines[2].split()[1:3] == ["x86_64", "alpha"]
    assert lines[-1] == "Found 2 components in 1 file; 1 input could not be read"

    text = run("identify", db, root, "--format", "cyclonedx").stdout
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    bill = json.loads(text)
    files = [component for component in bill["components"] if component["type"] == "file"]
    assert [[(each["name"], each["value"]) for each in file["properties"]] for file in files] == [
        [("ebm:unread", unread["unread"])],
        *([("ebm:slice", cpu)] for cpu in slices),
    ]
    assert bill["compositions"] == [{"aggregate": "unknown", "dependencies": [files[0]["bom-ref"]]}]


def test_either_store_gives_the_same_answer(common, store):
    output(
        "index", store, *(common[0].with_name(f"{name}.a") for name in ("alpha", "beta", "gamma")), "--version", "1.0"
    )
    assert rows("identify", store, common[1]) == rows("identify", *common)


def test_refusals(common, tmp_path):
    db, target = common
    assert "no index was given" in refusal("identify", target, target)
    assert "absent.db" in refusal("identify", tmp_path / "absent.db", target)
    assert "holds no binary" in refusal("identify", db, tmp_path, "--format", "cyclonedx")
    refusal("identify", db, target, "--format", "spdx", status=2)
    refusal("identify", db, target, "--format", "cyclonedx", "--json", status=2)


def test_cyclonedx_is_valid_whatever_the_names(common, make, db):
    name = 'a"\\\x1b[2J\udcff<é>'
    labels = "--library", name, "--version", "1+0", "--cpe", r"acme:c\+\+"
    output("index", db, common[0].with_name("alpha.a"), *labels)
    output("index", db, common[0].with_name("beta.a"), "--version", "9" * 2000)
    native = make.program("native", ALPHA, BETA, cpu="x86_64")
    targets = [native, native, make.program("plain", OWN)]
    text = output("identify", db, *targets, "--format", "cyclonedx")
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    assert "\x1b" not in text + output("identify", db, common[1])

    bill = json.loads(text)
    components = {component["bom-ref"]: component for component in bill["components"]}
    hashes = [component["hashes"][0]["content"] for component in bill["components"] if component["type"] == "file"]
    assert hashes == [hashlib.sha256(path.read_bytes()).hexdigest() for path in targets]
    assert [components[link["ref"]]["name"] for link in bill["dependencies"]] == [str(native)] * 2
    inside = [components[reference] for reference in bill["dependencies"][0]["dependsOn"]]
    expected = [(name.replace("\udcff", "\\xff"), "1+0"), ("beta", None)]
    assert [(library["name"], library.get("version")) for library in inside] == expected
    purl = PackageURL.from_string(inside[0]["purl"])
    assert (purl.type, purl.name[:7], purl.version) == ("generic", name[:7], "1+0")
    assert inside[0]["cpe"] == r"cpe:2.3:a:acme:c\+\+:1\+0:*:*:*:*:*:*:*"


def libraries_in(db, target):
    bill = json.loads(output("identify", db, target, "--format", "cyclonedx"))
    return [component for component in bill["components"] if component["type"] == "library"]


def test_a_distributions_purl_is_only_for_its_own_build(make, store, tmp_path):
    own = make.program("libexpat.so.1", stating("2.5.0"), BETA, cpu="x86_64", strip=False)
    control = "Package: libexpat1\nSource: expat\nVersion: 2.5.0-1+deb12u1\n"
    (tmp_path / "a.deb").write_bytes(deb({"lib/libexpat.so.1": own.read_bytes()}, control))
    output("index", store, tmp_path / "a.deb")
    output("db", "copy", store, tmp_path / "copy.db")
    output("db", "pack", tmp_path / "copy.db", tmp_path / "packed.db")
    cpe = "cpe:2.3:a:libexpat_project:libexpat:{}:*:*:*:*:*:*:*".format

    def names(db, target):
        (library,) = libraries_in(db, target)
        return library["version"], library["cpe"], library["purl"]

    purl = "pkg:deb/debian/expat@2.5.0-1%2Bdeb12u1?arch=source&distro=debian-12"
    for db in store, tmp_path / "packed.db":
        assert names(db, own) == ("2.5.0-1+deb12u1", cpe("2.5.0"), purl)
    patched = make.program("patched", stating("2.5.0"), BETA.replace("return x; }", "return x + 1; }"), cpu="x86_64")
    assert names(store, patched) == ("2.5.0", cpe("2.5.0"), "pkg:generic/expat@2.5.0")
    assert names(store, make.program("later", stating("2.6.1"), BETA)) == (
        "2.6.1",
        cpe("2.6.1"),
        "pkg:generic/expat@2.6.1",
    )


def test_adding_again_sets_the_cpe_and_the_purl(make, store):
    archive, target = make.archive("curl", stating("7.1")), make.program("target", stating("8.0"))

    def names(*options):
        output("index", store, archive, "--version", "7.1", *options)
        (library,) = libraries_in(store, target)
        others = [each["value"] for each in library["properties"] if each["name"] == "syft:cpe23"]
        return [cpe.partition(":*")[0] for cpe in (library.get("cpe", ""), *others)], library["purl"]

    assert names() == (["cpe:2.3:a:haxx:libcurl:8.0", "cpe:2.3:a:haxx:curl:8.0"], "pkg:generic/curl@8.0")
    assert names("--purl", "pkg:conan/fork@7.1", "--cpe", "none") == ([""], "pkg:conan/fork@8.0")
    assert names("--cpe", "cpe:2.3:o:acme:fork:7.1:*") == (["cpe:2.3:o:acme:fork:8.0"], "pkg:conan/fork@8.0")


@pytest.mark.parametrize(
    "option",
    ["cpe=zlib", "cpe=a:b:c", "cpe=cpe:/a:b:c", "cpe=a:b+", "cpe=a:b\\", "purl=zlib", "purl=pkg:a/", "purl=pkg:a/b%2"],
)
def test_a_malformed_name_is_refused(common, db, option):
    assert ": is no " in refusal("index", db, common[1], f"--{option}", status=2)
    assert not db.exists()
