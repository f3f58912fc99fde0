"""The kinds of network or feature set: built in, registered, or from an installed package."""

import re
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any, Generic

from affect.config import Settings, require, typed
from affect.errors import AffectError, suggestion


class Registry(dict[str, type[Settings]], Generic[Settings]):
    """Kind -> the dataclass of its settings. A stored file names a kind, and never any code."""

    def __init__(
        self, base: type[Settings], group: str, built_in: dict[str, type[Settings]]
    ) -> None:
        super().__init__(built_in)
        self.base, self._group, self._built_in = base, group, set(built_in)

    def register(self, schema: type[Settings]) -> None:
        name, kind = schema.__qualname__, vars(schema).get("kind")
        require(
            isinstance(kind, str) and "__dataclass_fields__" in vars(schema),
            f"{name} needs @dataclass(frozen=True) and a default kind, as in kind: str = 'mine'",
        )
        # It names folders, and is typed on command lines.
        require(
            bool(re.fullmatch(r"\w[\w.-]*", str(kind))),
            f"{name}: a kind is made of letters, digits, '-', '_' and '.', unlike '{kind}'",
        )
        require(kind not in self._built_in, f"{name}: the kind '{kind}' is built in. Rename yours.")
        self[str(kind)] = schema

    def parse(self, values: Any, section: str) -> Settings:
        """Check a section whose `kind` decides which keys it has."""
        kind = str(values.get("kind", "")) if isinstance(values, Mapping) else ""
        require(bool(kind), f"{section}.kind is not set. {suggestion(kind, self)}")
        if kind not in self:
            self._load(kind, section)
        return typed(self[kind], values, section)

    def _load(self, kind: str, section: str) -> None:
        installed = entry_points(group=self._group)
        require(
            kind in installed.names,
            f"unknown {section}.kind '{kind}'. {suggestion(kind, {*self, *installed.names})} "
            "If it is a plug-in, install its package, or call affect.register first.",
        )
        entry, *rivals = installed.select(name=kind)
        if rivals:
            raise AffectError(
                f"the plug-ins {entry.value} and {rivals[0].value} both have the kind '{kind}'. "
                "Uninstall one, or choose with affect.register."
            )
        try:
            schema = entry.load()
        except Exception as error:  # a package's own code may raise anything
            raise AffectError(f"the plug-in {entry.value} cannot be loaded: {error!r}") from None
        require(
            isinstance(schema, type) and issubclass(schema, self.base),
            f"the plug-in {entry.value} is no {self.base.__name__}",
        )
        require(
            getattr(schema, "kind", None) == kind,
            f"the plug-in {entry.value} must have the kind '{kind}', as its entry point does",
        )
        self.register(schema)
