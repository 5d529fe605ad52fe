"""Declaring commands. They are drafts until their module has loaded."""

from __future__ import annotations

import ctypes
import re
from ctypes import POINTER, c_char_p, c_int, c_uint64
from functools import partial
from typing import Final

from keydbpy.acl.selector import CATEGORIES
from keydbpy.engine.command import DECLARED, command, withdraw
from keydbpy.engine.dispatcher import Dispatcher
from keydbpy.engine.keyspec import Keys, KeySpec
from keydbpy.log import log
from keydbpy.modules.binding import Int, Word, api
from keydbpy.modules.command_keys import FULL_ACCESS, KeySearch, asking, specs_at
from keydbpy.modules.context import Context
from keydbpy.modules.faults import FaultError, RefusedError
from keydbpy.modules.handles import Handle
from keydbpy.modules.host import HOST
from keydbpy.modules.roster import Module
from keydbpy.modules.running import module_locks, run_command
from keydbpy.protocol.replies import to_text

# Of all modules together, with their subcommands.
MAX_COMMANDS: Final = 1024

# The API's names for our flags. An empty one changes nothing here.
_TRAITS: Final = {
    "write": "write", "readonly": "readonly", "admin": "admin", "deny-oom": "denyoom",
    "deny-script": "noscript", "allow-loading": "loading", "pubsub": "pubsub",
    "blocking": "blocking", "allow-stale": "stale", "no-monitor": "skip_monitor",
    "no-slowlog": "skip_slowlog", "fast": "fast", "no-auth": "no_auth",
    "may-replicate": "may_replicate", "no-mandatory-keys": "no_mandatory_keys",
    "allow-busy": "allow_busy", "random": "", "getkeys-api": "", "no-cluster": "",
}  # fmt: skip
_NAME: Final = re.compile(r"[!-~]{1,128}")
_NOT_IN_NAME: Final = frozenset("|@=,")
_JSON: Final = "json"


class _Sizes(ctypes.Structure):
    _fields_ = [("version", c_int), ("history", c_uint64), ("key_spec", c_uint64)]


class _Info(ctypes.Structure):
    _fields_ = [
        ("sizes", POINTER(_Sizes)),
        ("summary", c_char_p),
        ("complexity_since_history_tips", c_uint64 * 4),
        ("arity", c_int),
        ("key_specs", c_uint64),
    ]


class Draft(Handle):
    def __init__(self, module: Module, name: str, function: int, flags: list[str]) -> None:
        super().__init__()
        self.module: Final = module
        self.name: Final = name
        self.function: Final = function
        self.flags: Final = flags
        self.arity = -1 if function else -2
        self.about = f"From the module {module.name}."
        self.keys: list[KeySpec] = []
        self.categories: set[str] = set()


_drafts: Final[dict[str, Draft]] = {}


@api("CreateCommand")
def create_command(
    context: Context, name: bytes, function: Word, flags: bytes | None,
    first: Int, last: Int, step: Int,
) -> None:  # fmt: skip
    _draft(context.module, _checked(name), function, flags, first, last, step)


@api("CreateSubcommand")
def create_subcommand(
    parent: Draft, name: bytes, function: Word, flags: bytes | None,
    first: Int, last: Int, step: Int,
) -> None:  # fmt: skip
    if parent.function or "|" in parent.name:
        raise RefusedError
    _draft(parent.module, f"{parent.name}|{_checked(name)}", function, flags, first, last, step)


@api("GetCommand")
def get_command(context: Context, name: bytes) -> Draft | None:
    draft = _drafts.get(to_text(name).lower())
    return draft if draft is not None and draft.module is context.module else None


@api("SetCommandInfo")
def set_command_info(draft: Draft, address: Word) -> None:
    """Its summary, arity and keys. The rest is only documentation."""
    _require_loading(draft.module)
    info = _Info.from_address(address)
    draft.about = to_text(info.summary) if info.summary else draft.about
    draft.arity = info.arity or draft.arity
    if info.key_specs:
        draft.keys = specs_at(info.key_specs, info.sizes.contents.key_spec)


@api("SetCommandACLCategories")
def set_command_acl_categories(draft: Draft, names: bytes) -> None:
    _require_loading(draft.module)
    categories = set(to_text(names).lower().split())
    if not categories <= set(CATEGORIES):
        raise RefusedError
    draft.categories = categories


@api("AddACLCategory")
def add_acl_category(context: Context, name: bytes) -> None:
    _require_loading(context.module)
    category = to_text(name).lower()
    if category == _JSON:
        _withdraw_built_in_json()
    elif category in CATEGORIES or not re.fullmatch(r"[\w-]+", category, re.ASCII):
        raise RefusedError
    else:
        CATEGORIES.append(category)


@api("IsKeysPositionRequest")
def is_keys_position_request(context: Context) -> bool:
    return isinstance(context, KeySearch)


@api("KeyAtPos", "KeyAtPosWithFlags")
def key_at_pos(context: Context, position: Int) -> None:
    if isinstance(context, KeySearch):
        context.positions.append(position)


def declare_drafts(module: Module) -> None:
    for draft in _drafts.values():
        if draft.module is module:
            _declare(draft)
    for catalog in (HOST.engine.catalog, HOST.engine.unrenamed_catalog):
        catalog.read_declarations()


def _declare(draft: Draft) -> None:
    traits = " ".join(["module", *{_TRAITS[flag] for flag in draft.flags}])
    keys = [asking(draft.module, draft.function)] if "getkeys-api" in draft.flags else draft.keys
    command(
        draft.name, "", draft.arity, traits, *keys,
        about=draft.about, uses=(Dispatcher,), locks_of_call=module_locks,
    )(partial(run_command, draft.module, draft.name.encode(), draft.function))  # fmt: skip
    declared = DECLARED[draft.name]
    if not draft.function:
        declared.handler = None
    # As in Redis: `+@read` gives away no module's command unless the module asks for that.
    declared.categories = draft.categories
    draft.module.commands.append(draft.name)


def _draft(
    module: Module, name: str, function: int, flags: bytes | None, first: int, last: int, step: int
) -> None:
    _require_loading(module)
    words = to_text(flags or b"").lower().split()
    if unknown := [word for word in words if word not in _TRAITS]:
        raise FaultError(f"does not know the flag {unknown[0]!r} of {name!r}")
    if "no-cluster" in words and HOST.engine.routes is not None:
        raise RefusedError
    if name.startswith(f"{_JSON}.") and name in DECLARED:
        _withdraw_built_in_json()
    if name in DECLARED or name in _drafts:
        log.warning("The module %s cannot have the command %s: there is one", module.name, name)
        raise RefusedError
    if len(_drafts) == MAX_COMMANDS:
        raise FaultError(f"has room for {MAX_COMMANDS} commands")
    draft = _drafts[name] = Draft(module, name, function, words)
    if first > 0:
        draft.keys = [Keys(FULL_ACCESS, first, last, max(step, 1))]


def _withdraw_built_in_json() -> None:
    """All of it, because no built-in command could read the module's values."""
    for name in [name for name in DECLARED if name.startswith(f"{_JSON}.")]:
        if name not in _drafts:
            withdraw(name)


def _checked(name: bytes) -> str:
    text = to_text(name).lower()
    if not _NAME.fullmatch(text) or _NOT_IN_NAME & set(text):
        raise RefusedError
    return text


def _require_loading(module: Module) -> None:
    if not module.is_loading:
        raise RefusedError
