# The part for Binary Ninja. scripts.c leaves this line out.
import re

from binaryninja import Symbol, SymbolType


def without_parameters(name: str) -> str:
    depth = 0
    for place in range(name.rfind(")"), 0, -1):
        depth += (name[place] == ")") - (name[place] == "(")
        if not depth:
            return name[:place]
    return name


class Database:
    """The view that is open in Binary Ninja, which hands it to scripts as `bv`."""

    def __init__(self) -> None:
        self.view = bv  # type: ignore[name-defined]  # noqa: F821

    def image_base(self) -> int:
        return int(self.view.start)

    lowest_address = image_base

    def address_of_file_offset(self, offset: int) -> int:
        address = self.view.get_address_for_data_offset(offset)
        if address is None:
            raise LookupError(offset)
        return int(address)

    def read(self, address: int, size: int) -> bytes:
        return bytes(self.view.read(address, size))

    def load(self) -> str:
        try:
            return str(self.view.query_metadata("ebm"))
        except KeyError:
            return ""

    def save(self, text: str) -> None:
        self.view.store_metadata("ebm", text)

    def wait(self) -> None:
        self.view.update_analysis_and_wait()

    def function(self, address: int) -> Any:  # type: ignore[name-defined]  # noqa: F821
        return next(iter(self.view.get_functions_at(address)), None)

    def make_function(self, address: int, mode: str) -> bool:
        if self.function(address) is None:
            platform, _ = self.view.platform.get_associated_platform_by_address(address | (mode == "t"))
            self.view.create_user_function(address, platform)
        return self.function(address) is not None

    def name(self, address: int) -> str:
        """A default name, such as sub_401000, is not a symbol. Its loaders make up a few more."""
        symbol = self.view.get_symbol_at(address)
        if symbol is None or (symbol.auto and re.fullmatch(r"(ordinal|_INIT|_FINI)_\d+", symbol.raw_name)):
            return ""
        return str(symbol.raw_name)

    def set_name(self, address: int, row: Any) -> None:  # type: ignore[name-defined]  # noqa: F821
        kind = SymbolType.DataSymbol if row.mode == "v" else SymbolType.FunctionSymbol
        short = without_parameters(row.demangled) or row.name
        self.clear_name(address)
        self.view.define_user_symbol(Symbol(kind, address, short, row.demangled or row.name, row.name))

    def clear_name(self, address: int) -> None:
        symbol = self.view.get_symbol_at(address)
        if symbol is not None and not symbol.auto:
            self.view.undefine_user_symbol(symbol)

    def define_types(self, header: str, is_whole: bool = True) -> None:
        """A type that the view has already stays as it is. One declaration that clashes does not stop the others."""
        try:
            for name, made in self.view.parse_types_from_string(header).types.items():
                present = self.view.get_type_by_name(name)
                if present is None or not present.width:
                    self.view.define_user_type(name, made)
        except SyntaxError:
            for part in re.findall(r"(?ms)^#.*?pop\)|^[^\n]*\{.*?^\};|^.*?;", header) if is_whole else ():
                self.define_types(part, False)

    def type(self, address: int) -> str:
        function = self.function(address)
        if function is not None:
            return str(function.type) if function.has_user_type else ""
        variable = self.view.get_data_var_at(address)
        return "" if variable is None or variable.auto_discovered else str(variable.type)

    def set_type(self, address: int, declaration: str) -> None:
        function = self.function(address)
        if function is not None:
            function.set_user_type(self.view.parse_type_string(declaration or "void item()")[0])
        elif declaration:
            self.view.define_user_data_var(address, self.view.parse_type_string(declaration)[0])
        else:
            self.view.undefine_user_data_var(address)

    def comment(self, address: int) -> str:
        function = self.function(address)
        return str(self.view.get_comment_at(address) if function is None else function.comment)

    def set_comment(self, address: int, text: str) -> None:
        function = self.function(address)
        if function is None:
            self.view.set_comment_at(address, text)
        else:
            function.comment = text

    def set_tag(self, address: int, text: str) -> None:
        function = self.function(address)
        if function is None:
            return
        if self.view.get_tag_type("ebm") is None:
            self.view.create_tag_type("ebm", "\N{LEFT-POINTING MAGNIFYING GLASS}")
        function.remove_user_function_tags_of_type("ebm")
        if text:
            function.add_tag("ebm", text)
