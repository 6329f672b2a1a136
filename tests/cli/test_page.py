"""--html, as Chromium shows it."""

import os
import re
import shutil
import struct

import pytest

from browser import Report, chromium
from harness import FIXTURES, compile_text, link, output, refusal, renamed, rows, run, symbols, tool
from libraries import Workshop
from libraries import source as library_source

LIBRARY_SOURCE = """
int puts(const char *);
__attribute__((noinline)) int greet(int n) { puts("hello from the second library"); return n * 0x51ed27 + 0x7731; }
int greet_twice(int n) { puts("once more, with feeling"); return greet(n) ^ greet(n + 0x4242); }
"""


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser:
        yield Report(browser)


@pytest.fixture
def report(tab):
    tab.complaints.clear()
    yield tab
    assert tab.complaints == []


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """The toolkit with another constant in hash_fnv, another string in purge_cache, and all its code moved."""
    folder = tmp_path_factory.mktemp("edited")
    source = (FIXTURES / "toolkit.c").read_text().replace("0x01000193", "0x01000197").replace("is empty", "is bare")
    link(folder, "edited", compile_text(folder, "second", LIBRARY_SOURCE), compile_text(folder, "toolkit", source))
    return folder


@pytest.fixture(scope="module")
def across(built, tmp_path_factory):
    """A page that matches ARM64 against x86-64, and the matches."""
    path = tmp_path_factory.mktemp("across") / "page.html"
    return path, rows("match", built / "x86_64.elf", built / "arm64.stripped", "--html", path)


def shown_by_command(path, function):
    lines = re.findall(r"^  (0x[0-9a-f]+)  (.*)", output("show", path, function).split("Sentence:")[0], re.MULTILINE)
    return [(int(address, 16), text.replace("  ; ", " ; ")) for address, text in lines]


def test_the_page_has_what_the_command_prints(report, across, built):
    path, matches = across
    count = len(rows("functions", built / "arm64.stripped"))
    report.open(path)
    assert len(matches) >= 8
    assert report.tab.title() == "ebm match arm64.stripped"
    assert (report.figures()["functions"], report.figures()["named"]) == (str(count), str(len(matches)))
    named = [row for row in report.rows() if row["Library"] == "x86_64"]
    assert [(row["Address"], row["Name"]) for row in named] == [(row["address"], row["name"]) for row in matches]
    for row, match in zip(named, matches, strict=True):
        assert float(row["Confidence"]) == pytest.approx(match["confidence"], abs=0.00051)


def test_across_cpus_what_the_code_refers_to_lines_it_up(report, across, built):
    report.open(across[0]).filter("parse_level")
    assert report.lines("first") == shown_by_command(built / "x86_64.elf", "parse_level")
    # The stripped file's calls have the names that its twin's symbols give.
    assert report.lines("last") == shown_by_command(built / "arm64.elf", "parse_level")
    left, right = ([text.split(" ; ")[1] for _, text in report.lines(side, ".shared")] for side in ("first", "last"))
    assert left == right
    assert {'"whisper"', '"thunder"', "strcmp", "report_error"} <= set(left)
    assert report.texts(".gone, .new") == []


def test_on_one_cpu_what_changed_is_marked_and_what_moved_is_not(report, built, edited, tmp_path):
    output("match", built / "x86_64.elf", edited / "edited.stripped", "--html", tmp_path / "page.html")
    report.open(tmp_path / "page.html").filter("hash_fnv")
    assert (report.texts(".gone mark"), report.texts(".new mark")) == (["0x1000193"], ["0x1000197"])
    report.filter("purge_cache")
    assert len(report.lines("first", ".gone")) == len(report.lines("last", ".new")) == 1
    assert "empty" in report.texts(".gone mark") and "bare" in report.texts(".new mark")
    report.press("Enter", "n")
    assert "bare" in report.text(".step.current")
    report.filter("seal_secret")
    assert report.text("#differences").endswith(" 0 differences")
    assert report.lines("first") != report.lines("last")
    report.filter("no match")
    assert report.column("Name") == [
        f"sub_{symbols(edited / 'edited.elf')[name]:x}" for name in ("greet", "greet_twice")
    ]
    assert any("hello from the second library" in text for _, text in report.lines("first"))


