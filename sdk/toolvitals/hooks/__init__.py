"""Patches each library that the app has imported or goes on to import, and imports none itself."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from toolvitals.faults import contained
from toolvitals.hooks import aiohttp, httpx, lm15, mcp, tasks, urllib3, websockets

_PATCHES: dict[str, Callable[[Any], None]] = {
    "httpx": httpx.patch,
    "httpx2": httpx.patch,
    "urllib3": urllib3.patch,
    "aiohttp": aiohttp.patch,
    "lm15.transports": lm15.patch,
    "dspy._vendor.lm15.transports": lm15.patch,
    "websockets.sync.client": websockets.patch,
    "websockets.asyncio.client": websockets.patch_async,
    "mcp.client.session": mcp.patch,
    "asyncio": lambda module: tasks.patch_loop(module.BaseEventLoop),
    "uvloop": lambda module: tasks.patch_loop(module.Loop),
    "concurrent.futures.thread": tasks.patch_pool,
}


def install() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    for name, patch in _PATCHES.items():
        if module := sys.modules.get(name):
            contained(patch)(module)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _PATCHES or name in _finding:
            return None
        # Other tools' finders also ask every finder, this one included.
        _finding.add(name)
        try:
            for finder in sys.meta_path:
                if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _Loader(spec)  # type: ignore[assignment]
                    return spec
            return None
        finally:
            _finding.discard(name)


_finding: set[str] = set()


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        contained(_PATCHES[self._spec.name])(sys.modules.get(self._spec.name, module))
