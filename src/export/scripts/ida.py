# The part for IDA. scripts.c leaves this line out.
import ida_bytes
import ida_funcs
import ida_ida
import ida_idaapi
import ida_loader
import ida_nalt
import ida_name
import ida_netnode
import ida_typeinf
import idc


class Database:
    """The one that is open in IDA."""

    def __init__(self) -> None:
        self.node = ida_netnode.netnode("$ ebm", 0, True)

    def image_base(self) -> int:
        return int(ida_nalt.get_imagebase())

    def lowest_address(self) -> int:
        return int(ida_ida.inf_get_min_ea())

    def address_of_file_offset(self, offset: int) -> int:
        address = int(ida_loader.get_fileregion_ea(offset))
        if address == ida_idaapi.BADADDR:
            raise LookupError(offset)
        return address

    def read(self, address: int, size: int) -> bytes:
        return ida_bytes.get_bytes(address, size) or b""

    def load(self) -> str:
        return bytes(self.node.getblob(0, "R") or b"").decode()

    def save(self, text: str) -> None:
        self.node.setblob(text.encode(), 0, "R")

    def wait(self) -> None:
        """IDA changes a type at once."""

    def is_function(self, address: int) -> bool:
        function = ida_funcs.get_func(address)
        return function is not None and function.start_ea == address

    def make_function(self, address: int, mode: str) -> bool:
        if ida_funcs.get_func(address) is None:
            if mode != "-":
                idc.split_sreg_range(address, "T", int(mode == "t"))
            ida_funcs.add_func(address)
        return self.is_function(address)

    def name(self, address: int) -> str:
        """IDA's own inventions, such as sub_401000 and nullsub_1, do not count."""
        return str(ida_name.get_name(address)) if ida_bytes.has_user_name(ida_bytes.get_flags(address)) else ""

    def set_name(self, address: int, row: Any) -> None:  # type: ignore[name-defined]  # noqa: F821
        # These replace characters that IDA does not allow, number a name that is taken, and put an underscore before
        # one that starts as IDA's own do.
        flags = ida_name.SN_NOCHECK | ida_name.SN_FORCE | ida_name.SN_NODUMMY | ida_name.SN_NOWARN
        if not ida_name.set_name(address, row.name, flags):
            raise ValueError("IDA refuses the name")

    def clear_name(self, address: int) -> None:
        ida_name.set_name(address, "", ida_name.SN_NOWARN)

    def define_types(self, header: str) -> None:
        """A type that the database has already stays as it is."""
        ida_typeinf.parse_decls(None, header, None, ida_typeinf.HTI_DCL | ida_typeinf.HTI_NWR)

    def type(self, address: int) -> str:
        return str(idc.get_type(address) or "") if ida_nalt.is_userti(address) else ""

    def set_type(self, address: int, declaration: str) -> None:
        if not declaration:
            ida_nalt.del_tinfo(address)
        elif not idc.SetType(address, declaration + ";"):
            raise ValueError("IDA refuses it")

    def comment(self, address: int) -> str:
        return str((idc.get_func_cmt if self.is_function(address) else idc.get_cmt)(address, False) or "")

    def set_comment(self, address: int, text: str) -> None:
        (idc.set_func_cmt if self.is_function(address) else idc.set_cmt)(address, text, False)

    def set_tag(self, address: int, text: str) -> None:
        """IDA has no tags, so the comment's first line serves."""