def test_an_index_gives_the_code_of_files_that_are_gone(report, built, edited, tmp_path):
    """The index holds two files under one label, so only the file's own record tells which one a hit is from."""
    known, path = tmp_path / "known.db", tmp_path / "page.html"
    for source in built / "x86_64.elf", edited / "second.o":
        output("index", known, shutil.copy(source, tmp_path / "parts"))
    output("index", known, compile_text(tmp_path, "unused", "int unused(int n) { return n / 0x1234567; }"))
    (tmp_path / "parts").unlink()
    output("match", known, edited / "edited.stripped", "--html", path)
    report.open(path).filter("verify_packet")
    assert report.lines("first") == shown_by_command(built / "x86_64.elf", "verify_packet")
    report.filter("greet_twice")
    assert report.lines("first") == shown_by_command(edited / "second.o", "greet_twice")
    assert report.text("#differences").endswith(" 0 differences")


def test_a_damaged_stored_file_costs_only_its_own_disassembly(report, known, edited, tmp_path):
    output("index", known, edited / "second.o")
    known.damage_file(1)
    location = re.sub(r"^(postgresql://[^@/]*)@?", r"\1:hunter2@", str(known))
    done = run("match", location, edited / "edited.stripped", "--html", tmp_path / "page.html")
    assert (done.returncode, len(done.stderr.splitlines())) == (0, 1)
    assert "lacks some disassembly" in done.stderr
    assert "hunter2" not in (tmp_path / "page.html").read_text()
    report.open(tmp_path / "page.html").filter("hash_fnv")
    assert report.lines("first") == report.lines("last") == shown_by_command(edited / "edited.elf", "hash_fnv")
    assert report.filter("greet_twice").lines("first") == shown_by_command(edited / "second.o", "greet_twice")


@pytest.fixture(scope="module")
def two_libraries(built, edited):
    known = edited / "two.db"
    output("index", known, built / "x86_64.elf", "--library", "toolkit", "--version", "1.0")
    output("index", known, edited / "second.o")
    return known


def test_the_map_is_to_scale_and_follows_the_filter(report, two_libraries, edited, tmp_path):
    output("match", two_libraries, edited / "edited.stripped", "--html", tmp_path / "page.html")
    report.open(tmp_path / "page.html")
    sizes = [(row["Library"], int(row["Bytes"])) for row in report.rows()]
    for library in "toolkit", "second":
        share = sum(size for name, size in sizes if name == library) / sum(size for _, size in sizes)
        assert report.map_pixels(library) == pytest.approx(share, abs=0.03)
    box = report.tab.locator("canvas").bounding_box()
    report.tab.mouse.click(box["x"] + box["width"] - 20, box["y"] + box["height"] - 8)
    assert report.settled().text("#name") == report.column("Name")[-1]
    report.tab.click("#legend button:has-text('second')")
    assert report.column("Name") == ["greet", "greet_twice"]
    assert report.map_pixels("toolkit") == 0 < report.map_pixels("second")


