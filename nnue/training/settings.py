"""Settings, a flat dict with keys such as `run.seed`: to a `Config`, and back.

An item of a collection is a setting too, whose value is its place: the order of layers decides the net.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from nnue.data.config import STOCKFISH_PAWN
from nnue.model.config import CUSTOM
from nnue.training.config import IMPLIED, Config
from nnue.training.keys import COLLECTIONS, KEYS, NAMED, item_type, split_item

Settings = dict[str, Any]


def _build(settings: Mapping[str, Any], kind: Any, prefix: str) -> Any:
    arguments: dict[str, Any] = {}
    for field in fields(kind):
        key = prefix + field.name
        if item := item_type(field.type):
            names = dict.fromkeys(split_item(known)[1] for known in settings if known.startswith(key + "."))
            items = {name: _build(settings, item, f"{key}.{name}.") for name in names}
            arguments[field.name] = items if COLLECTIONS[key] == NAMED else [items[n] for n in sorted(names, key=int)]
        elif is_dataclass(field.type):
            arguments[field.name] = _build(settings, field.type, key + ".")
        elif key in settings:
            arguments[field.name] = settings[key]
    return kind(**arguments)


def build_config(settings: Mapping[str, Any]) -> Config:
    settings = dict(settings)
    if any(key.startswith("model.inputs.") for key in settings):
        settings.setdefault("model.net", CUSTOM)
    for (key, value), defaults in IMPLIED.items():
        if str(settings.get(key)).strip().lower() == value:
            settings = defaults | settings
    if str(settings.get("model.net")).strip().lower() != CUSTOM:
        settings.setdefault("data.net_units_per_pawn", STOCKFISH_PAWN)
    for source in {split_item(key)[1] for key in settings if key.startswith("data.sources.")}:
        for key in [
            key for key in settings if key.startswith("data.") and key.replace("data.", "data.sources.N.", 1) in KEYS
        ]:
            settings.setdefault(key.replace("data.", f"data.sources.{source}.", 1), settings[key])
    return _build(settings, Config, "")


def settings_of(section: Any, prefix: str = "") -> Settings:
    """Of a `Config`."""
    settings: Settings = {}
    for field in fields(section):
        key, value = prefix + field.name, getattr(section, field.name)
        if key in COLLECTIONS:
            for place, (name, item) in enumerate(value.items() if isinstance(value, dict) else enumerate(value, 1)):
                settings |= {f"{key}.{name}": place} | settings_of(item, f"{key}.{name}.")
        else:
            settings |= settings_of(value, key + ".") if is_dataclass(value) else {key: value}
    return settings
