"""Mocks of what the scripts use of Ghidra, IDA and Binary Ninja. A type is just its declaration."""

import io
import re
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest.mock import patch
from urllib.parse import quote_plus, unquote_plus

from harness import FIXTURES, tool

BY_ADDRESS = ("names", "modes", "types", "comments", "tags", "demangled", "made_up", "inside")


@dataclass
class Session:
    """A file that is open in a tool, mapped whole at `start`. The tool turns down the name `refused`."""

    memory: bytes
    start: int
    image_base: int
    names: dict = field(default_factory=dict)
    refused: str = "-"
    modes: dict = field(default_factory=dict)  # of each function that was made: t, a or -
    types: dict = field(default_factory=dict)
    comments: dict = field(default_factory=dict)
    tags: dict = field(default_factory=dict)
    demangled: dict = field(default_factory=dict)  # what the tool was given to show, or was asked to demangle
    made_up: dict = field(default_factory=dict)  # names from the tool's loader
    inside: dict = field(default_factory=dict)  # addresses that lie in another function
    kept: dict = field(default_factory=dict)  # what the script keeps between runs
    header: str = ""
    log: list = field(default_factory=list)

    def read(self, address, size):
        return self.memory[address - self.start :][:size] if address >= self.start else b""

    def set_name(self, address, name):
        if name != self.refused:
            put(self.names, address, name)
        return name != self.refused


def put(fields, address, text):
    if text:
        fields[address] = text
    else:
        fields.pop(address, None)
    return True


def run_python(script, session, modules, **variables):
    with patch.dict(sys.modules, modules), redirect_stdout(io.StringIO()) as printed:
        exec(compile(script, "script", "exec"), {"__name__": "__main__", **variables})
    session.log = printed.getvalue().splitlines()


def run_ida(script, session):
    flags = {"SN_NOCHECK": 0x1, "SN_NOWARN": 0x100, "SN_FORCE": 0x800, "SN_NODUMMY": 0x1000}
    registers = {}

    def set_name(address, name, given):
        if name.startswith("sub_"):
            return bool(given & flags["SN_NODUMMY"]) and session.set_name(address, f"_{name}")
        is_taken = name in {other for place, other in session.names.items() if place != address}
        return session.set_name(address, f"{name}_0" if is_taken else name)

    def get_func(address):
        if address in session.inside or address in session.modes:
            return SimpleNamespace(start_ea=address - (address in session.inside))
        return None

    def add_func(address):
        session.modes[address] = {None: "-", 0: "a", 1: "t"}[registers.get((address, "T"))]

    node = SimpleNamespace(
        getblob=lambda start, tag: session.kept.get(tag), setblob=lambda blob, start, tag: put(session.kept, tag, blob)
    )
    modules = {
        "ida_bytes": {
            "get_bytes": lambda address, size: session.read(address, size) or None,
            "get_flags": lambda address: [address in session.names],
            "has_user_name": lambda flags: flags[0],
        },
        "ida_funcs": {"get_func": get_func, "add_func": add_func},
        "ida_ida": {"inf_get_min_ea": lambda: session.start},
        "ida_idaapi": {"BADADDR": 2**64 - 1},
        "ida_loader": {"get_fileregion_ea": lambda offset: session.start + offset},
        "ida_nalt": {
            "get_imagebase": lambda: session.image_base,
            "is_userti": session.types.__contains__,
            "del_tinfo": session.types.pop,
        },
        "ida_name": {"set_name": set_name, "get_name": session.names.get, **flags},
        "ida_netnode": {"netnode": lambda name, length, creates: node},
        "ida_typeinf": {
            "parse_decls": lambda library, text, printer, flags: setattr(session, "header", text),
            "HTI_DCL": 0x400,
            "HTI_NWR": 0x100,
        },
        "idc": {
            "split_sreg_range": lambda address, register, value: registers.update({(address, register): value}),
            "get_type": session.types.get,
            "SetType": lambda address, text: put(session.types, address, text.removesuffix(";")),
            **dict.fromkeys(["get_cmt", "get_func_cmt"], lambda address, repeats: session.comments.get(address)),
            **dict.fromkeys(["set_cmt", "set_func_cmt"], lambda address, text, _: put(session.comments, address, text)),
        },
    }
    run_python(script, session, {name: SimpleNamespace(**members) for name, members in modules.items()})


