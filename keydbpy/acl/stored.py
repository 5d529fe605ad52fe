"""Users as `user` lines, in the ACL file or the config file."""

from keydbpy.acl.rights import Rights
from keydbpy.acl.selector import RuleError
from keydbpy.acl.users import AclUser, Users
from keydbpy.config.files import ConfigError, Directive, read_lines, replace_file
from keydbpy.log import shown


def line_of(user: AclUser) -> list[bytes]:
    return [b"user", user.name, *user.rights.rules()]


def load_lines(users: Users, lines: list[Directive]) -> None:
    """Replace every user, or raise `ConfigError` and change none."""
    rights_by_name: dict[bytes, Rights] = {}
    for line in lines:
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
    users.replace_all(rights_by_name)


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
    try:
        replace_file(path, [b" ".join(line_of(user)) for user in users.all()])
    except OSError as error:
        raise ConfigError(f"cannot write {path!r}: {error.strerror}") from None
