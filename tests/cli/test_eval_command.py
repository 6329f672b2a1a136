"""Checks `ebm eval` against NumPy, on programs whose functions are generated."""

import io
import json
import math
import random
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from harness import ROOT, compile_text, link, output, refusal, renamed, rows, run, symbols

O0, O2, ARM = "x86_64-clang-O0", "x86_64-clang-O2", "arm64-clang-O2"
PROJECTS = ("left", "right")
HEADER = "path\tstripped\tproject\tsetting\n"
PRELUDE = "int puts(const char *), rand(void), abs(int), putchar(int);\n"
FIGURES = ("mrr", "recall_at_1", "recall_at_10")


def function(name, body):
    return f"__attribute__((noinline)) int {name}(int *p, int n) {{ {body} return n; }}\n"


def make_source(project):
    """Both projects use the same names. Some functions are twins, and some are too small to count."""
    dice, text = random.Random(project), PRELUDE
    for number in range(30):
        steps = [
            f"if (p[{dice.randrange(4)}] > {dice.randrange(4)}) n += {dice.choice(['rand()', 'abs(n)', 'putchar(n)'])};"
            for _ in range(dice.randrange(2, 5))
        ]
        text += function(f"step{number}", " ".join(steps))
        text += function(f"twin{number}", " ".join(steps)) if number % 10 == 0 else ""
        text += function(f"small{number}", f"n += {number};") if number % 10 == 1 else ""
    return text


def build(folder, project, setting, source):
    """Yields the build's line of a manifest."""
    cpu, _, level = setting.split("-")
    stem = folder / f"{project}-{setting}"
    link(folder, stem.name, "-Ttext=0x10000", compile_text(folder, stem.name, source, cpu, f"-{level}"))
    return f"{stem}.elf\t{stem}.stripped\t{project}\t{setting}\n"


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("eval")
    lines = [build(folder, project, setting, make_source(project)) for project in PROJECTS for setting in (O0, O2, ARM)]
    (folder / "manifest.tsv").write_text(HEADER + "".join(lines))
    return folder / "manifest.tsv"


def places(stem):
    """Name -> row in the stripped file, or None, for the functions that may be queries."""
    found = {int(row["address"], 16): i for i, row in enumerate(rows("functions", f"{stem}.stripped"))}
    blocks = {row["name"]: row["blocks"] for row in rows("functions", f"{stem}.elf")}
    return {name: found.get(address) for name, address in symbols(f"{stem}.elf").items() if blocks[name] >= 4}


def figures(ranks):
    ranks = np.array(ranks)
    return pytest.approx(dict(zip(FIGURES, np.mean([1 / ranks, ranks == 1, ranks <= 10], axis=1), strict=True)), 1e-5)


def cosine_ranks(folder, vectors, query, reference):
    """`vectors` gives the matrix of a build."""
    sides = {query: [], reference: []}
    for project in PROJECTS:
        known = {setting: places(folder / f"{project}-{setting}") for setting in sides}
        for setting, side in sides.items():
            matrix = np.float64(vectors(f"{project}-{setting}"))
            side += [matrix[known[setting][name]] for name in sorted(known[query].keys() & known[reference].keys())]
    asked, pool = (side / np.linalg.norm(side, axis=1, keepdims=True) for side in map(np.array, sides.values()))
    scores = asked @ pool.T
    return (scores >= scores.diagonal()[:, None] - 1e-12).sum(axis=1)


def test_the_model_alone_agrees_with_numpy(manifest):
    def vectors(name):
        return [row["vector"] for row in rows("embed", manifest.parent / f"{name}.stripped")]

    found = rows("eval", manifest, "--pools", "1000", "--evidence", "model")
    assert [(row["kind"], row["query"], row["reference"]) for row in found] == [
        ("optimisation", O0, O2),
        ("optimisation", None, None),
        ("architecture", ARM, O2),
        ("architecture", None, None),
    ]
    for row in found[::2]:
        ranks = cosine_ranks(manifest.parent, vectors, row["query"], row["reference"])
        assert (row["pool_wanted"], row["pool"], row["queries"], len(ranks)) == (1000, 66, 66, 66)
        assert row["model"] == figures(ranks)
        assert (ranks > 1).sum() >= 12, "twins tie, and ties count against"
        assert "anchors" not in row


