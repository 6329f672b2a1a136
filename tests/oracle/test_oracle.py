"""Checks ebm against Hugging Face's libraries. $EBM names the program, which is build/ebm by default."""

import copy
import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers, trainers
from tokenizers.models import BPE

# On models this small, more threads only spin.
torch.set_num_threads(1)

ROOT = Path(__file__).parents[2]
EBM = Path(os.environ.get("EBM", ROOT / "build" / "ebm"))
SPECIAL = ["<addr>", "<byte>", "<str>", "<BLK>"]
WORDS = [*SPECIAL, "ld8.a0", "ld4.m", "st8.a1", "add.r", "if.eq.m", "call.g", "ret.r", "$strlen", "$strcpy", "aaaa"]
AWKWARD = [
    "  two  spaces   and more ",
    "in<addr>side <BLK><BLK> <BL <str>> <<byte>",
    "tab\there no\u00a0break soft\u00adhyphen \x7f \x01 é 漢字 🙂",
    "a aa aaa aaaaa aaaaaaaaaaa " + "ld8.a0" * 12,
    "ret.r\x02",
    "It's e\u0301 12345 x86_64,  0x1F;\t\t[rbp - 8] WE'LL   ",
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
    return model(torch.tensor([ids]), attention_mask=mask[None, None]).last_hidden_state[0]


def load_backbone(folder):
    model, report = transformers.AutoModel.from_pretrained(
        folder, attn_implementation="eager", output_loading_info=True
    )
    assert not report["missing_keys"]
    assert all(name.startswith(("ebm_head.", "lm_head.")) for name in report["unexpected_keys"])
    return model.float().eval()


@torch.no_grad()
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


def splitting_by(*steps, use_regex=False):
    return pre_tokenizers.Sequence([*steps, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=use_regex)])


def learn_tokenizer(folder, style="spaces", special=(*SPECIAL, "<BL")):
    """In the manner of ebm, Qwen2, Llama 3 or SmolLM2."""
    tokenizer = Tokenizer(BPE(ignore_merges=style == "llama"))
    digits = r"\p{N}{1,3}" if style == "llama" else r"\p{N}"
    pattern = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|" + digits
    pattern += r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    tokenizer.pre_tokenizer = {
        "spaces": splitting_by(pre_tokenizers.Split(" ", "removed")),
        "smol": splitting_by(pre_tokenizers.Digits(individual_digits=True), use_regex=True),
    }.get(style, splitting_by(pre_tokenizers.Split(Regex(pattern), "isolated")))
    if style == "qwen":
        tokenizer.normalizer = normalizers.NFC()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=370, special_tokens=list(special), initial_alphabet=alphabet)
    tokenizer.train_from_iterator([line.replace("\x02", "") for line in SENTENCES], trainer)
    saved = json.loads(tokenizer.to_str())
    if style == "llama":
        del saved["model"]["merges"][60:]  # The later tokens are now reached only as whole pieces.
    if style == "smol":
        del saved["model"]["vocab"]["Ă"]  # The byte 2.
    (folder / "tokenizer.json").write_text(json.dumps(saved))


# These heads have three frequencies: one is kept, one blended and one divided.
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 128,
}
# As in the real Qwen3, the heads together are wider than the model.
FAMILIES = {
    "Qwen2": ("Qwen2", {}),
    "Qwen3": ("Qwen3", {"head_dim": 10}),
    "Llama": ("Llama", {}),
    "Llama3": ("Llama", {"rope_scaling": LLAMA3}),
}


def random_checkpoint(folder, family, dtype=torch.float32, shard_size="1GB", **settings):
    torch.manual_seed(0)
    family, particulars = FAMILIES[family]
    shape = {"hidden_size": 36, "intermediate_size": 50, "num_attention_heads": 6, "num_key_value_heads": 2}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=371, num_hidden_layers=3, rope_theta=500.0, **shape, **copy.deepcopy(particulars), **settings
    )
    model = getattr(transformers, f"{family}ForCausalLM")(config)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.2 if parameter.dim() > 1 else 1)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard_size)
    return folder


