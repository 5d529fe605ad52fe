"""Who may connect, and what they may do."""

from keydbpy.config.setting import boolean, choice, declare, integer, text

PROTECTED_MODE = boolean(
    "protected-mode", True, "Refuse other machines while the default user has no password."
)
REQUIREPASS = declare(
    "requirepass", "", "The default user's password. Empty means none.", str, str, secret=True
)
ACLFILE = text("aclfile", "", "A file of `user` lines, for ACL LOAD and ACL SAVE.", mutable=False)
ACLLOG_MAX_LEN = integer("acllog-max-len", 128, "How many entries ACL LOG keeps.", high=2**20)
ACL_PUBSUB_DEFAULT = choice(
    "acl-pubsub-default",
    "resetchannels",
    "The channels that a new user starts with.",
    ("allchannels", "resetchannels"),
)
ENABLE_PROTECTED_CONFIGS = choice(
    "enable-protected-configs",
    "no",
    "Who may change protected settings; `local` is this machine.",
    ("no", "yes", "local"),
    mutable=False,
)