def test_a_diff_marks_what_the_command_reports(report, built, edited, tmp_path):
    words = "diff", built / "x86_64.elf", edited / "edited.stripped", "--all"
    changes = rows(*words, "--html", tmp_path / "page.html")
    report.open(tmp_path / "page.html")
    assert report.figures() == {"changed": "2", "added": "2", "removed": "0", "same": "8"}
    listed = [(row["status"], row["old_address"] or "", row["new_address"]) for row in changes]
    assert [(row["Status"], row["Old"], row["New"]) for row in report.rows()] == listed
    assert report.column("Rank")[:5] == ["1", "2", "3", "4", ""]
    assert report.map_pixels("added", 0) == 0 < report.map_pixels("added", 1)
    for change in (row for row in changes if row["status"] == "changed"):
        report.filter(change["name"])
        for side, kind, key in ("first", ".gone", "old"), ("last", ".new", "new"):
            marked = [address for address, _ in report.lines(side, kind)]
            assert marked == [int(pair[key]["address"], 16) for pair in change["differences"]]
        assert report.texts(".step.current mark")
    assert "report_error" in report.filter("purge_cache").texts(".side:last-child a")
    assert report.filter("seal_secret").lines("first") == shown_by_command(edited / "edited.elf", "seal_secret")
    output("diff", edited / "edited.stripped", built / "x86_64.stripped", "--html", tmp_path / "page.html")
    report.open(tmp_path / "page.html").filter(f"removed {symbols(edited / 'edited.elf')['greet']:#x}")
    assert report.lines("first") == shown_by_command(edited / "edited.elf", "greet")


def test_identify_has_a_view_for_each_file_with_a_library(report, built, tmp_path):
    make, known, tree = Workshop(tmp_path), tmp_path / "known.db", tmp_path / "tree"
    alpha, beta = library_source("alpha"), library_source("beta")
    output("index", known, make.archive("alpha", alpha), make.archive("beta", beta), "--version", "1.0")
    output("index", known, make.archive("alpha-again", alpha), "--library", "alpha", "--version", "<i>")
    tree.mkdir()
    shutil.copy(make.program("one", beta, cpu="arm"), tree / "<i>one")
    shutil.copy(make.program("two", alpha, beta), tree / "two")
    shutil.copy(built / "mips.stripped", tree / "unrelated")
    page = tree / "page.html"
    # A file that is missing costs neither the page nor the other files.
    done = run("identify", known, tmp_path / "missing", tree, "--html", page)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    printed = [line.split(maxsplit=8) for line in done.stdout.splitlines()[2:-1]]
    report.open(page)
    *shown, unread = report.children("tbody tr")
    assert unread == [str(tmp_path / "missing"), "not read: No such file or directory"]
    assert report.figures()["not read"] == "1"
    assert [row[0] for row in shown] == [str(tree / "<i>one"), str(tree / "two"), ""]
    assert [row[1:5] + row[6:] for row in shown] == [[*row, ""][1:5] + [*row, ""][6:9] for row in printed]
    assert shown[1][-1].startswith("could be")
    assert (report.figures()["files read"], report.figures()["with a known library"]) == ("3", "2")
    assert "alpha" not in report.legend()
    report.tab.get_by_role("link", name="two").press("Enter")
    report.tab.wait_for_selector("#subject:text-is('two')")
    assert (report.legend()["alpha"], report.legend()["beta"]) == ("8", "8")
    assert report.filter("beta_3").texts(".string").count('"beta failed at step 3"') == 2

    (tree / "index.html").write_text("<!DOCTYPE html>the router's own")
    assert "input folder" in refusal("identify", known, tree, "--html", tree / "index.html", status=2)
    (tree / "two").unlink()
    (tree / "<i>one").unlink()
    assert run("identify", known, tree, "--html", page).returncode == 0
    assert report.open(page).text("#inputs") == "No file holds a known library."


def test_sorting_and_filtering(report, across):
    report.open(across[0])
    everything = report.rows()
    report.sort("Bytes")
    sizes = sorted(int(row["Bytes"]) for row in everything)
    assert [int(size) for size in report.column("Bytes")] == sizes[::-1]
    report.sort("Bytes")
    assert [int(size) for size in report.column("Bytes")] == sizes
    report.sort("Name")
    assert report.column("Name")[: len(across[1])] == sorted(match["name"] for match in across[1])
    assert report.filter("PORT read").column("Name") == ["read_port"]
    assert report.text("#count") == f"1 of {len(everything)} functions"
    assert report.filter(everything[3]["Address"]).rows() == [everything[3]]
    assert report.filter("(.*").rows() == []
    assert report.text("#code") == "No function to show."


