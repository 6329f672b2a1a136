"""Names the program that is open in IDA. Run it with File, Script file, and before you rebase the program."""

import ida_bytes
import ida_nalt
import ida_name
import idautils

import ebm

starts = set(idautils.Functions())
for match in ebm.name(ida_nalt.get_input_file_path()):
    if match.address in starts and ida_bytes.has_dummy_name(ida_bytes.get_flags(match.address)):
        ida_name.set_name(match.address, match.name, ida_name.SN_NOCHECK | ida_name.SN_FORCE | ida_name.SN_NODUMMY)
