"""Turns a dataclass into declared settings, and a config into its instance."""

import dataclasses
import json
import types
import typing
from datetime import timedelta
from pathlib import Path
from typing import Any

from . import plugin_pb2 as pb

SCALARS = {
    str: pb.Setting.TYPE_STRING,
    bool: pb.Setting.TYPE_BOOLEAN,
    int: pb.Setting.TYPE_INTEGER,
    float: pb.Setting.TYPE_NUMBER,
    Path: pb.Setting.TYPE_PATH,
    timedelta: pb.Setting.TYPE_DURATION,
}


def describe(plugin: type) -> list[pb.Setting]:
    """Return the settings of a class. Defaults are not declared, since the class applies them."""
    if not dataclasses.is_dataclass(plugin):
        return []
    hints = typing.get_type_hints(plugin)
    settings = []
    for field in dataclasses.fields(plugin):
        if field.init:
            setting = describe_type(hints[field.name])
            setting.key = field.name
            setting.help = field.metadata.get("help", "")
            setting.required = (
                field.default is dataclasses.MISSING
                and field.default_factory is dataclasses.MISSING
            )
            settings.append(setting)
    return settings


def describe_type(hint: Any) -> pb.Setting:
    hint = without_none(hint)
    container = typing.get_origin(hint)
    if container in (list, dict):
        kind = pb.Setting.TYPE_LIST if container is list else pb.Setting.TYPE_MAP
        return pb.Setting(type=kind, element=describe_type(typing.get_args(hint)[-1]))
    if hint is Any:
        return pb.Setting(type=pb.Setting.TYPE_ANY)
    if hint not in SCALARS:
        raise TypeError(f"a setting cannot be a {hint}: for state, use field(init=False)")
    return pb.Setting(type=SCALARS[hint])


def arguments(plugin: type, config: str) -> dict[str, Any]:
    """Return the class's arguments for a config, which the daemon has checked."""
    hints = typing.get_type_hints(plugin)
    return {key: convert(hints[key], value) for key, value in json.loads(config).items()}


def convert(hint: Any, value: Any) -> Any:
    hint = without_none(hint)
    if typing.get_origin(hint) is list:
        return [convert(typing.get_args(hint)[0], item) for item in value]
    if typing.get_origin(hint) is dict:
        return {key: convert(typing.get_args(hint)[1], item) for key, item in value.items()}
    if hint is timedelta:
        return timedelta(seconds=float(value.removesuffix("s")))
    return hint(value) if hint in (Path, float) else value


def without_none(hint: Any) -> Any:
    """Return X for `X | None`."""
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        others = [option for option in typing.get_args(hint) if option is not types.NoneType]
        if len(others) == 1:
            return others[0]
    return hint