def test_the_keyboard_is_enough(report, across):
    names = report.open(across[0]).column("Name")
    assert report.press("Home", "ArrowDown", "ArrowDown", "ArrowUp").text("#name") == names[1]
    assert report.press("End").text("#name") == names[-1]
    report.press("/", *"seal", "Enter", "Enter", "Tab")
    callee = report.text("a:focus")
    assert callee in {"hash_fnv", "report_error"}
    report.press("Enter").tab.wait_for_selector(f"#name:text-is('{callee}')")
    report.tab.go_back()
    report.tab.wait_for_selector("#name:text-is('seal_secret')")
    report.press("Escape")
    assert report.tab.evaluate("document.activeElement.id") == "table"


def test_dark_and_light(report, across):
    report.open(across[0])
    for scheme, is_light in ("dark", False), ("light", True):
        report.tab.emulate_media(color_scheme=scheme)
        style = report.tab.evaluate("({...getComputedStyle(document.body)})")
        paper, ink = (int(re.findall(r"\d+", style[key])[0]) for key in ("backgroundColor", "color"))
        assert (paper > ink) == is_light and abs(paper - ink) > 180


def test_text_from_a_binary_stays_text(report, built, tmp_path):
    names = {
        b"toolkit_main": (b"</script><i>", "</script><i>"),
        b"verify_packet": (b"<!--<script>", "<!--<script>"),
        b"parse_level": ("a\u202eb\u2028c".encode(), r"a\xe2\x80\xaeb\xe2\x80\xa8c"),
        b"purge_cache": (b"\xff\xc0\x80\xed\xa0\x80\xc3\xa9", r"\xff\xc0\x80\xed\xa0\x80" + "\xe9"),
        b"seal_secret": (b"${x}`\\\"'", "${x}`\\\"'"),
        b"report_error": (b"a\tb\nc\vd\fe&lt", r"a\x09b\x0ac\x0bd\x0ce&lt"),
        b"read_port": (b"__proto__", "__proto__"),
    }
    reference, target = tmp_path / "<b>known.elf", tmp_path / os.fsdecode(b"<img src=x onerror=alert(1)>\xff")
    shutil.copy(built / "x86_64.elf", reference)
    for old, (new, _) in names.items():
        renamed(reference, reference, old, new)
    string = "</script><svg onload=alert()>"
    renamed(reference, reference, b"toolkit: something went wrong", string.encode())
    renamed(built / "x86_64.stripped", target, b"toolkit: something went wrong", string.encode())
    output("index", tmp_path / "known.db", reference, "--library", "</script>", "--version", "@SCRIPT@")
    output("match", tmp_path / "known.db", target, "--html", tmp_path / "page.html")

    text = (tmp_path / "page.html").read_text(encoding="ascii")
    assert "<" not in re.search(r'<script id="report"[^>]*>(.*?)</script>\n<script>', text, re.DOTALL)[1]
    report.open(tmp_path / "page.html")
    assert {shown for _, shown in names.values()} <= set(report.column("Name"))
    assert report.tab.title() == r"ebm match <img src=x onerror=alert(1)>\xff"
    assert "</script>" in report.legend()
    report.filter("&lt")
    assert report.texts(".string").count(f'"{string}"') == 2
    assert report.text("#sides .text") == "</script> @SCRIPT@ \u203a <b>known.elf"
    report.filter("__proto__")
    assert names[b"report_error"][1] in report.texts("#code a")
    assert report.tab.locator("i, img, svg").count() == 0


