"""Scores Hugging Face encoders on the paper's test libraries, beside ebm's own model on the same functions.

A vector is the mean of the last hidden states, with no tuning. docs/training/evaluation.md has the method.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import transformers
from compare import ROOT
from numpy.typing import NDArray
from paper_table import PAIRS, Scores, add_sample_options, eval_options, format_table

MANIFEST = Path.home() / ".cache/ebm/test-libraries/manifest.tsv"
SENTENCES = {"paper": "the paper's", "default": "ebm's"}
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 2048, 32768


class Encoder:
    def __init__(self, name: str, device: str, dtype: str, token_limit: int) -> None:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        # AutoTokenizer may put a family's usual way of splitting in place of the file's.
        kind = transformers.PreTrainedTokenizerFast if hasattr(config, "ebm") else transformers.AutoTokenizer
        self.tokenizer: Any = kind.from_pretrained(name, trust_remote_code=False)
        model = transformers.AutoModel.from_pretrained(name, dtype=getattr(torch, dtype), trust_remote_code=False)
        self.model = (model.get_encoder() if config.is_encoder_decoder else model).to(device).eval()
        self.device = torch.device(device)
        self.batch_tokens = CPU_BATCH_TOKENS if self.device.type == "cpu" else GPU_BATCH_TOKENS
        positions = getattr(config, "max_position_embeddings", token_limit)
        self.token_limit = min(token_limit, positions, self.tokenizer.model_max_length)

    def mean_states(self, batch: list[list[int]]) -> NDArray[np.float32]:
        """The longest comes first. Padding goes on the right and is masked, so a model needs no token for it."""
        longest, padding = len(batch[0]), self.tokenizer.pad_token_id or 0
        tokens = torch.tensor([each + [padding] * (longest - len(each)) for each in batch], device=self.device)
        lengths = torch.tensor([[len(each)] for each in batch], device=self.device)
        real = torch.arange(longest, device=self.device) < lengths
        with torch.inference_mode():
            states = self.model(input_ids=tokens, attention_mask=real.long()).last_hidden_state.float()
        return np.asarray(((states * real[..., None]).sum(dim=1) / lengths).cpu())

    def embed(self, sentences: set[str]) -> dict[str, NDArray[np.float32]]:
        """Sentences that are cut to the same tokens get the very same vector, so that they tie."""
        texts = sorted(sentences)
        encoded = self.tokenizer(texts, truncation=True, max_length=self.token_limit)["input_ids"]
        waiting = sorted({tuple(each) for each in encoded if each}, key=lambda each: (-len(each), each))
        vectors: dict[tuple[int, ...], NDArray[np.float32]] = {}
        while len(vectors) < len(waiting):
            count = max(1, self.batch_tokens // len(waiting[len(vectors)]))
            batch = waiting[len(vectors) : len(vectors) + count]
            vectors.update(zip(batch, self.mean_states([list(each) for each in batch]), strict=True))
            if sys.stderr.isatty():
                print(f"{len(vectors)} of {len(waiting)} sentences", end="\r", file=sys.stderr)
        return {text: vectors[tuple(each)] for text, each in zip(texts, encoded, strict=True) if each}


def evaluate(given: argparse.Namespace, *options: str) -> Scores:
    """ebm says itself why it failed."""
    command = [given.ebm, "eval", given.manifest, *eval_options(given, given.pairs), f"--seed={given.seed}", *options]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(done.returncode)
    return [json.loads(line) for line in done.stdout.splitlines()]


def score(given: argparse.Namespace, encoder: Encoder, builds: Scores) -> Scores:
    vectors = encoder.embed({each for build in builds for each in build["sentences"] if each is not None})
    zeros = np.zeros_like(next(iter(vectors.values())))
    with TemporaryDirectory() as folder:
        for build in builds:
            path = Path(folder, f"{build['project']}-{build['setting']}.npy")
            if path.parent != Path(folder):
                raise ValueError(f"{given.manifest} has a slash in the name of a project or setting")
            np.save(path, np.reshape([vectors.get(each, zeros) for each in build["sentences"]], (-1, len(zeros))))
        return evaluate(given, f"--vectors={folder}")


def parse_arguments(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="a name on Hugging Face's hub, or a folder")
    parser.add_argument("--manifest", type=Path, default=MANIFEST, help="as for 'ebm eval' (default: %(default)s)")
    parser.add_argument("--pairs", default=PAIRS, help="as for 'ebm eval' (default: %(default)s)")
    add_sample_options(parser)
    parser.add_argument("--seed", type=int, default=0, help="of the draw")
    parser.add_argument("--sentence", choices=SENTENCES, help="give the encoders only this one (default: each)")
    parser.add_argument("--token-limit", type=int, default=512, help="cut sentences here (default: %(default)s)")
    parser.add_argument("--device", default="cpu", help="PyTorch's (default: %(default)s)")
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16"])
    parser.add_argument("--ebm", default=str(ROOT / "build/ebm"))
    given = parser.parse_args(words)
    if not shutil.which(given.ebm):
        parser.error(f"{given.ebm}: is not a program; 'make' builds it")
    if given.token_limit < 3:
        parser.error("--token-limit must be at least 3")
    return given


def main(words: list[str] | None = None) -> int:
    """A model that fails costs only its own rows."""
    given = parse_arguments(words)
    transformers.logging.disable_progress_bar()
    own = ["ebm's built-in model", SENTENCES["default"]], evaluate(given)
    kinds = [given.sentence] if given.sentence else list(SENTENCES)
    listings = {kind: evaluate(given, "--list-sentences", f"--sentence={kind}") for kind in kinds}
    rows, status = [], 0
    for name in given.models:
        try:
            encoder = Encoder(name, given.device, given.dtype, given.token_limit)
            rows += [([name, SENTENCES[kind]], score(given, encoder, builds)) for kind, builds in listings.items()]
        except (OSError, ValueError, RuntimeError, ImportError) as error:
            print(f"encoders: {name}: " + str(error).strip().partition("\n")[0], file=sys.stderr)
            status = 1
    print(format_table(["Model", "Sentence"], [*rows, own]))
    return status


if __name__ == "__main__":
    sys.exit(main())
