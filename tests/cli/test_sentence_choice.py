"""Which sentence a model is given."""

import pytest

from harness import output, refusal, rows


@pytest.fixture
def paper_model(make_model):
    return make_model(sentence_version=1001)


def sentences(path, *flags):
    return [row["sentence"] for row in rows("functions", path, "--sentences", *flags)]


def test_the_flag_or_the_model_picks_the_sentence(built, paper_model):
    path = built / "x86_64.elf"
    paper = sentences(path, "--sentence", "paper")
    assert any(" eax, " in each for each in paper)
    assert sentences(path, "--sentence", "default") == sentences(path) != paper
    assert sentences(path, "--model", paper_model) == paper
    address = rows("functions", path)[0]["address"]
    for flags in ("--sentence", "paper"), ("--model", paper_model):
        assert f"Sentence:\n  {paper[0]}\n" in output("show", path, address, *flags)


def test_a_corpus_records_its_sentence(built, tmp_path):
    (tmp_path / "manifest.tsv").write_text(f"path\tproject\tsetting\n{built}/arm64.elf\tkit\tO2\n")
    output("corpus", tmp_path / "manifest.tsv", "-o", tmp_path / "corpus.tsv", "--sentence", "paper")
    header, *lines = (tmp_path / "corpus.tsv").read_text().splitlines()
    assert header == "#ebm-corpus 1 sentence 1001"
    assert [line.split("\t")[5] for line in lines] == sentences(built / "arm64.elf", "--sentence", "paper")


def test_a_model_embeds_the_sentence_that_it_was_trained_on(built, paper_model):
    path = built / "mips.stripped"
    text = "\n".join(sentences(path, "--sentence", "paper"))
    expected = [row["vector"] for row in rows("embed", "--text", "-", "--model", paper_model, input=text)]
    assert [row["vector"] for row in rows("embed", path, "--alone", "--model", paper_model)] == expected


def test_both_sides_of_a_match_get_that_sentence(built, paper_model, tmp_path):
    """The weights are the default model's, so only the sentence can change a similarity."""
    known, same, other = built / "x86_64.elf", built / "x86_64.stripped", built / "arm64.stripped"
    output("index", tmp_path / "paper.db", known, "--model", paper_model)

    def similarities(reference, target, *flags):
        return [row["similarity"] for row in rows("match", reference, target, "--min-confidence", "0", *flags)]

    for reference in known, tmp_path / "paper.db":
        assert similarities(reference, same, "--model", paper_model) == pytest.approx([1] * 10, abs=0.002)
        assert similarities(reference, other, "--model", paper_model) != similarities(known, other)
    found = rows("search", tmp_path / "paper.db", same, "--model", paper_model)
    assert [row["matches"][0]["similarity"] for row in found] == pytest.approx([1] * 10, abs=0.002)


def test_a_model_never_gets_the_other_sentence(built, paper_model):
    path = built / "x86.elf"
    assert "trained on the default sentence" in refusal("embed", path, "--sentence", "paper")
    assert "trained on the paper's" in refusal("embed", path, "--model", paper_model, "--sentence", "default")
    assert "needs default or paper" in refusal("embed", path, "--sentence", "other", status=2)