def test_the_full_system_agrees_with_search(manifest, tmp_path):
    query, reference = manifest.parent / f"left-{ARM}", manifest.parent / f"left-{O2}"
    addresses = [row["address"] for row in rows("functions", f"{reference}.stripped")]
    # An index merges unnamed twins, so each gets a name of its own.
    (tmp_path / "names").write_text("".join(f"{address} f{i}\n" for i, address in enumerate(addresses)))
    output("index", tmp_path / "named.db", f"{reference}.stripped", "--functions", tmp_path / "names")
    results = rows("search", tmp_path / "named.db", f"{query}.stripped", "--top", "50")
    asked, pool, ranks = places(query), places(reference), []
    for name, place in asked.items():
        confidences = {match["name"]: match["confidence"] for match in results[place]["matches"]}
        scores = {other: confidences.get(f"f{row}", -1) for other, row in pool.items()}
        ranks.append(sum(score >= scores[name] for score in scores.values()))
    row, _ = rows("eval", manifest, "--projects", "left", "--pairs", "architecture", "--pools", "100")
    assert (row["pool"], row["full"]) == (33, figures(ranks))


@pytest.fixture(scope="module")
def noisy(manifest):
    """Build -> vectors that find about half the functions."""
    dice, made = np.random.default_rng(1), {}
    for project in PROJECTS:
        centres = {name: dice.normal(size=19) for name in sorted(places(manifest.parent / f"{project}-{O2}"))}
        for setting in O0, O2, ARM:
            stem = manifest.parent / f"{project}-{setting}"
            made[stem.name] = 1.3 * dice.normal(size=(len(rows("functions", f"{stem}.stripped")), 19))
            for name, place in places(stem).items():
                made[stem.name][place] += centres[name]
    return made


def save(folder, vectors):
    for name, matrix in vectors.items():
        np.save(folder / f"{name}.npy", matrix)
    return ("--vectors", folder, "--evidence", "model")


@pytest.mark.parametrize(("dtype", "order", "scale"), [("<f4", "C", 1), (">f8", "F", 1e100), ("<f2", "C", 1e-4)])
def test_outside_vectors_agree_with_numpy(manifest, noisy, tmp_path, dtype, order, scale):
    vectors = {name: np.array(matrix * scale, dtype, order=order) for name, matrix in noisy.items()}
    first, second, mean = rows(
        "eval", manifest, *save(tmp_path, vectors), "--pools", "100", "--pairs", f"{O0}:{O2},{O2}:{O0}"
    )
    assert first["model"] == figures(cosine_ranks(manifest.parent, vectors.get, O0, O2))
    assert second["model"] == figures(cosine_ranks(manifest.parent, vectors.get, O2, O0))
    assert mean["model"] == pytest.approx(
        {key: (first["model"][key] + second["model"][key]) / 2 for key in FIGURES}, 1e-5
    )
    assert 0.2 < first["model"]["mrr"] < 0.8


def test_smaller_pools_are_fair_draws(manifest, noisy, tmp_path):
    """A query with b better rivals among all meets a hypergeometric number of them in a pool."""
    flags = (*save(tmp_path, noisy), "--pairs", "optimisation", "--pools", "12")
    ranks = cosine_ranks(manifest.parent, noisy.get, O0, O2)
    chances = [[math.comb(b, k) * math.comb(65 - b, 11 - k) / math.comb(65, 11) for k in range(12)] for b in ranks - 1]
    drawn = [rows("eval", manifest, *flags, "--seed", str(seed))[0] for seed in range(16)]
    assert {(row["pool"], row["queries"]) for row in drawn} == {(12, 66)}
    found = [row["model"]["mrr"] for row in drawn]
    assert len(set(found)) > 8
    assert np.mean(found) == pytest.approx(np.mean(chances @ (1 / np.arange(1, 13))), abs=0.02)
    assert rows("eval", manifest, *flags, "--queries", "5")[0]["queries"] == 5


