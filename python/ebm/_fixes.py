"""Keeping fixes, and looking for them."""

import os
from collections.abc import Iterable
from ctypes import byref, c_void_p
from typing import Unpack

from ebm._call import Call, Input, PathName, Settings, locate, run, text
from ebm._library import ebm_fix_options, libebm
from ebm.errors import ArgumentError
from ebm.records import Finding


def is_path(given: Input | None) -> bool:
    return isinstance(given, str | os.PathLike)


def learn(call: Call, name: str | None, vulnerable: Input, fixed: Input, functions: Iterable[str]) -> c_void_p:
    """The library takes one set of options for both builds, so they cannot be two files' contents."""
    (old, _), (new, described) = locate(vulnerable), locate(fixed)
    if not is_path(vulnerable) or described.bytes is not None:
        raise ArgumentError("a fix with a name or with chosen functions is learnt from two paths")
    chosen = functions if isinstance(functions, str) else ",".join(functions)
    options = ebm_fix_options(text(name), old, new, text(chosen), described)
    return call.own(libebm.ebm_fixes_learn, libebm.ebm_fixes_free, call.context, byref(options))


def keep_fix(
    fix: str, *, vulnerable: PathName, fixed: Input, functions: Iterable[str] = (), **settings: Unpack[Settings]
) -> int:
    """Keeps a fix for `scan` under a name, as `learn --fix` does, and counts the functions that it changes."""

    def job(call: Call) -> int:
        fixes = learn(call, fix, vulnerable, fixed, functions)
        call.check(libebm.ebm_fixes_keep, fixes)
        return int(libebm.ebm_fixes_function_count(fixes))

    return run(job, settings)


def scan(
    target: Input,
    *,
    fix: str | None = None,
    vulnerable: Input | None = None,
    fixed: Input | None = None,
    functions: Iterable[str] = (),
    **settings: Unpack[Settings],
) -> list[Finding]:
    """Whether each binary of a target has the fix between two builds, or else the kept `fix`, or else all kept ones."""

    def job(call: Call) -> list[Finding]:
        look = libebm.ebm_fixes_scan
        if vulnerable is None and fixed is None and not functions:
            wanted = call.own(libebm.ebm_fixes_open, libebm.ebm_fixes_free, call.context, text(fix))
        elif vulnerable is None or fixed is None:
            raise ArgumentError("a fix that is not kept needs both vulnerable and fixed")
        elif fix or functions or (is_path(vulnerable) and is_path(fixed)):
            wanted = learn(call, fix, vulnerable, fixed, functions)
        else:
            builds = call.program(vulnerable), call.program(fixed)
            look, wanted = libebm.ebm_scan, call.own(libebm.ebm_fix_learn, libebm.ebm_fix_free, call.context, *builds)
        path, options = locate(target)
        with call.output(Finding) as (stream, found):
            call.check(look, wanted, path, byref(options), libebm.ebm_json_finding, stream)
        return found

    return run(job, settings)
