"""Compiles one C file in a setting. An obfuscated setting passes Clang's IR through our transforms."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random

from corpus.ir import Function, rewrite_functions, shuffle_functions
from corpus.settings import STAGES, Setting
from corpus.system import run, stable_hash, write_text
from corpus.transforms import (
    OPAQUE_GLOBALS,
    add_bogus_control_flow,
    encrypt_strings,
    find_strings,
    flatten_control_flow,
    make_branches_indirect,
    substitute_instructions,
)

Transform = Callable[[Function, Random], None]
TRANSFORMS: dict[str, Transform] = {
    "sub": substitute_instructions,
    "bcf": add_bogus_control_flow,
    "fla": flatten_control_flow,
    "ind": make_branches_indirect,
}
WRITE_IR = ("-S", "-emit-llvm", "-fno-discard-value-names", "-o", "-")
# Clang tidies each function with these before its module passes, at whose start the real obfuscators stand.
FIRST_PASSES = "simplifycfg,sroa,early-cse,lower-expect"
LIFETIME_MARKER = re.compile(r"^  (tail )?call void @llvm\.lifetime\..*\n", re.MULTILINE)
OPTNONE = re.compile(r"^(attributes .*) optnone ", re.MULTILINE)


def obfuscate(module: str, transforms: str, seed: str) -> str:
    """Applies the transforms, whose names are separated by spaces, in order."""
    for name in transforms.split():
        if name in ("bcf", "fla"):
            # False paths would run from the end of a variable's life into its uses.
            module = LIFETIME_MARKER.sub("", module)
        if name == "bcf":
            module += OPAQUE_GLOBALS
        if name == "fla":
            # LLVM's passes skip functions marked optnone.
            module = run(["opt", "-S", "-passes=lowerswitch,reg2mem"], text=OPTNONE.sub(r"\1 ", module))
        transform = partial(encrypt_strings, strings=find_strings(module)) if name == "str" else TRANSFORMS[name]
        module = rewrite_functions(module, partial(apply_seeded, transform, f"{seed} {name}"))
    return module


def apply_seeded(transform: Transform, seed: str, function: Function) -> None:
    # A generator for each function keeps its code independent of the functions around it.
    transform(function, Random(stable_hash(seed, function.name)))


def compile_object(
    output: Path, setting: Setting, flags: list[str], source: str, folder: Path, kept_ir: Path | None = None
) -> None:
    """The source and the flags' paths are relative to the folder. The same arguments always give the same object.

    Settings that differ only in what follows the optimiser can share its work through the file kept_ir.
    """
    command = [*setting.command, *flags, "-w", "-pipe", source]
    if not setting.obfuscation:
        run([*command, "-c", "-o", output], folder)
        return
    seed = f"{setting.name} {source}"
    before, after = STAGES[setting.obfuscation]
    if before:
        module = run([*command, *WRITE_IR, "-Xclang", "-disable-llvm-passes"], folder)
        module = obfuscate(run(["opt", "-S", f"-passes={FIRST_PASSES}"], text=module), before, seed)
        module = run([*setting.command, "-w", "-x", "ir", "-", *WRITE_IR], text=module)
    elif kept_ir and kept_ir.exists():
        module = kept_ir.read_text()
    else:
        module = run([*command, *WRITE_IR], folder)
        if kept_ir:
            write_text(kept_ir, module)
    module = shuffle_functions(obfuscate(module, after, seed), Random(stable_hash(seed)))
    model = "pic" if '!"PIC Level"' in module else "static"
    # llc verifies its input, so a transform's mistake stops here.
    level = setting.level.replace("Os", "O2")
    run(["llc", f"-{level}", f"-relocation-model={model}", "-filetype=obj", "-o", output], text=module)
