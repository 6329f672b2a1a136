"""--device cuda, on an emulated GPU, against the CPU."""

import json
import re
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from emulation import EMULATED, SHAPE, complaint, launch, on_gpu, records, write_corpus
from harness import names_given, output, refusal, rows, run, symbols


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("gpu") / "corpus.tsv")


@pytest.fixture(scope="module")
def small_model(corpus):
    output("train", corpus, "-o", corpus.with_name("model"), *SHAPE, "--steps=2")
    return corpus.with_name("model")


@pytest.fixture(scope="module")
def qwen3(small_model):
    """The small model with norms in place of its biases, and with Llama 3's RoPE too."""
    folder = shutil.copytree(small_model, small_model.with_name("qwen3"))
    tensors = {name: x for name, x in load_file(folder / "model.safetensors").items() if "proj.bias" not in name}
    for side, scales in zip("qk", np.float32(np.random.default_rng(0).uniform(0.5, 2, (2, 8))), strict=True):
        tensors[f"model.layers.0.self_attn.{side}_norm.weight"] = scales
    save_file(tensors, folder / "model.safetensors")
    rope = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
    changes = {"model_type": "qwen3", "rope_scaling": rope | {"original_max_position_embeddings": 64}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))
    return folder


@pytest.fixture
def embedding(small_model, tmp_path):
    (tmp_path / "lines").write_text("#1 #2 #3\n\n" + "#4 #5 " * 50 + "\n#1 #2 #3\n#6\n")
    return ["embed", "--text", tmp_path / "lines", "--model", small_model, "--json"]


def weights(folder):
    return np.concatenate([each.ravel() for _, each in sorted(load_file(folder / "model.safetensors").items())])


def test_every_kernel_matches_the_reference():
    results = records(on_gpu("selftest", "--json"))
    assert {row["backend"] for row in results} == {"cuda-f32", "cuda-bf16"}
    assert {row["kernel"] for row in results} == {row["kernel"] for row in rows("selftest")}
    assert all(row["passed"] for row in results)


def test_vectors_are_those_of_the_cpu(small_model, qwen3, tmp_path):
    """There are more sentences than are tokenised at a time."""
    lines = ["", "#7 #8 " * 70, *(f"#{i % 50} #{i // 50}" for i in range(1100)), "#0 #0"]
    (tmp_path / "lines").write_text("\n".join(lines))
    model = tmp_path / "model"
    output("train", small_model.with_name("corpus.tsv"), "-o", model, *SHAPE, "--steps=1", "--layers=0")
    for chosen, count in ((model, len(lines)), (small_model, 12), (qwen3, 12)):
        (tmp_path / "lines").write_text("\n".join(lines[:count]))
        words = ["embed", "--text", tmp_path / "lines", "--model", chosen, "--threads=1"]
        got = np.array([row["vector"] for row in records(on_gpu(*words, "--json"))])
        expected = np.array([row["vector"] for row in rows(*words)])
        assert got.shape == (count, 16)
        assert 0 < np.abs(got - expected).max() < 0.01


def test_an_index_made_on_the_gpu_serves_the_cpu(built, tmp_path):
    assert on_gpu("index", tmp_path / "known.db", built / "x86_64.elf").returncode == 0
    named = names_given(rows("match", tmp_path / "known.db", built / "x86_64.stripped"))
    assert named
    assert named.items() <= symbols(built / "x86_64.elf").items()