def test_a_short_pool_is_filled_with_the_largest_other_functions(manifest, noisy, tmp_path):
    """The query build lacks the project `right`, whose functions so become fillers."""
    partial = tmp_path / "manifest.tsv"
    partial.write_text("".join(line for line in manifest.read_text().splitlines(True) if f"right-{O0}" not in line))
    flags = (*save(tmp_path, noisy), "--pairs", "optimisation", "--pools", "12,66,1000")
    plain, filled = (rows("eval", partial, *flags, *extra)[::2] for extra in ((), ("--fill-pools",)))
    asked, known = (places(manifest.parent / f"left-{setting}") for setting in (O0, O2))
    everything = np.concatenate([noisy[f"{project}-{O2}"] for project in PROJECTS])
    large = [*known.values(), *(len(noisy[f"left-{O2}"]) + i for i in places(manifest.parent / f"right-{O2}").values())]
    scores = noisy[f"left-{O0}"][[asked[name] for name in known]] @ everything.T / np.linalg.norm(everything, axis=1)
    is_ahead = scores >= scores[:, list(known.values())].diagonal()[:, None]
    assert [row["pool"] for row in plain] == [12, 33, 33]
    assert [(row["pool"], row["queries"]) for row in filled] == [(12, 33), (66, 33), (len(everything), 33)]
    assert filled[0] == plain[0]
    assert filled[1]["model"] == figures(is_ahead[:, large].sum(axis=1))
    assert filled[2]["model"] == figures(is_ahead.sum(axis=1))


def test_vectors_that_say_nothing_rank_last(manifest, noisy, tmp_path):
    for value in 0, 1:
        flags = save(tmp_path, {name: np.full_like(matrix, value) for name, matrix in noisy.items()})
        assert rows("eval", manifest, *flags, "--pools", "20")[0]["model"] == figures([20])


def test_ebms_own_vectors_score_as_the_model_does(manifest, tmp_path):
    for path in manifest.parent.glob("*.stripped"):
        output("embed", path, "-o", tmp_path / f"{path.stem}.npy")
    assert output("eval", manifest, "--vectors", tmp_path) == output("eval", manifest, "--threads", "1")


def test_a_few_queries_score_as_they_do_with_everything_embedded(manifest, make_model, tmp_path):
    model = make_model(sentence_version=1001)
    for path in manifest.parent.glob("*.stripped"):
        output("embed", path, "-o", tmp_path / f"{path.stem}.npy", "--model", model)
    flags = ("--queries", "25", "--pools", "10,20", "--evidence", "model")
    assert rows("eval", manifest, *flags, "--model", model) == rows("eval", manifest, *flags, "--vectors", tmp_path)


def test_the_listed_sentences_are_all_that_another_model_needs(manifest, noisy, tmp_path):
    flags = ("--queries", "15", "--pools", "10", "--seed", "3")
    listed = rows("eval", manifest, *flags, "--evidence", "model", "--list-sentences", "--sentence", "paper")
    builds = {f"{build['project']}-{build['setting']}": build["sentences"] for build in listed}
    assert builds.keys() == noisy.keys()
    for name, sentences in builds.items():
        functions = rows("functions", manifest.parent / f"{name}.stripped", "--sentences", "--sentence", "paper")
        assert all(each in (None, row["sentence"]) for each, row in zip(sentences, functions, strict=True))
    assert sum(each is not None for sentences in builds.values() for each in sentences) == 15 + 15 + 20
    whole = rows("eval", manifest, *flags, *save(tmp_path, noisy))
    part = {name: noisy[name] * [[each is not None] for each in sentences] for name, sentences in builds.items()}
    assert rows("eval", manifest, *flags, *save(tmp_path, part)) == whole
    assert all(None not in build["sentences"] for build in rows("eval", manifest, *flags, "--list-sentences"))
    assert "needs --json" in refusal("eval", manifest, "--list-sentences", status=2)


