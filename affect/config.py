"""YAML files and key=value overrides -> typed settings."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from affect.errors import AffectError, suggestion

Settings = TypeVar("Settings")
Tree = dict[str, Any]

_PACKAGE = Path(__file__).parent
# The wheel carries these folders inside the package; a checkout has them beside it.
_SHIPPED = _PACKAGE if (_PACKAGE / "experiments").is_dir() else _PACKAGE.parent
EXPERIMENTS = _SHIPPED / "experiments"
FRAGMENTS = _SHIPPED / "configs"
BATCHES = EXPERIMENTS / "batches"
# The order in which fragments apply. Earlier ones also set keys in the sections of later ones.
_FRAGMENT_ORDER = ("trainer", "data", "features", "model", "split")


def require(holds: bool, message: str) -> None:
    if not holds:
        raise AffectError(message)


def shipped(folder: Path) -> dict[str, Path]:
    paths = sorted(folder.rglob("*.yaml"))
    paths = [path for path in paths if (BATCHES in path.parents) == (folder == BATCHES)]
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in paths}


def compose(experiment: str | Path, overrides: Iterable[str] = ()) -> Tree:
    """An experiment's includes, its own keys, and then the overrides, whatever their order."""
    known = shipped(EXPERIMENTS)
    path = locate(str(experiment), Path(), known)
    own = read_yaml(path)
    name = str(experiment) if str(experiment) in known else path.stem
    return overridden(_merge(_expand(path), {"name": own.get("name", name)}), overrides)


def overridden(tree: Tree, overrides: Iterable[str]) -> Tree:
    settings = dict(map(split_override, overrides))
    for key in sorted(settings, key=_precedence):
        layer = _parse_override(key, settings[key])
        _refuse_other_kind(key, settings, tree)
        tree = _merge(tree, layer)
    return tree


def typed(schema: type[Settings], values: Any, section: str = "") -> Settings:
    """Check one flat section against its dataclass."""
    prefix = f"{section}." if section else ""
    require(isinstance(values, Mapping), f"'{section}' is a section: set '{prefix}KEY=VALUE'")
    keys = [field.name for field in fields(cast(Any, schema))]
    for key in values:
        if key not in keys:
            hint = suggestion(f"{prefix}{key}", [prefix + known for known in keys])
            raise AffectError(f"unknown setting '{prefix}{key}'. {hint}")
    try:
        merged = OmegaConf.merge(schema, {key: _literal(value) for key, value in values.items()})
        return cast(Settings, OmegaConf.to_object(merged))
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        raise AffectError(f"bad value for '{prefix}{error.full_key}': {reason}") from None


def _literal(value: Any) -> Any:
    """Escape `${`, so that a path or pattern is never taken for an interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def locate(name: str, folder: Path, known: Mapping[str, Path]) -> Path:
    if name in known:
        return known[name]
    if (folder / name).is_file():
        return folder / name
    raise AffectError(f"'{name}' is neither a file nor a shipped name. {suggestion(name, known)}")


def read_yaml(path: Path, as_text: bool = False) -> Tree:
    """With `as_text`, every value stays as it was typed."""
    try:
        tree = yaml.load(path.read_bytes(), yaml.BaseLoader if as_text else yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise AffectError(f"{path} is not valid YAML: {error}") from None
    require(isinstance(tree, dict), f"{path} must hold 'key: value' settings")
    return cast(Tree, tree)


def _expand(path: Path, parents: tuple[Path, ...] = ()) -> Tree:
    require(path.resolve() not in parents, f"{path} includes itself")
    own, tree = read_yaml(path), Tree()
    includes = own.pop("include", None) or []
    known = shipped(EXPERIMENTS) | shipped(FRAGMENTS)
    for name in includes if isinstance(includes, list) else [includes]:
        included = locate(str(name), path.parent, known)
        tree = _merge(tree, _expand(included, (*parents, path.resolve())))
    data: Any = own.get("data")
    for key in ("path", "more", "audio_folder") if isinstance(data, dict) else ():
        if data.get(key) and (beside := path.parent / str(data[key])).exists():
            data[key] = str(beside)
    return _merge(tree, own)


def split_override(override: str) -> tuple[str, str]:
    key, equals, text = override.partition("=")
    require(bool(key and equals), f"'{override}' is not an override: write key=value")
    return key, text


def _precedence(key: str) -> tuple[int, int]:
    """A fragment or a kind can replace a whole section, so it goes before that section's keys."""
    if key in _FRAGMENT_ORDER:
        return 0, _FRAGMENT_ORDER.index(key)
    # A value given to a whole section comes last, so that no key hides the mistake.
    return (1 if key.endswith(".kind") else 2 if "." in key else 3), 0


def _refuse_other_kind(key: str, settings: Mapping[str, str], tree: Tree) -> None:
    section = key.removesuffix(".kind")
    if section != key and section in ("features", "model") and section in settings:
        require(
            tree[section]["kind"] == settings[key],
            f"{key}={settings[key]} would undo {section}={settings[section]}: give one of them",
        )


def _parse_override(key: str, text: str) -> Tree:
    if key in _FRAGMENT_ORDER:
        known = shipped(FRAGMENTS / key)
        hint = f"{suggestion(text, known)} For one setting, write {key}.KEY=VALUE."
        require(text in known, f"unknown {key} fragment '{text}'. {hint}")
        return _expand(known[text])
    # The text stays text: the schema gives it its type, so `01` or `[a-z]+` survives.
    section, dot, name = key.partition(".")
    value = None if text == "null" else text
    return {section: {name: value} if dot else value}


def _merge(base: Tree, layer: Tree) -> Tree:
    merged = dict(base)
    for key, value in layer.items():
        old = merged.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            # Another kind of network or features has other keys, so it starts afresh.
            replaced = key != "split" and value.get("kind", old.get("kind")) != old.get("kind")
            value = value if replaced and "kind" in old else old | value
        merged[key] = value
    return merged