def test_evaluation_runs_on_the_gpu(built, small_model, tmp_path):
    manifest = tmp_path / "manifest.tsv"
    builds = [f"{built}/{cpu}.elf\ttoolkit\t{cpu}-clang-O2\n" for cpu in ("x86_64", "arm64")]
    manifest.write_text("".join(["path\tproject\tsetting\n", *builds]))
    words = ["eval", manifest, "--model", small_model]
    done = on_gpu(*words, "--json", EMULATED_LOG=1)
    assert [row.keys() for row in records(done)] == [row.keys() for row in records(run(*words, "--json"))] != []
    assert len(set(re.findall(r"launches (\d+)", done.stderr)[-2:])) == 2


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (None, ["--stage=cgte", "--memory=0"]),
        (None, ["--stage=translation", "--token-limit=40"]),
        ("small_model", ["--stage=mntp", "--lora=2"]),
        ("qwen3", ["--stage=cgte"]),
        ("small_model", ["--stage=cgte", "--drop-layers=1"]),
    ],
    ids=["cgte", "translation", "mntp", "qwen3", "no layers"],
)
def test_training_in_f32_follows_the_cpu(corpus, request, tmp_path, model, options):
    start = ["--model", request.getfixturevalue(model), "--learning-rate=0.003"] if model else []
    words = ["train", corpus, *SHAPE, *options, *start, "--f32", "--steps=3", "--checkpoint-steps=1"]
    got = records(on_gpu(*words, "--json", "-o", tmp_path / "gpu"))
    expected = rows(*words, "-o", tmp_path / "cpu")
    assert [row["loss"] for row in got] == pytest.approx([row["loss"] for row in expected], rel=1e-3)
    assert got[-1]["mrr"] == expected[-1]["mrr"]
    assert np.abs(weights(tmp_path / "gpu") - weights(tmp_path / "cpu")).mean() < 1e-6


def test_training_in_bfloat16_is_close_and_repeats_exactly(corpus, tmp_path):
    words = ["train", corpus, *SHAPE, "--steps=3"]
    (got,) = records(on_gpu(*words, "--json", "-o", tmp_path / "a"))
    records(on_gpu(*words, "--json", "-o", tmp_path / "b", "--threads=1"))
    (expected,) = rows(*words, "--f32", "-o", tmp_path / "cpu")
    assert got["loss"] == pytest.approx(expected["loss"], rel=0.02)
    assert (weights(tmp_path / "a") == weights(tmp_path / "b")).all()


@pytest.mark.unsanitized
@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
def test_each_rank_takes_its_own_gpu(corpus, tmp_path):
    words = ["train", corpus, *SHAPE, "--steps=2", "--f32"]
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2", EMULATED / "ebm"]
    done = launch(*mpirun, *words, "--device=cuda", "--json", "-o", tmp_path / "gpu", EMULATED_GPUS=2, EMULATED_LOG=1)
    assert sorted(re.findall(r"GPU (\d)", done.stderr)) == ["0", "1"]
    assert records(done)[-1]["loss"] == pytest.approx(rows(*words, "-o", tmp_path / "cpu")[-1]["loss"], rel=1e-3)


def test_without_a_gpu_there_is_one_line_and_no_output(corpus, built, tmp_path):
    assert "built without CUDA" in refusal("selftest", "--device=cuda")
    assert "cpu or cuda" in refusal("selftest", "--device=tpu", status=2)
    assert "compute capability 7" in complaint(on_gpu("selftest", EMULATED_CAPABILITY=7))
    for words in (["train", corpus, "--steps=1", "-o", tmp_path / "out"], ["index", tmp_path / "out", built / "x86.o"]):
        assert complaint(on_gpu(*words, EMULATED_GPUS=0)) == "ebm: no usable GPU: no CUDA-capable device is detected"
    assert not (tmp_path / "out").exists()


def test_too_little_memory_is_one_line(corpus, built, tmp_path):
    training = ["train", corpus, *SHAPE, "--steps=1", "-o", tmp_path / "out", "--pairs=200", "--mlp-width=512"]
    for words, size in ((["selftest"], 0), (["embed", built / "x86.o"], 2), (training, 4)):
        line = complaint(on_gpu(*words, EMULATED_MIB=size))
        assert re.fullmatch(rf"ebm: the GPU has too little memory: \d+ MiB more .* of its {size} MiB are free", line)


def test_a_faulty_kernel_stops_a_job(embedding):
    assert "fails the self-test: copy and zero" in complaint(on_gpu(*embedding, EMULATED_WRONG_LAUNCH=1))


def test_a_late_failure_gives_no_vectors_and_no_model(embedding, corpus, tmp_path):
    training = ["train", corpus, *SHAPE, "--steps=1", "--validation-pool=0", "-o", tmp_path / "out"]
    for words in (embedding, training):
        last = re.findall(r"launches (\d+)", on_gpu(*words, EMULATED_LOG=1).stderr)[-1]
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        assert complaint(on_gpu(*words, EMULATED_FAILED_LAUNCH=last)).startswith("ebm: the GPU failed: ")
    assert list((tmp_path / "out").iterdir()) == []