def probe(folder, stage, sentences, tmp_path):
    """The sequences, their targets, the loss, and the hidden states and gradients by name."""
    output = tmp_path / "probe.safetensors"
    command = [EBM.with_name("oracle_probe"), folder, stage, output, *sentences]
    found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    sequences = [part.tolist() for part in torch.tensor(found["tokens"]).split(found["lengths"])]
    return sequences, torch.tensor(found["targets"]), found["loss"], load_file(output)


@pytest.mark.parametrize("style", ["learned", "default", "spaces", "qwen", "llama", "smol"])
def test_token_ids_equal_those_of_tokenizers(style, corpus, tmp_path):
    folder = tmp_path / "model"
    if style == "learned":
        train(corpus, folder)
    elif style == "default":
        shutil.copytree(ROOT / "models" / "default", folder)
        config = json.loads((folder / "config.json").read_text())
        config["ebm"]["token_limit"] = 1024
        (folder / "config.json").write_text(json.dumps(config))
    else:
        learn_tokenizer(random_checkpoint(folder, "Llama"), style)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    sequences, *_ = probe(folder, "cgte", SENTENCES + SPECIAL, tmp_path)
    assert sequences == [tokenizer.encode(line).ids for line in SENTENCES + SPECIAL]
    assert all(len(ids) == 1 for ids in sequences[len(SENTENCES) :])


def cgte_loss(vectors, temperature=0.05):
    queries, keys = vectors[0::2], vectors[1::2]
    own = torch.eye(len(queries), dtype=torch.bool)
    others = [(a @ b.T).masked_fill(own, -torch.inf) for a, b in ((queries, queries), (keys, queries), (keys, keys))]
    return torch.nn.functional.cross_entropy(
        torch.cat([queries @ keys.T, *others], 1) / temperature, torch.arange(len(queries))
    )


def check_sequences(stage, sequences, targets, sentences, tokenizer):
    plain = [tokenizer.encode(line, add_special_tokens=False).ids for line in sentences]
    if stage == "translation":
        settings = tokenizer.encode(" mips-gcc-O0 x86-gcc-O3 ", add_special_tokens=False).ids
        assert sequences == [a + settings + b for a, b in zip(plain[0::2], plain[1::2], strict=True)]
        assert targets.tolist() == [token for ids in sequences for token in [*ids[1:], -1]]
    elif stage == "mntp":
        seen, original = (torch.tensor([token for ids in part for token in ids]) for part in (sequences, plain))
        masked = (targets >= 0).roll(1)
        assert 0.08 < masked.float().mean() < 0.22
        assert torch.equal(seen, original.masked_fill(masked, tokenizer.token_to_id("_")))
        assert torch.equal(targets[targets >= 0], original[masked])
    else:
        assert sequences == plain


def check_parity(folder, stage, sentences, tmp_path, tolerance=1e-3):
    sequences, targets, loss, ours = probe(folder, stage, sentences, tmp_path)
    check_sequences(stage, sequences, targets, sentences, Tokenizer.from_file(str(folder / "tokenizer.json")))
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager").float()
    states = [hidden_states(model.model, ids, stage == "translation") for ids in sequences]
    if stage == "cgte":
        expected = cgte_loss(torch.nn.functional.normalize(torch.stack([each.mean(0) for each in states])))
    elif stage == "infonce":
        vectors = torch.nn.functional.normalize(torch.stack([each.mean(0) for each in states]))
        scores = vectors[0::2] @ vectors[1::2].T / 0.05
        expected = torch.nn.functional.cross_entropy(scores, torch.arange(len(scores)))
    else:
        expected = torch.nn.functional.cross_entropy(model.lm_head(torch.cat(states)), targets, ignore_index=-1)
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-4)
    theirs = {name: torch.zeros_like(x) if x.grad is None else x.grad for name, x in model.named_parameters()}
    theirs["states"] = torch.cat(states).detach()
    assert ours.keys() == theirs.keys()
    for name, tensor in theirs.items():
        assert (ours[name] - tensor).norm() <= tolerance * tensor.norm(), name


@pytest.mark.parametrize("stage", ["translation", "mntp", "cgte", "infonce"])
@pytest.mark.parametrize(("family", "tied"), [("Qwen2", True), ("Qwen3", True), ("Llama3", False)])
def test_states_losses_and_gradients_match(stage, family, tied, tmp_path):
    folder = random_checkpoint(tmp_path / "model", family, shard_size="50KB", tie_word_embeddings=tied)
    assert (folder / "model.safetensors.index.json").exists()
    learn_tokenizer(folder, "qwen")
    check_parity(folder, stage, SENTENCES, tmp_path)


