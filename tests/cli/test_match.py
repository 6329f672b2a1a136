"""`ebm match`."""

import json

import pytest

from harness import TARGETS, names_given, output, refusal, rows, symbols, tool


@pytest.mark.parametrize("cpu", TARGETS)
def test_an_x86_64_object_names_a_stripped_build_for_any_cpu(built, cpu):
    matches = rows("match", built / "x86_64.o", built / f"{cpu}.stripped")
    assert {tuple(row) for row in matches} == {
        (
            "address",
            "name",
            "reference_address",
            "similarity",
            "confidence",
            "alternatives",
            "inlined",
            "prototype",
            "source_file",
        )
    }
    assert names_given(matches).items() <= symbols(built / f"{cpu}.elf").items()
    assert len(names_given(matches)) == len(matches) >= 8
    reference = symbols(built / "x86_64.o")
    for row in matches:
        assert int(row["reference_address"], 16) == reference[row["name"]]
        assert 0 <= row["similarity"] <= 1 and 0.5 < row["confidence"] <= 1


def test_table_counts_the_names(built):
    header, *lines, summary = output("match", built / "x86_64.elf", built / "x86_64.stripped").splitlines()
    assert header.split() == ["ADDRESS", "CONFIDENCE", "SIMILARITY", "REFERENCE", "NAME"]
    assert {line.split()[-1] for line in lines} == symbols(built / "x86_64.elf").keys()
    assert summary == "Named 10 of 10 functions"


def test_min_confidence_is_the_threshold(built):
    words = ("match", built / "x86_64.elf", built / "mips.stripped", "--min-confidence")
    everything = rows(*words, "0")
    confidences = sorted({row["confidence"] for row in everything})
    threshold = (confidences[0] + confidences[-1]) / 2
    assert rows(*words, str(threshold)) == [row for row in everything if row["confidence"] >= threshold] != everything


def test_a_reference_needs_names(built):
    line = refusal("match", built / "x86_64.stripped", built / "arm64.stripped")
    assert "x86_64.stripped: has no function names" in line


def test_an_unnamed_reference_function_still_claims_its_twin(built, tmp_path):
    tool("llvm-objcopy", "--strip-symbol=hash_fnv", built / "x86_64.elf", tmp_path / "partly")
    truth = symbols(built / "x86_64.elf")
    del truth["hash_fnv"]
    assert names_given(rows("match", tmp_path / "partly", built / "x86_64.stripped", "--min-confidence", "0")) == truth


def test_an_index_gives_the_answers_of_its_file(built, index):
    direct = rows("match", built / "x86_64.elf", built / "ppc.stripped")
    indexed = rows("match", index, built / "ppc.stripped")
    assert [{key: row[key] for key in direct[0]} for row in indexed] == direct
    assert {(row["library"], row["version"]) for row in indexed} == {("toolkit", "1.0")}
    assert "is an index" in refusal("match", index, built / "ppc.stripped", "--reference-arch", "arm", status=2)


def test_search_ranks_candidates(built, index):
    found = rows("search", index, built / "arm64.stripped", "--top", "3")
    assert {row["matches"][0]["name"]: int(row["address"], 16) for row in found} == symbols(built / "arm64.elf")
    fields = ("name", "library", "version", "file", "reference_address", "similarity", "confidence", "sources")
    assert {tuple(hit) for row in found for hit in row["matches"]} == {fields}
    assert max(len(row["matches"]) for row in found) == 3
    assert rows("search", index, built / "arm64.stripped", "--top", "3", "--function", found[4]["address"]) == [
        found[4]
    ]


def test_answers_do_not_depend_on_threads(built, tmp_path):
    def answers(threads):
        database, target = tmp_path / f"{threads}.db", built / "mips.stripped"
        output("index", database, built / "x86_64.elf", built / "arm.elf", "--threads", threads)
        commands = [("functions", target), ("embed", target), ("match", database, target), ("search", database, target)]
        return json.dumps([rows(*words, "--threads", threads) for words in commands])

    assert answers("1") == answers("2") == answers("7")