def test_the_policy_admits_nothing_else(report, across, tmp_path):
    """As if markup had got through."""
    (tmp_path / "other.js").write_text("document.body.dataset.ran = 1")
    markup = '<script>document.body.dataset.ran = 1</script><script src="other.js"></script><p style="order: 7" id="x">'
    (tmp_path / "page.html").write_text(across[0].read_text().replace("</body>", markup))
    report.open(tmp_path / "page.html")
    assert report.tab.get_attribute("body", "data-ran") is None
    assert report.tab.evaluate("getComputedStyle(document.getElementById('x')).order") == "0"
    assert len([line for line in report.complaints if "Content Security Policy" in line]) == 3
    report.complaints.clear()


def test_a_long_table_and_a_long_function_are_drawn_in_part(report, built, tmp_path):
    """The addresses are past 2^53, where JavaScript's numbers are not exact."""
    base, count, length = 0xFFFFFFFF81000000, 20000, 5000
    code = b"".join(b"\xb8" + struct.pack("<I", i) + b"\xc3\xcc\xcc" for i in range(count))
    (tmp_path / "raw").write_bytes(code + b"\xff\xc0" * length + b"\xc3")
    (tmp_path / "list").write_text("".join(f"{base + 8 * i:#x} f{i}\n" for i in range(count + 1)))
    flags = "--arch", "x86_64", "--base", hex(base), "--functions", tmp_path / "list"
    output("match", built / "x86_64.elf", tmp_path / "raw", *flags, "--html", tmp_path / "page.html")
    report.open(tmp_path / "page.html")
    assert report.text("#count") == "20,001 functions"
    assert len(report.rows()) < 100
    report.tab.evaluate("document.getElementById('table').scrollTop = 240000")
    report.tab.click("#rows :text-is('f10005')")
    assert report.settled().lines("first") == [(base + 80040, "mov eax, 0x2715"), (base + 80045, "ret")]
    report.press("End")
    assert report.column("Name")[-1] == report.text("#name") == f"f{count}"
    assert 0 < len(report.lines("first")) < length / 2
    report.press("Enter", "End").tab.wait_for_selector(".side:has-text('ret')")
    assert report.lines("first")[-1] == (base + 8 * count + 2 * length, "ret")


def test_the_page_changes_no_other_output_and_threads_do_not_change_it(across, built, tmp_path):
    words = "match", built / "x86_64.elf", built / "arm64.stripped"
    assert output(*words, "--threads", "3", "--html", tmp_path / "page.html") == output(*words)
    assert (tmp_path / "page.html").read_bytes() == across[0].read_bytes()


def test_a_page_never_replaces_an_input(built, index, tmp_path):
    target, member = shutil.copy(built / "arm64.stripped", tmp_path), shutil.copy(built / "x86_64.o", tmp_path)
    tool("llvm-ar", "rcT", tmp_path / "thin.a", member)
    os.link(target, tmp_path / "alias.html")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for *words, page in [
        ("match", index, target, tmp_path / "alias.html"),
        ("match", index, target, index),
        ("match", index, target, f"{index}-wal"),
        ("match", tmp_path / "thin.a", target, member),
        ("match", index, tmp_path / "thin.a", member),
        ("diff", tmp_path / "thin.a", built / "x86_64.o", member),
    ]:
        assert re.match(f"ebm: {re.escape(str(page))}: .*another name", refusal(*words, "--html", page, status=2))
    assert {path: path.read_bytes() for path in before} == before


def test_a_page_is_written_whole_or_not_at_all(built, tmp_path):
    words = "match", built / "x86_64.elf", built / "arm64.stripped", "--html"
    assert "No such file" in refusal(*words, tmp_path / "missing/page.html")
    assert "not a regular file" in refusal(*words, tmp_path)
    page = tmp_path / "page.html"
    page.write_text("the page before")
    limited = ["env", "--ignore-signal=XFSZ", "prlimit", "--fsize=10000"]
    assert refusal(*words, page, prefix=limited) == f"ebm: {page}: File too large"
    assert run("match", page, built / "arm64.stripped", "--html", tmp_path / "other.html").returncode == 1
    assert list(tmp_path.iterdir()) == [page] and page.read_text() == "the page before"