@dataclass
class BinjaFunction:
    session: Session
    start: int

    type = property(lambda self: self.session.types.get(self.start))
    has_user_type = property(lambda self: self.start in self.session.types)
    comment = property(
        lambda self: self.session.comments.get(self.start, ""),
        lambda self, text: put(self.session.comments, self.start, text),
    )

    def set_user_type(self, made):
        put(self.session.types, self.start, "" if made == "void item()" else made)

    def add_tag(self, kind, text):
        self.session.tags[self.start] = self.session.tags.get(self.start, "") + text

    def remove_user_function_tags_of_type(self, kind):
        self.session.tags.pop(self.start, None)


def run_binja(script, session):
    def get_symbol_at(address):
        name = session.names.get(address) or session.made_up.get(address)
        return name and SimpleNamespace(address=address, raw_name=name, auto=address not in session.names)

    def define_user_symbol(symbol):
        kind, address, short, _, name = symbol
        if (kind == "function") != (address in session.modes | session.inside) or not session.set_name(address, name):
            raise ValueError(name)
        put(session.demangled, address, short != name and short)

    def parse_types(text):
        session.header = text
        return SimpleNamespace(types={})

    view = SimpleNamespace(
        start=session.start,
        read=session.read,
        get_address_for_data_offset=lambda offset: session.start + offset,
        query_metadata=session.kept.__getitem__,
        store_metadata=session.kept.__setitem__,
        update_analysis_and_wait=lambda: None,
        get_symbol_at=get_symbol_at,
        define_user_symbol=define_user_symbol,
        undefine_user_symbol=lambda symbol: session.names.pop(symbol.address),
        get_functions_at=lambda address: [BinjaFunction(session, address)] * (address in session.modes),
        platform=SimpleNamespace(get_associated_platform_by_address=lambda address: ("-t"[address & 1], address & ~1)),
        create_user_function=lambda address, mode: address in session.inside or put(session.modes, address, mode),
        parse_types_from_string=parse_types,
        parse_type_string=lambda text: (text, "name"),
        get_data_var_at=lambda at: SimpleNamespace(auto_discovered=at not in session.types, type=session.types.get(at)),
        define_user_data_var=session.types.__setitem__,
        undefine_user_data_var=session.types.pop,
        get_comment_at=lambda address: session.comments.get(address, ""),
        set_comment_at=lambda address, text: put(session.comments, address, text),
        get_tag_type=lambda name: name,
    )
    kinds = SimpleNamespace(FunctionSymbol="function", DataSymbol="data")
    run_python(
        script, session, {"binaryninja": SimpleNamespace(Symbol=lambda *fields: fields, SymbolType=kinds)}, bv=view
    )


@contextmanager
def ghidra(folder):
    """Yields a function that runs a script. All share one JVM, which is slow to start."""
    quick = "-XX:TieredStopAtLevel=1"
    tool("javac", f"-J{quick}", "-d", folder / "mock", FIXTURES / "ghidra/GhidraScript.java")
    command = ["java", quick, "-cp", folder / "mock", "GhidraScript"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as java:

        def run(script, session):
            (folder / "EbmNames.java").write_text(re.sub(r"import ghidra\..*", "", script))
            (folder / "memory").write_bytes(session.memory)
            fields = {name: getattr(session, name) for name in BY_ADDRESS} | session.kept
            words = [folder, session.start, session.image_base, session.refused]
            for name, values in fields.items():
                words += [word for at, text in values.items() for word in (quote_plus(name), at, quote_plus(text))]
            print(*words, sep="\t", file=java.stdin, flush=True)
            fields, session.log = defaultdict(dict), []
            while (words := java.stdout.readline().rstrip("\n").split(" ")) != ["end"]:
                name, address, text = map(unquote_plus, words)
                fields[name][int(address)] = text
                session.log += [text] * (name == "log")
            session.header = fields["header"].get(0, "")
            session.kept = {name: values for name, values in fields.items() if name.startswith("ebm ")}
            for name in BY_ADDRESS:
                setattr(session, name, fields[name])

        yield run
