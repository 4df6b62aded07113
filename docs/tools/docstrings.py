"""A Griffe extension that shows each public name as a caller meets it, not as it is declared."""

import dataclasses
import inspect
import re
from typing import Any

import equinox
import griffe
import jax

import vernal

DOCTEST = re.compile(r"^>>> .*?(?=\n\n|\Z)", re.DOTALL | re.MULTILINE)


class AsCalled(griffe.Extension):
    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = DOCTEST.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)
        if isinstance(obj, griffe.Attribute):
            obj.annotation = obj.value = None
            obj.labels &= {"property"}

    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        self._describe_exports(pkg, vernal)

    def _describe_exports(self, declared: griffe.Module, module: Any) -> None:
        for name in module.__all__:
            value, obj = getattr(module, name), declared[name]
            obj = obj.final_target if obj.is_alias else obj
            if inspect.ismodule(value):
                self._describe_exports(obj, value)
            elif inspect.isclass(value):
                _add_constructor(obj, value)
                _inherit_docstrings(obj)
            elif not obj.docstring and (text := _description(name, value)):
                obj.docstring = griffe.Docstring(text, parent=obj)


def _add_constructor(obj: griffe.Class, cls: type) -> None:
    """Griffe cannot see that a module is a dataclass, nor the defaults inside `parameter()`."""
    if "__init__" in obj.members:
        return
    parameters = griffe.Parameters(griffe.Parameter("self"))
    for p in inspect.signature(cls).parameters.values():
        kind = griffe.ParameterKind[p.kind.name.lower()]
        default = None if p.default in (p.empty, dataclasses.MISSING) else repr(p.default)
        parameters.add(griffe.Parameter(p.name, kind=kind, default=default))
    obj.set_member("__init__", griffe.Function("__init__", parameters=parameters))


def _inherit_docstrings(obj: griffe.Class) -> None:
    for name, member in obj.members.items():
        overridden = (base.members[name] for base in obj.mro() if name in base.members)
        if name != "__init__" and not member.docstring:
            member.docstring = next((m.docstring for m in overridden if m.docstring), None)


def _description(name: str, value: Any) -> str | None:
    """A line for another library's function under a name of ours."""
    for library in (jax.lax, jax, equinox):
        if callable(value) and hasattr(library, name):
            return f"Takes the arguments of `{library.__name__}.{name}`."
    return None
