"""`ebm embed`."""

from pathlib import Path

import numpy as np
import pytest

from emulation import write_corpus
from harness import TARGETS, output, refusal, rows, tool


@pytest.mark.parametrize("cpu", TARGETS)
def test_a_file_gives_the_vectors_of_its_sentences(built, tmp_path, cpu):
    path = built / f"{cpu}.stripped"
    functions, embedded = rows("functions", path, "--sentences"), rows("embed", path, "--alone")
    assert {tuple(row) for row in embedded} == {("address", "name", "vector")}
    assert [row["address"] for row in embedded] == [row["address"] for row in functions]
    # In reverse, to show that a vector does not depend on its neighbours either.
    (tmp_path / "text").write_text("".join(row["sentence"] + "\n" for row in reversed(functions)))
    assert rows("embed", "--text", tmp_path / "text") == [{"vector": row["vector"]} for row in reversed(embedded)]


def test_a_wrapper_is_described_with_what_it_wraps(tmp_path):
    work = "static int work(int *v, int n) { int s = 0; while (n--) s = s * 31 + (v[n] ^ v[n] >> 7); return s; }\n"
    other = "static int other(int *v, int n) { return v[3] > n ? v[n] / 10 : v[1] << 4; }\n"
    wrappers = "int first(int *v, int n) { return work(v, n); }\nint second(int *v, int n) { return other(v, n); }\n"
    (tmp_path / "a.c").write_text(work + other + wrappers)

    def vectors(level, *flags):
        tool("cc", level, "-c", tmp_path / "a.c", "-o", tmp_path / "a.o")
        return {row["name"]: np.array(row["vector"]) for row in rows("embed", tmp_path / "a.o", *flags)}

    alone, blended, inlined = vectors("-O0", "--alone"), vectors("-O0"), vectors("-O2")
    assert np.array_equal(alone["first"], alone["second"]) and np.array_equal(alone["work"], blended["work"])
    for name, rival in ("first", "second"), ("second", "first"):
        assert blended[name] @ inlined[name] > blended[rival] @ inlined[name] + 0.2


def test_names_do_not_reach_the_model(built):
    named, stripped = (rows("embed", built / f"arm64.{kind}") for kind in ("elf", "stripped"))
    assert [row["vector"] for row in named] == [row["vector"] for row in stripped]


def test_numpy_reads_the_same_unit_vectors(built, tmp_path):
    assert output("embed", built / "arm.elf", "-o", tmp_path / "x.npy") == ""
    saved = np.load(tmp_path / "x.npy")
    assert saved.dtype == np.float32
    assert np.array_equal(saved, np.float32([row["vector"] for row in rows("embed", built / "arm.elf")]))
    assert np.allclose(np.linalg.norm(saved, axis=1), 1, atol=1e-5)
    assert "absent/x.npy: No such file" in refusal("embed", built / "arm.elf", "-o", tmp_path / "absent/x.npy")


def test_each_line_of_text_is_a_row(tmp_path):
    first, blank, last = rows("embed", "--text", "-", input="ret\r\n\nret")
    assert first == last != blank
    assert rows("embed", "--text", "-", input="") == []
    assert "standard input: is not text" in refusal("embed", "--text", "-", input="a\0b\n")
    assert "Is a directory" in refusal("embed", "--text", tmp_path)


def test_a_model_for_another_sentence_is_refused_for_files(built, make_model, tmp_path):
    model, path = make_model(sentence_version=999), built / "x86_64.elf"
    for words in ("embed", path), ("match", path, path), ("index", tmp_path / "new.db", path, path):
        assert f"{model}: was trained on sentence version 999" in refusal(*words, "--model", model)
    assert len(rows("embed", "--text", "-", "--model", model, input="ret\n")) == 1


def test_functions_needs_no_model(built):
    assert output("functions", built / "x86.elf", "--model", "/absent") == output("functions", built / "x86.elf")


def test_a_checkpoint_runs_in_f32_and_the_built_in_model_in_int8(built, tmp_path):
    def vectors(*words):
        return np.float32([row["vector"] for row in rows("embed", built / "x86_64.elf", *words)])

    checkpoint = ["--model", Path(__file__).parents[2] / "models/default"]
    exact, rounded = vectors("--precision=f32"), vectors("--precision=int8")
    assert np.array_equal(vectors(), rounded)
    assert np.allclose(vectors(*checkpoint), exact, atol=1e-6, rtol=0)
    assert np.allclose(vectors(*checkpoint, "--precision=int8"), rounded, atol=1e-6, rtol=0)
    assert (exact * rounded).sum(axis=1).min() > 0.999

    # Only a transformer's layers are in int8, and the built-in model need have none.
    output("train", write_corpus(tmp_path / "corpus.tsv"), "-o", tmp_path / "model", "--steps=1", "--pairs=2")
    exact, rounded = (vectors("--model", tmp_path / "model", *words) for words in ([], ["--precision=int8"]))
    assert np.array_equal(vectors("--model", tmp_path / "model", "--precision=f32"), exact)
    assert (exact * rounded).sum(axis=1).min() > 0.999
    has_int8 = bool({"avx2", "asimddp"} & set(Path("/proc/cpuinfo").read_text().split()))
    assert (np.abs(exact - rounded).max() > 1e-5) == has_int8
    assert "f32 or int8" in refusal("embed", built / "x86_64.elf", "--precision=int4", status=2)
