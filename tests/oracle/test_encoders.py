"""Checks the benchmark of Hugging Face encoders against ebm, which can run one kind of them itself."""

import re

import encoders
import numpy as np
import pytest
import torch
import transformers

from harness import EBM, FIXTURES, compile_object, link, output, rows

torch.set_num_threads(1)


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("encoders"), ["path\tstripped\tproject\tsetting\n"]
    for level in "O0", "O2":
        link(folder, level, compile_object(FIXTURES / "toolkit.c", folder / "toolkit.o", "x86_64", f"-{level}"))
        lines.append(f"{level}.elf\t{level}.stripped\ttoolkit\tx86_64-clang-{level}\n")
    (folder / "manifest.tsv").write_text("".join(lines))
    return folder / "manifest.tsv"


def test_a_model_scores_as_it_does_in_ebm_even_after_one_that_fails(manifest, tmp_path, capsys):
    output("corpus", manifest, "-o", tmp_path / "corpus.tsv", "--sentence=paper")
    shape = ["--layers=1", "--width=16", "--mlp-width=16", "--dimensions=0", "--token-limit=1024", "--dtype=f32"]
    output("train", tmp_path / "corpus.tsv", "-o", tmp_path / "model", *shape, "--steps=1", "--pairs=2")
    options = [f"--manifest={manifest}", f"--ebm={EBM}", "--pool=7", "--token-limit=1024", "--sentence=paper"]
    assert encoders.main([str(manifest.parent), str(tmp_path / "model"), *options]) == 1
    printed, complaints = capsys.readouterr()
    assert re.fullmatch(rf"encoders: {manifest.parent}: .*config.json.*\n", complaints)
    assert printed.startswith("MRR in a pool of 7, with 7 queries")
    sample = ["eval", manifest, "--pools=7", "--queries=7", "--evidence=model"]
    theirs, ours = (rows(*sample, *model)[0]["model"]["mrr"] for model in (["--model", tmp_path / "model"], []))
    assert theirs < ours
    figures = [float(each) for each in re.findall(r"\| (\d?\.\d{3}) ", printed)]
    assert figures == pytest.approx([theirs, theirs, ours, ours], abs=6e-4)


@pytest.mark.parametrize("family", ["Bert", "T5"])
def test_a_vector_is_the_mean_of_a_sentences_own_states(family, tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "mov", "ret"]
    transformers.BertTokenizer({word: number for number, word in enumerate(words)}).save_pretrained(tmp_path)
    shape = {"vocab_size": 7, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.AutoModel.from_config(getattr(transformers, f"{family}Config")(**shape)).eval()
    model.save_pretrained(tmp_path)
    vectors = encoders.Encoder(str(tmp_path), "cpu", "float32", 6).embed({"ret", "mov " * 9, "mov " * 4 + "ret"})
    alone = (model.encoder if family == "T5" else model)(torch.tensor([[2, 6, 3]])).last_hidden_state
    assert np.allclose(vectors["ret"], alone[0].mean(dim=0).detach(), atol=1e-5)
    assert np.array_equal(vectors["mov " * 9], vectors["mov " * 4 + "ret"])
