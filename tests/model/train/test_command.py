"""`ebm train` as a command: recipes, hub names and mpirun."""

import json
import os
import random
import shutil
import struct
import subprocess
from array import array
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
EBM = os.environ.get("EBM", ROOT / "build" / "ebm")
SHAPE = ["--layers=1", "--width=16", "--mlp-width=16", "--dimensions=16", "--pair-buckets=50", "--pairs=8"]
RECIPE = (
    "# All three.\ntranslation --steps 3\n\nmntp --steps 2 --lora 2  # adapters\ncgte --steps 4 --learning-rate 0.01"
)


@pytest.fixture
def run(tmp_path):
    """Runs ebm in a folder that holds corpus.tsv and recipe.txt."""
    rng = random.Random(0)
    rows = [
        f"{'train' if key > 9 else 'validation'}\tp{key // 10}\tx86_64-gcc-{level}\t{key:x}\t5\t"
        + " ".join(f"#{rng.randrange(30)}" for _ in range(20))
        for key in range(50)
        for level in ("O0", "O3")
    ]
    (tmp_path / "corpus.tsv").write_text("\n".join(["#ebm-corpus 1 sentence 1", *rows]))
    (tmp_path / "recipe.txt").write_text(RECIPE)

    def run(*arguments, launcher=(), **variables):
        command = [*launcher, EBM, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True, timeout=300
        )

    return run


def train(run, *arguments, **settings):
    done = run("train", "corpus.tsv", *SHAPE, "--json", *arguments, **settings)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def weights(folder):
    data = (folder / "model.safetensors").read_bytes()
    return data[8 + struct.unpack_from("<Q", data)[0] :]


def test_a_recipe_is_its_stages_in_turn(run, tmp_path):
    reports = [report for report in train(run, "-o", "all", "--recipe", "recipe.txt") if report["mrr"]]
    assert [(report["stage"], report["step"]) for report in reports] == [("translation", 3), ("mntp", 2), ("cgte", 4)]
    assert list(reports[-1]["mrr"]) == ["O0-O3"]
    train(run, "-o", "1", "--stage=translation", "--steps=3", "--dtype=f32")
    train(run, "-o", "2", "--stage=mntp", "--steps=2", "--dtype=f32", "--model=1", "--lora=2")
    train(run, "-o", "3", "--steps=4", "--learning-rate=0.01", "--model=2")
    assert weights(tmp_path / "all") == weights(tmp_path / "3")
    assert [json.loads((tmp_path / name / "config.json").read_text())["is_causal"] for name in "123"] == [
        True,
        False,
        False,
    ]

    assert run("train", "corpus.tsv", "-o", "all", "--recipe", "recipe.txt").returncode == 1
    shutil.rmtree(tmp_path / "all" / "2-mntp")
    train(run, "-o", "all", "--recipe", "recipe.txt", "--resume")
    assert weights(tmp_path / "all") == weights(tmp_path / "3")


def test_a_paused_run_goes_on_to_the_same_weights_and_count_of_tokens(run, tmp_path):
    options = ["--steps=3", "--drop-words=0", "--drop-blocks=0"]
    (whole,) = train(run, "-o", "whole", *options, "--pause=10")
    parts = [train(run, "-o", "parts", *options, "--pause=1e-9", "--resume")[-1] for _ in range(3)]
    assert [(part["step"], part["paused"]) for part in parts] == [(1, True), (2, True), (3, False)]
    # A pair has two sentences of 20 words, and each word is common enough to be one token.
    assert [report["tokens"] for report in (*parts, whole)] == [steps * 8 * 2 * 20 for steps in (1, 2, 3, 3)]
    assert weights(tmp_path / "parts") == weights(tmp_path / "whole")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cgte --steps 1\nmlm --steps 1", "recipe.txt: stage 2: the stage must be"),
        ("cgte --steps 1\ncgte", "recipe.txt: stage 2: training needs a budget"),
        ("cgte --steps 1\ncgte --step-count 1", "unknown option --step-count"),
        ("cgte --steps 1 --pause 1", "recipe.txt: --pause cannot go with a recipe"),
        ("# nothing", "recipe.txt: has no stages"),
        ("\0", "recipe.txt: is not a recipe"),
    ],
)
def test_a_faulty_recipe_is_refused_before_it_starts(text, message, run, tmp_path):
    (tmp_path / "recipe.txt").write_text(text)
    done = run("train", "corpus.tsv", "-o", "out", "--recipe", "recipe.txt")
    assert done.returncode in (1, 2)
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_a_hub_name_is_found_in_the_cache(run, tmp_path):
    arguments = ["embed", "--text", "recipe.txt", "--json"]
    absent = run(*arguments, "--model", "owner/small", HF_HUB_CACHE=str(tmp_path))
    assert absent.returncode == 1
    assert "hf download owner/small" in absent.stderr
    repository = tmp_path / "models--owner--small"
    shutil.copytree(ROOT / "models" / "default", repository / "snapshots" / "abc123")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("abc123")
    found = run(*arguments, "--model", "owner/small", HF_HUB_CACHE=str(tmp_path))
    assert found.returncode == 0
    assert found.stdout == run(*arguments, "--precision=f32").stdout
    older = {"HUGGINGFACE_HUB_CACHE": str(tmp_path), "HF_HOME": "absent"}
    assert run(*arguments, "--model", "owner/small", HF_HUB_CACHE="", **older).stdout == found.stdout
    assert run(*arguments, "--model", "owner/small", HF_HUB_CACHE="absent", **older).returncode == 1


@pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")
def test_two_ranks_of_two_micro_batches_update_as_one_big_batch(run, tmp_path):
    options = ["--recipe", "recipe.txt", "--f32", "--dtype=f32"]
    alone = train(run, "-o", "alone", *options, "--threads=1")
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n", "2"]
    together = train(run, "-o", "together", *options, "--threads=2", "--memory=0", launcher=launcher)
    assert [report["stage"] for report in together if report["mrr"]] == ["translation", "mntp", "cgte"]
    assert alone[-1]["mrr"] == pytest.approx(together[-1]["mrr"], abs=0.01)
    first, second = (array("f", weights(tmp_path / name)) for name in ("alone", "together"))
    assert max(abs(a - b) for a, b in zip(first, second, strict=True)) < 1e-3


@pytest.mark.parametrize("name", ["../model.safetensors", "absent.safetensors", 7])
def test_an_index_of_shards_names_files_in_its_own_folder(name, run, tmp_path):
    folder = shutil.copytree(ROOT / "models" / "default", tmp_path / "sharded")
    (folder / "model.safetensors").rename(tmp_path / "model.safetensors")
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"model.norm.weight": name}}))
    done = run("embed", "--text", "recipe.txt", "--model", "sharded")
    assert done.returncode == 1
    assert ("absent.safetensors: No such file" if name == "absent.safetensors" else "weight_map") in done.stderr