@pytest.mark.skipif("EBM_ORACLE_MODEL" not in os.environ, reason="$EBM_ORACLE_MODEL names no pretrained checkpoint")
@pytest.mark.parametrize("stage", ["translation", "mntp", "cgte"])
def test_a_pretrained_checkpoint_matches(stage, tmp_path):
    """Thirty layers magnify rounding: PyTorch's own f32 gradients are up to 4e-4 from its f64 ones."""
    sentences = [*SENTENCES[:3], *SENTENCES[5:8]]
    check_parity(Path(os.environ["EBM_ORACLE_MODEL"]), stage, sentences, tmp_path, tolerance=3e-3)


@pytest.mark.parametrize(
    ("family", "tied", "lora"), [("Qwen2", True, 0), ("Qwen2", False, 4), ("Qwen3", True, 4), ("Llama3", True, 0)]
)
def test_fine_tuning_adds_our_tokens(family, tied, lora, corpus, tmp_path):
    start = random_checkpoint(tmp_path / "start", family, tie_word_embeddings=tied)
    learn_tokenizer(start, "qwen", special=["<|endoftext|>", "<str>"])
    folder = train(corpus, tmp_path / "model", "--model", start, "--lora", lora, "--token-limit", 1024)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert [tokenizer.encode(token).ids for token in SPECIAL] == [
        [370],
        [371],
        [1],
        [372],
    ]  # The first takes a spare row.
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    assert model.lm_head.weight.shape == (373, 36)
    original = transformers.AutoConfig.from_pretrained(start)
    assert (model.config.model_type, model.config.rope_parameters) == (original.model_type, original.rope_parameters)
    spelling = Tokenizer.from_file(str(start / "tokenizer.json")).encode("<BLK>").ids
    rows = model.lm_head.weight.float()
    torch.testing.assert_close(rows[372], rows[spelling].mean(0), atol=2e-3, rtol=0)
    torch.testing.assert_close(embed(folder, tmp_path), mean_vectors(folder, causal=False), atol=2e-5, rtol=0)


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize(
    ("family", "dtype"),
    [
        ("Qwen2", torch.float32),
        ("Qwen2", torch.bfloat16),
        ("Qwen3", torch.bfloat16),
        ("Llama", torch.float16),
        ("Llama3", torch.float32),
    ],
)
def test_we_read_what_transformers_saves(family, dtype, causal, tmp_path):
    learn_tokenizer(random_checkpoint(tmp_path, family, dtype, **({} if causal else {"is_causal": False})))
    torch.testing.assert_close(embed(tmp_path, tmp_path), mean_vectors(tmp_path, causal), atol=2e-5, rtol=0)


@pytest.mark.parametrize("rope", [LLAMA3, {"rope_type": "default"}, {"type": "default"}], ids=["llama3", "new", "old"])
def test_we_read_rope_as_older_releases_saved_it(rope, tmp_path):
    learn_tokenizer(random_checkpoint(tmp_path, "Llama"))
    config = json.loads((tmp_path / "config.json").read_text())
    config |= {"rope_theta": config.pop("rope_parameters")["rope_theta"], "rope_scaling": rope}
    (tmp_path / "config.json").write_text(json.dumps(config))
    torch.testing.assert_close(embed(tmp_path, tmp_path), mean_vectors(tmp_path, True), atol=2e-5, rtol=0)


@pytest.mark.parametrize(("dtype", "causal"), [("f16", False), ("bf16", True), ("f32", False)])
def test_transformers_reads_what_we_save(dtype, causal, corpus, tmp_path):
    folder = train(corpus, tmp_path / "model", "--dimensions", 0, "--dtype", dtype, *["--causal"] * causal)
    torch.testing.assert_close(embed(folder, tmp_path), mean_vectors(folder, causal), atol=2e-5, rtol=0)
    wrapped = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    direct = Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert wrapped(SENTENCES)["input_ids"] == [direct.encode(line).ids for line in SENTENCES]


@torch.no_grad()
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
