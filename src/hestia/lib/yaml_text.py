"""Parses YAML as people write it."""

import re
from typing import Any

from hestia.lib.errors import Refused

MAX_VALUES = 20_000


def yaml_reader(kind: str) -> Any:
    from ruamel.yaml import YAML

    yaml = YAML(typ=kind, pure=True)
    yaml.composer.warn_double_anchors, yaml.max_depth = False, 32
    return yaml


def parse_yaml(text: str) -> dict[str, Any]:
    if not text.strip():
        return {}
    # Parsing takes seconds for a large file, so one that must hold too many values is refused unread.
    if len(text) > 4 * MAX_VALUES and text.count(",") + text.count("\n") > 2 * MAX_VALUES:
        raise Refused(f"it holds more than {MAX_VALUES:,} values.")
    from ruamel.yaml.composer import MaxDepthExceededError
    from ruamel.yaml.error import MarkedYAMLError, YAMLError

    try:
        data = yaml_reader("safe").load(untab(text))
    except MaxDepthExceededError:
        raise Refused("it is nested too deeply.") from None
    except MarkedYAMLError as error:
        # An unclosed bracket or quote is noticed later than where it was opened.
        opened = "flow" in str(error.context) or "quoted" in str(error.context)
        mark = (error.context_mark if opened else error.problem_mark) or error.context_mark
        cause = "a bracket or quote is not closed" if opened else str(error.problem).split(" with value")[0]
        raise Refused(f"line {mark.line + 1} is not valid YAML ({cause}).") from None
    except (YAMLError, ValueError, RecursionError) as error:
        raise Refused(f"it is not valid YAML ({str(error).splitlines()[0]}).") from None
    if not isinstance(data, dict | None):
        raise Refused("it must hold `key: value` lines, with a space after each colon.")
    return dict(_plain(data or {}, [MAX_VALUES]))


def untab(text: str) -> str:
    """YAML forbids tabs and no-break spaces in its layout, but editors and web pages insert them."""
    text = re.sub(r"(?m)^([ \t\u00a0]*[\w-]+:)\u00a0", r"\1 ", text)
    return re.sub(
        r"(?m)^[ \t\u00a0]+", lambda indent: indent[0].replace("\t", "  ").replace("\u00a0", " "), text
    )


def _plain(value: Any, room: list[int], depth: int = 0) -> Any:
    """The value in JSON's types. `room` bounds what aliases can multiply."""
    room[0] -= 1
    if room[0] < 0 or depth > 30:
        raise Refused(f"it is nested too deeply, or holds more than {MAX_VALUES:,} values.")
    if isinstance(value, dict):
        return {str(key): _plain(item, room, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, room, depth + 1) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)
