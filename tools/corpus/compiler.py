"""Compiles one C file in a setting. An obfuscated setting passes Clang's optimised IR through our transforms."""

import re
from collections.abc import Callable
from pathlib import Path
from random import Random

from corpus.ir import Function, rewrite_functions
from corpus.settings import Setting
from corpus.system import run, stable_hash, write_text
from corpus.transforms import OPAQUE_GLOBALS, add_bogus_control_flow, flatten_control_flow, substitute_instructions

LIFETIME_MARKER = re.compile(r"^  (tail )?call void @llvm\.lifetime\..*\n", re.MULTILINE)
OPTNONE = re.compile(r"^(attributes .*) optnone ", re.MULTILINE)


def obfuscate(module: str, obfuscation: str, seed: str) -> str:
    def apply(transform: Callable[[Function, Random], None], text: str) -> str:
        # A generator for each function keeps its code independent of the functions around it.
        return rewrite_functions(
            text, lambda function: transform(function, Random(stable_hash(seed, transform.__name__, function.name)))
        )

    if obfuscation != "sub":
        # False paths would run from the end of a variable's life into its uses.
        module = LIFETIME_MARKER.sub("", module)
    if obfuscation in ("bcf", "all"):
        module = apply(add_bogus_control_flow, module) + OPAQUE_GLOBALS
    if obfuscation in ("fla", "all"):
        # LLVM's passes skip functions marked optnone.
        module = run(["opt", "-S", "-passes=lowerswitch,reg2mem"], text=OPTNONE.sub(r"\1 ", module))
        module = apply(flatten_control_flow, module)
    if obfuscation in ("sub", "all"):
        module = apply(substitute_instructions, module)
    return module


def compile_object(
    output: Path, setting: Setting, flags: list[str], source: str, folder: Path, kept_ir: Path | None = None
) -> None:
    """The source and the flags' paths are relative to the folder. The same arguments always give the same object.

    Settings that differ only in their obfuscation can share the optimiser's work through the file kept_ir.
    """
    command = [*setting.command, *flags, "-w", "-pipe", source]
    if not setting.obfuscation:
        run([*command, "-c", "-o", output], folder)
        return
    if kept_ir and kept_ir.exists():
        module = kept_ir.read_text()
    else:
        module = run([*command, "-S", "-emit-llvm", "-fno-discard-value-names", "-o", "-"], folder)
        if kept_ir:
            write_text(kept_ir, module)
    module = obfuscate(module, setting.obfuscation, f"{setting.name} {source}")
    model = "pic" if '!"PIC Level"' in module else "static"
    # llc verifies its input, so a transform's mistake stops here.
    level = setting.level.replace("Os", "O2")
    run(["llc", f"-{level}", f"-relocation-model={model}", "-filetype=obj", "-o", output], text=module)
