"""Checks ebm against Hugging Face's libraries. $EBM names the program, which is build/ebm by default."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, pre_tokenizers, trainers
from tokenizers.models import BPE

ROOT = Path(__file__).parents[2]
EBM = os.environ.get("EBM", ROOT / "build" / "ebm")
SPECIAL = ["<addr>", "<byte>", "<str>", "<BLK>"]
WORDS = [*SPECIAL, "ld8.a0", "ld4.m", "st8.a1", "add.r", "if.eq.m", "call.g", "ret.r", "$strlen", "$strcpy", "aaaa"]
AWKWARD = [
    "  two  spaces   and more ",
    "in<addr>side <BLK><BLK> <BL <str>> <<byte>",
    "tab\there no\u00a0break soft\u00adhyphen \x7f \x01 é 漢字 🙂",
    "a aa aaa aaaaa aaaaaaaaaaa " + "ld8.a0" * 12,
    "ret.r",
]


def sentence(rng, length):
    numbers = [f"#{rng.randrange(300)}", f"+{8 * rng.randrange(40)}", f"#{rng.getrandbits(32):#x}"]
    return " ".join(rng.choices(WORDS + numbers, k=length))


SENTENCES = AWKWARD + [sentence(random.Random(length), length) for length in (2, 17, 40, 100)]


def ebm(*arguments):
    return subprocess.run([EBM, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def embed(folder, tmp_path):
    text = tmp_path / "sentences.txt"
    text.write_text("".join(line + "\n" for line in SENTENCES), encoding="utf-8")
    lines = ebm("embed", "--text", text, "--model", folder, "--json").splitlines()
    return torch.tensor([json.loads(line)["vector"] for line in lines])


def hidden_states(model, ids, causal):
    """The mask is explicit, so that the oracle does not rest on how a release reads is_causal."""
    mask = torch.full((len(ids), len(ids)), -torch.inf).triu(1) if causal else torch.zeros(len(ids), len(ids))
    with torch.no_grad():
        return model(torch.tensor([ids]), attention_mask=mask[None, None]).last_hidden_state[0]


def load_backbone(folder):
    model, report = transformers.AutoModel.from_pretrained(
        folder, attn_implementation="eager", output_loading_info=True
    )
    assert not report["missing_keys"]
    assert all(name.startswith(("ebm_head.", "lm_head.")) for name in report["unexpected_keys"])
    return model.float().eval()


def mean_vectors(folder, causal):
    model, tokenizer = load_backbone(folder), Tokenizer.from_file(str(folder / "tokenizer.json"))
    means = [hidden_states(model, tokenizer.encode(line).ids, causal).mean(0) for line in SENTENCES]
    return torch.nn.functional.normalize(torch.stack(means))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    rng = random.Random(0)
    rows = [
        f"train\tproject\t{setting}\t{key:x}\t5\t{sentence(rng, 30)}\n"
        for key in range(200)
        for setting in ("x86_64-gcc-O0", "x86_64-gcc-O2")
    ]
    path = tmp_path_factory.mktemp("corpus") / "corpus.tsv"
    path.write_text("#ebm-corpus 1 sentence 1\n" + "".join(rows))
    return path


def train(corpus, folder, *options):
    shape = "--layers 2 --width 32 --mlp-width 40 --heads 4 --key-heads 2 --vocabulary 500 --token-limit 512"
    ebm("train", corpus, "-o", folder, "--steps", 5, "--pairs", 8, *shape.split(), *options)
    return folder


@pytest.fixture(scope="module")
def our_tokenizer(corpus, tmp_path_factory):
    return train(corpus, tmp_path_factory.mktemp("trained"), "--dimensions", 0) / "tokenizer.json"


@pytest.fixture(scope="module")
def their_tokenizer(tmp_path_factory):
    tokenizer = Tokenizer(BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(" ", "removed"), pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=400, special_tokens=[*SPECIAL, "<BL"], initial_alphabet=alphabet)
    tokenizer.train_from_iterator(SENTENCES, trainer)
    path = tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"
    tokenizer.save(str(path))
    return path


@pytest.fixture
def default_tokenizer():
    return ROOT / "models" / "default" / "tokenizer.json"


@pytest.mark.parametrize("source", ["our_tokenizer", "their_tokenizer", "default_tokenizer"])
def test_token_ids_equal_those_of_tokenizers(source, request, tmp_path):
    """With no layers and one-hot embeddings, a vector is the count of each id. The other tests check their order."""
    path = request.getfixturevalue(source)
    tokenizer = Tokenizer.from_file(str(path))
    size = tokenizer.get_vocab_size()
    shutil.copy(path, tmp_path / "tokenizer.json")
    config = {"model_type": "llama", "vocab_size": size, "hidden_size": size, "num_hidden_layers": 0}
    config |= {"intermediate_size": 1, "num_attention_heads": 1, "head_dim": 2}
    (tmp_path / "config.json").write_text(json.dumps(config))
    weights = {"embed_tokens.weight": torch.eye(size, dtype=torch.half), "norm.weight": torch.ones(size)}
    save_file(weights, tmp_path / "model.safetensors")
    for line, vector in zip(SENTENCES, embed(tmp_path, tmp_path), strict=True):
        counts = torch.bincount(torch.tensor(tokenizer.encode(line).ids), minlength=size).float()
        torch.testing.assert_close(vector * counts.norm(), counts, atol=1e-3, rtol=0)
    assert all(len(tokenizer.encode(token).ids) == 1 for token in SPECIAL)


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize(
    ("family", "dtype"), [("Qwen2", torch.float32), ("Qwen2", torch.bfloat16), ("Llama", torch.float16)]
)
def test_we_read_what_transformers_saves(family, dtype, causal, their_tokenizer, tmp_path):
    torch.manual_seed(0)
    shape = {"hidden_size": 36, "intermediate_size": 50, "num_attention_heads": 6, "num_key_value_heads": 2}
    config = getattr(transformers, f"{family}Config")(vocab_size=410, num_hidden_layers=3, rope_theta=500.0, **shape)
    model = getattr(transformers, f"{family}ForCausalLM")(config)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.2 if parameter.dim() > 1 else 1)
    if not causal:
        config.is_causal = False
    model.to(dtype).save_pretrained(tmp_path)
    shutil.copy(their_tokenizer, tmp_path / "tokenizer.json")
    torch.testing.assert_close(embed(tmp_path, tmp_path), mean_vectors(tmp_path, causal), atol=2e-5, rtol=0)


@pytest.mark.parametrize(("dtype", "causal"), [("f16", False), ("bf16", True), ("f32", False)])
def test_transformers_reads_what_we_save(dtype, causal, corpus, tmp_path):
    folder = train(corpus, tmp_path / "model", "--dimensions", 0, "--dtype", dtype, *["--causal"] * causal)
    torch.testing.assert_close(embed(folder, tmp_path), mean_vectors(folder, causal), atol=2e-5, rtol=0)
    wrapped = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    direct = Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert wrapped(SENTENCES)["input_ids"] == [direct.encode(line).ids for line in SENTENCES]


def test_the_head_is_the_documented_formula(corpus, tmp_path):
    options = ["--dimensions", 24, "--head-width", 20, "--word-buckets", 0, "--pair-buckets", 0]
    folder = train(corpus, tmp_path / "model", *options, "--learning-rate", 0.05)
    model, tokenizer = load_backbone(folder), Tokenizer.from_file(str(folder / "tokenizer.json"))
    head = {name.removeprefix("ebm_head."): x.float() for name, x in load_file(folder / "model.safetensors").items()}
    for line, vector in zip(SENTENCES, embed(folder, tmp_path), strict=True):
        ids = tokenizer.encode(line).ids
        states = hidden_states(model, ids, causal=False)
        rows, counts = torch.tensor(ids).unique(return_counts=True)
        bag = ((1 + counts.log()) * head["bag.gains"][rows].exp()) @ head["bag.weight"][rows]
        bag = torch.nn.functional.rms_norm(bag, bag.shape, head["bag_norm.weight"], 1e-6)
        place = 2 * torch.tensor(1 + sum(map(bool, line.split(" ")))).log2()
        length = torch.lerp(head["lengths.weight"][int(place)], head["lengths.weight"][int(place) + 1], place.frac())
        inputs = torch.cat([states.mean(0), states.amax(0), bag])
        gate, up = (torch.cat([head["gate_proj.weight"], head["up_proj.weight"]]) @ inputs + length).chunk(2)
        expected = bag + head["down_proj.weight"] @ (torch.nn.functional.silu(gate) * up)
        torch.testing.assert_close(vector, expected / expected.norm(), atol=2e-5, rtol=0)


def test_transformers_loads_the_default_backbone():
    assert load_backbone(ROOT / "models" / "default").config.is_causal is False