def encoded(matrix):
    stream = io.BytesIO()
    np.save(stream, matrix)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda matrix: b"", "is not a NumPy"),
        (lambda matrix: encoded(matrix)[:40], "is not a NumPy"),
        (lambda matrix: encoded(matrix)[:-1], "is cut short"),
        (lambda matrix: encoded(matrix).replace(b"'shape': (", b"'shape': (99999999"), "is cut short"),
        (lambda matrix: encoded(matrix).replace(b"'shape': (", b"'shape':(-"), "does not hold a matrix"),
        (lambda matrix: encoded(matrix[0]), "does not hold a matrix"),
        (lambda matrix: encoded(matrix[:, :, None]), "does not hold a matrix"),
        (lambda matrix: encoded(matrix.astype(object)), "does not hold float16"),
        (lambda matrix: encoded(matrix.astype(int)), "does not hold float16"),
        (lambda matrix: encoded(matrix[1:]), "has 35 rows, but 'ebm functions' lists 36"),
        (lambda matrix: encoded(matrix[:, :0]), "has vectors of 0 dimensions"),
        (lambda matrix: encoded(matrix[:, 1:]), "has vectors of 18 dimensions, but"),
        (lambda matrix: encoded(matrix * np.inf), "row 0 holds a number that is not finite"),
    ],
)
def test_bad_vectors_are_refused(manifest, noisy, tmp_path, spoil, cause):
    flags, path = save(tmp_path, noisy), tmp_path / f"right-{O2}.npy"
    path.write_bytes(spoil(noisy[path.stem]))
    assert refusal("eval", manifest, *flags).startswith(f"ebm: {path}: {cause}")


def evaluate_lines(folder, lines, *flags):
    (folder / "manifest.tsv").write_text(HEADER + "".join(lines))
    done = run("eval", folder / "manifest.tsv", "--pools", "100", "--json", *flags)
    assert done.returncode == 0, done
    return json.loads(done.stdout.splitlines()[0]), done.stderr


def test_a_string_that_spells_its_functions_name_is_no_evidence(tmp_path):
    def evaluate(text):
        """Twelve functions that differ only in the string that each prints."""
        body = 'if (p[0]) puts("{}"); if (p[1]) rand();'
        functions, lines = [function(f"check_{i}", body.format(text.format(i))) for i in range(12)], []
        for setting in O0, O2:
            random.Random(setting).shuffle(functions)
            lines.append(build(tmp_path, "kit", setting, PRELUDE + "".join(functions)))
        return evaluate_lines(tmp_path, lines)[0]

    fair = evaluate("check_{} failed")
    assert (fair["anchors"], fair["full"]) == (figures([1]), figures([1]))
    for text in "check_{}", r"check_{}\n":
        named = evaluate(text)
        assert named["anchors"] == figures([12])
        assert named["full"]["recall_at_1"] < 0.5


def test_undiscovered_functions_rank_last(manifest, tmp_path):
    """The truth has a function more than the stripped file."""
    source, extra = make_source("left"), function("extra", "if (p[0]) rand(); if (p[1]) puts(0); if (p[2]) rand();")
    lines = [build(tmp_path, "left", setting, source + extra) for setting in (O0, O2)]
    vectors = {f"left-{setting}": np.eye(37) for setting in (O0, O2)}
    assert evaluate_lines(tmp_path, lines, *save(tmp_path, vectors))[0]["model"] == figures([1])
    lines[0] = lines[0].replace(f"{tmp_path}/left-{O0}.stripped", f"{manifest.parent}/left-{O0}.stripped")
    vectors[f"left-{O0}"] = np.eye(37)[:36]
    row, _ = evaluate_lines(tmp_path, lines, *save(tmp_path, vectors))
    assert (row["undiscovered"], row["model"]) == (1, figures([1] * 33 + [34]))


def test_odd_builds_get_a_notice(manifest, tmp_path):
    lines = manifest.read_text().splitlines(keepends=True)[1:]
    row, notices = evaluate_lines(tmp_path, [re.sub(r"\t\S+\.stripped", "\t", line) for line in lines])
    assert "builds with no stripped twin: 6" in notices
    assert row == rows("eval", manifest, "--pools", "100")[0]
    row, notices = evaluate_lines(tmp_path, [line.replace(f"left-{O0}.elf", "absent") for line in lines])
    assert (row["pool"], notices) == (33, f"ebm: skipped {manifest.parent}/absent: No such file or directory\n")
    _, notices = evaluate_lines(tmp_path, [line.replace(f"-{O0}.stripped", f"-{O2}.stripped") for line in lines])
    assert "is it a stripped copy of that file?" in notices


