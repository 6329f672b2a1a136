"""Mocks of the little that the scripts use of Ghidra, IDA and Binary Ninja."""

import io
import subprocess
import sys
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest.mock import patch
from urllib.parse import unquote_plus

from harness import FIXTURES, tool


@dataclass
class Session:
    """A file that is open in a tool, mapped whole at `start`. The tool turns down the name `refused`."""

    memory: bytes
    start: int
    image_base: int
    names: dict = field(default_factory=dict)
    refused: str = "-"
    modes: dict = field(default_factory=dict)  # of each function that was made: t, a or -
    log: list = field(default_factory=list)

    def read(self, address, size):
        return self.memory[address - self.start :][:size] if address >= self.start else b""

    def set_name(self, address, name):
        if name != self.refused:
            self.names[address] = name
        return name != self.refused


def run_python(script, session, modules, **variables):
    with patch.dict(sys.modules, modules), redirect_stdout(io.StringIO()) as printed:
        exec(compile(script, "script", "exec"), {"__name__": "__main__", **variables})
    session.log = printed.getvalue().splitlines()


def run_ida(script, session):
    nocheck, nowarn, force = 0x1, 0x100, 0x800
    registers = {}

    def set_name(address, name, flags):
        assert flags == nocheck | nowarn | force
        return session.set_name(address, name)

    def add_func(address):
        session.modes[address] = {None: "-", 0: "a", 1: "t"}[registers.get((address, "T"))]

    modules = {
        "ida_bytes": {
            "get_bytes": lambda address, size: session.read(address, size) or None,
            "get_flags": lambda address: [address in session.names],
            "has_user_name": lambda flags: flags[0],
        },
        "ida_funcs": {"get_func": session.modes.get, "add_func": add_func},
        "ida_ida": {"inf_get_min_ea": lambda: session.start},
        "ida_idaapi": {"BADADDR": 2**64 - 1},
        "ida_loader": {"get_fileregion_ea": lambda offset: session.start + offset},
        "ida_nalt": {"get_imagebase": lambda: session.image_base},
        "ida_name": {"set_name": set_name, "SN_NOCHECK": nocheck, "SN_NOWARN": nowarn, "SN_FORCE": force},
        "idc": {"split_sreg_range": lambda address, register, value: registers.update({(address, register): value})},
    }
    run_python(script, session, {name: SimpleNamespace(**members) for name, members in modules.items()})


def run_binja(script, session):
    def define_user_symbol(symbol):
        kind, address, name = symbol
        if kind != "function" or not session.set_name(address, name):
            raise ValueError(name)

    view = SimpleNamespace(
        start=session.start,
        read=session.read,
        get_address_for_data_offset=lambda offset: session.start + offset,
        get_symbol_at=session.names.get,
        get_functions_at=lambda address: [address] if address in session.modes else [],
        platform=SimpleNamespace(get_associated_platform_by_address=lambda address: ("-t"[address & 1], address & ~1)),
        create_user_function=session.modes.__setitem__,
        define_user_symbol=define_user_symbol,
    )
    api = SimpleNamespace(Symbol=lambda *fields: fields, SymbolType=SimpleNamespace(FunctionSymbol="function"))
    run_python(script, session, {"binaryninja": api}, bv=view)


@contextmanager
def ghidra(folder):
    """Yields a function that runs a script. All share one JVM, which is slow to start."""
    quick = "-XX:TieredStopAtLevel=1"
    tool("javac", f"-J{quick}", "-d", folder / "mock", *FIXTURES.glob("ghidra/*.java"))
    command = ["java", quick, "-cp", folder / "mock", "ghidra.app.script.GhidraScript"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as java:

        def run(script, session):
            (folder / "EbmNames.java").write_text(script)
            (folder / "memory").write_bytes(session.memory)
            names = (word for pair in session.names.items() for word in pair)
            words = (folder, session.start, session.image_base, session.refused, *names)
            print(*words, sep="\t", file=java.stdin, flush=True)
            while (words := java.stdout.readline().split()) != ["end"]:
                if words[0] == "log":
                    session.log.append(unquote_plus(words[1]))
                else:
                    session.modes[int(words[0], 16)] = words[1]
                    session.names[int(words[0], 16)] = unquote_plus(words[2])

        yield run
