"""A fingerprint of a user's own classes: their loaded code, and all of theirs that it refers to.

It is taken from code objects and not from files, so it also holds for a notebook's cells.
"""

import hashlib
import inspect
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

_LIBRARY_FOLDERS = (
    *site.getsitepackages(),
    site.getusersitepackages(),
    sysconfig.get_path("stdlib"),
)


def is_outside(cls: type) -> bool:
    return _package(cls) not in ("affect", "torch")


def is_importable(cls: type) -> bool:
    """Whether a new process can find it. One from a notebook or from inside a function is lost."""
    file = getattr(sys.modules.get(cls.__module__), "__file__", None) or ""
    return os.path.exists(file) and "<locals>" not in cls.__qualname__


def describe_code(*classes: type) -> list[str]:
    """Text that changes when the behaviour of a user's `classes` may. Libraries go by name."""
    outside = list(filter(is_outside, classes))
    walk = _Walk({_package(cls) for cls in outside})
    return [text for cls in outside for text in walk.describe(cls)]


def _package(value: Any) -> str:
    module = value.__name__ if isinstance(value, ModuleType) else value.__module__
    return str(module).partition(".")[0]


class _Walk:
    def __init__(self, own_packages: set[str]) -> None:
        self._own_packages = own_packages
        # By id. The objects are held, so that no id is used again.
        self._seen: dict[int, Any] = {}

    def describe(self, value: Any) -> Iterator[str]:
        if isinstance(value, str | bytes | int | float | PurePath | np.generic | None):
            yield repr(value)
        elif isinstance(value, torch.Tensor):
            data = value.detach().to_dense().cpu().flatten().contiguous().view(torch.uint8)
            yield from self.describe((str(value.dtype), tuple(value.shape), data.numpy()))
        elif isinstance(value, np.ndarray):
            yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
        elif isinstance(value, set | frozenset):
            yield from sorted(text for item in value for text in self.describe(item))
        elif isinstance(value, tuple) or id(value) not in self._seen:
            self._seen[id(value)] = value
            for part in self._parts(value):
                yield from self.describe(part)

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, tuple | list):
            return list(value)
        if isinstance(value, dict):
            return list(value.items())
        if isinstance(value, CodeType):
            return [value.co_code, value.co_names, value.co_consts]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, type | FunctionType) and not self._is_users(value):
            return [value.__module__, value.__qualname__]
        if isinstance(value, type):
            members = [item for item in vars(value).items() if _is_behaviour(*item)]
            return [value.__bases__, members]
        if isinstance(value, FunctionType):
            cells = []
            for cell in value.__closure__ or ():
                with suppress(ValueError):  # a variable that has no value yet
                    cells.append(cell.cell_contents)
            defaults = [value.__defaults__, value.__kwdefaults__]
            return [value.__code__, defaults, cells, self._referred_to(value)]
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        # Such as a torchaudio transform, or the user's own object of settings.
        if isinstance(value, torch.nn.Module) or self._is_users(type(value)):
            return [type(value), getattr(value, "__dict__", None)]
        # Static and class methods, and cached functions and properties.
        return [inspect.getattr_static(value, name, None) for name in ("__wrapped__", "func")]

    def _referred_to(self, function: FunctionType) -> list[Any]:
        """The globals that it names, and what it names inside the user's own modules."""
        names, found = sorted(set(_names(function.__code__))), []
        scopes, modules = [function.__globals__], set[ModuleType]()
        for scope in scopes:
            for value in (scope[name] for name in names if name in scope):
                if not isinstance(value, ModuleType):
                    found.append(value)
                elif value not in modules and self._is_users(value):
                    modules.add(value)
                    scopes.append(vars(value))
        return found

    def _is_users(self, value: Any) -> bool:
        package = _package(value)
        if package in self._own_packages:
            return True
        if package == "affect" or package in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return not file.startswith(_LIBRARY_FOLDERS)


def _is_behaviour(name: str, member: Any) -> bool:
    """Python adds notes such as `__slotnames__` to a class while it is in use."""
    return not name.startswith("__") or isinstance(member, FunctionType)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
