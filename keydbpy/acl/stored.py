"""Users as `user` lines, in the ACL file or the config file."""

from keydbpy.acl.rights import Rights
from keydbpy.acl.selector import RuleError
from keydbpy.acl.users import DEFAULT, AclUser, Users
from keydbpy.config.files import ConfigError, Directive, read_lines, replace_file
from keydbpy.log import shown


def line_of(user: AclUser) -> list[bytes]:
    return [b"user", user.name, *user.rights.rules()]


def lines_for_config(users: Users, included: list[Directive]) -> list[list[bytes]]:
    """What a config file must say besides requirepass and its included files' `user` lines."""
    implied = {DEFAULT: users.stock_default()} | (elsewhere := _rights_of(users, included))
    for name, rights in elsewhere.items():
        user = users.find(name)
        if user is None or user.rights.rules() != rights.rules():
            raise ConfigError(
                f"the user {shown(name)} has changed, and an included file defines it"
            )
    return [
        line_of(user)
        for user in users.all()
        if user.name not in implied or user.rights.rules() != implied[user.name].rules()
    ]


def load_lines(users: Users, lines: list[Directive]) -> None:
    """Replace every user, or raise `ConfigError` and change none."""
    users.replace_all(_rights_of(users, lines))


def _rights_of(users: Users, lines: list[Directive]) -> dict[bytes, Rights]:
    rights_by_name: dict[bytes, Rights] = {}
    for line in lines:
        if line.name.startswith("user") and not line.name[4:5].isascii():
            raise line.error(f"user is followed by {line.name[4]!r} in place of a space")
        if line.name != "user" or not line.words:
            raise line.error("expected `user`, a name and its rules")
        name, *rules = line.words
        if name in rights_by_name:
            raise line.error(f"the user {shown(name)} is defined twice")
        try:
            rights_by_name[name] = users.rights_from(name, rules)
        except RuleError as error:
            # Any other word could be a password, or a piece of one.
            rule = f" {shown(error.rule)}" if error.rule.startswith((b"+", b"-")) else ""
            raise line.error(f"bad ACL rule{rule}: {error}") from None
    return rights_by_name


def load_file(users: Users, path: str) -> None:
    """Unlike a config file it has no quoting: words end at spaces."""
    numbered = [(number, line.split()) for number, line in enumerate(read_lines(path), 1)]
    lines = [
        Directive.of(f"{path!r}, line {number}", words)
        for number, words in numbered
        if words and not words[0].startswith(b"#")
    ]
    load_lines(users, lines)


def save_file(users: Users, path: str) -> None:
    replace_file(path, [b" ".join(line_of(user)) for user in users.all()])