def test_the_table_says_which_pool_was_used(manifest):
    flags = ("--pairs", "optimisation", "--pools", "10,100")
    lines = output("eval", manifest, *flags).splitlines()
    assert lines[0] == "Cross-optimisation, pool of 10"
    assert lines[5] == "Cross-optimisation, too few functions for a pool of 100: POOL is the size used"
    row = rows("eval", manifest, *flags)[2]
    cells = [float(cell) for cell in lines[7].split()[2:]]
    expected = [row[evidence][key] for evidence in ("model", "anchors", "full") for key in FIGURES]
    assert cells == pytest.approx([66, 0, 66, *expected], abs=0.00051)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--pairs levels", "a pair is SETTING:SETTING, optimisation,"),
        (f"--pairs {O0}:O9", "has no build in the setting 'O9'"),
        ("--projects left,middle", "has no project 'middle'"),
        ("--pools 1000,100", "--pools needs up to 8 rising sizes"),
        ("--pools 1", "--pools needs"),
        ("--pools 2,3,4,5,6,7,8,9,10", "--pools needs"),
        ("--evidence model,", "--evidence needs"),
        ("--colour setting", "--colour needs --map"),
        ("--vectors a --model b", "--vectors cannot go with"),
    ],
)
def test_wrong_usage(manifest, flags, complaint):
    assert complaint in refusal("eval", manifest, *flags.split(), status=2)


def test_help_and_manual_agree():
    manual = "".join((ROOT / "docs" / name).read_text() for name in ("training/evaluation.md", "commands.md"))
    assert [flag for flag in re.findall(r"--[a-z-]+", output("eval", "--help")) if flag not in manual] == []


def test_manifests_that_cannot_be_evaluated(manifest, tmp_path):
    assert "has no such pair of settings" in refusal("eval", manifest, "--pairs", "obfuscation")
    (tmp_path / "twice.tsv").write_text(manifest.read_text().replace("\tright\t", "\tleft\t"))
    assert f"has two builds of left in {O0}" in refusal("eval", tmp_path / "twice.tsv")


def draw(manifest, path, *flags):
    """Each mark's function, setting, colour and place."""
    output("eval", manifest, "--evidence", "anchors", "--map", path, *flags)
    marks = ElementTree.parse(path).findall(".//{*}circle")
    return [
        (*mark[0].text.split(", "), mark.get("fill"), float(mark.get("cx")), float(mark.get("cy"))) for mark in marks
    ]


def test_the_map_repeats_and_keeps_builds_together(manifest, tmp_path):
    marks = draw(manifest, tmp_path / "a.svg", "--projects", "left")
    draw(manifest, tmp_path / "b.svg", "--projects", "left", "--threads", "1")
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()
    names, spots = np.array([mark[0] for mark in marks]), np.array([mark[3:] for mark in marks])
    assert len(marks) == 99
    assert len({(mark[0], mark[2]) for mark in marks}) == len({mark[2] for mark in marks}) == 33
    distances = np.linalg.norm(spots[:, None] - spots, axis=2)
    assert distances[names[:, None] == names].mean() < distances.mean() / 2
    marks = draw(manifest, tmp_path / "c.svg", "--colour", "setting")
    assert len({mark[1:3] for mark in marks}) == len({mark[2] for mark in marks}) == 3


def test_names_stay_text_in_the_map(manifest, tmp_path):
    text = HEADER
    for setting in O0, O2:
        stem = manifest.parent / f"left-{setting}"
        path = renamed(stem.with_suffix(".elf"), tmp_path / setting, b"step17", b'<&"\x1b\xff>')
        text += f"{path}\t{stem}.stripped\tleft\t{setting}-<g>\n"
    (tmp_path / "manifest.tsv").write_text(text)
    marks = draw(tmp_path / "manifest.tsv", tmp_path / "map.svg")
    assert (r'<&"\x1b\xff>', f"{O0}-<g>") in {mark[:2] for mark in marks}
