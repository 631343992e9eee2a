"""The library's advice names Python arguments. A shell user needs the options instead."""

import re

_OPTIONS = {"fixed": "fix", "bounds": "bound"}
_ARGUMENTS = "method|alternative|response|what|quantile|survival|by|where|weights|sheet|complete|of"


def _repeated(found: re.Match[str]) -> str:
    option = _OPTIONS.get(found[1], found[1])
    pairs = re.findall(r"'([^']+)': ([^,}]+)", found[2])
    return " ".join(f"--{option} '{name}={value}'" for name, value in pairs)


def for_shell(message: str) -> str:
    message = re.sub(rf"\b({_ARGUMENTS})='([\w-]+)'", r"--\1 \2", message)
    message = re.sub(r"\b(start|fixed)=(\{[^}]*\})", _repeated, message)
    message = re.sub(rf"\b(with|every|of|and|,) `({_ARGUMENTS})`", r"\1 --\2", message)
    message = re.sub(r"\bthe (sheet) option", r"--\1", message)
    return re.sub(r"^(Error: )(truth) needs", r"\1--\2 needs", message)
