"""MkDocs hooks that write the API reference: a page for each public module, from its `__all__`."""

import inspect
import json
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import vernal

SPECIAL_METHODS = ("__call__", "__getitem__")


def on_files(files: Files, config: MkDocsConfig) -> None:
    exported = (getattr(vernal, name) for name in vernal.__all__)
    for module in (vernal, *filter(inspect.ismodule, exported), vernal.estimators):
        content = "\n\n".join(_entries(module))
        files.append(File.generated(config, f"api/{module.__name__}.md", content=content))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Link the table of modules to their pages, which the repository does not have."""
    if page.file.src_uri != "api.md":
        return markdown
    return re.sub(r"(?m)^\| `(vernal[.\w]*)`", r"| [`\1`](api/\1.md)", markdown)


def _entries(module: ModuleType) -> Iterator[str]:
    yield f"# {module.__name__}"
    yield _directive(
        module.__name__, members=False, show_root_heading=False, show_root_toc_entry=False
    )
    values = {name: getattr(module, name) for name in module.__all__}
    classes = {value for value in values.values() if inspect.isclass(value)}
    bases = {base for cls in classes for base in cls.__mro__[1:]} & classes - {vernal.Module}
    base_names = {base.__name__ for base in bases}
    shown: dict[tuple[type, str], str] = {}
    for name in sorted(values, key=lambda name: name not in base_names):
        if inspect.isclass(values[name]):
            yield from _class_entry(module.__name__, values[name], bases, shown)
        elif not inspect.ismodule(values[name]):
            yield _directive(f"{module.__name__}.{name}")


def _class_entry(
    module: str, cls: type, public_bases: set[type], shown: dict[tuple[type, str], str]
) -> Iterator[str]:
    """A method that classes share is shown with the first of them, and linked from the others."""
    path = f"{module}.{cls.__name__}"
    base = next((base for base in cls.__mro__[1:] if base in public_bases), None)
    members = _members(cls)
    if base:
        inherited = _members(base)
        declared = {name for owner in base.__mro__ for name in inspect.get_annotations(owner)}
        members = [m for m in members if m not in inherited and m[1] not in declared]
    links = [f"[`{name}`][{shown[at, name]}]" for at, name in members if (at, name) in shown]
    if base:
        links.append(
            f"{'and ' * bool(links)}the methods of [`{base.__name__}`][{module}.{base.__name__}]"
        )
    new = [member for member in members if member not in shown]
    shown |= {(at, name): f"{path}.{name}" for at, name in new}
    names = [name for _, name in new]
    yield _directive(path, members=names or False, inherited_members=names)
    if links:
        yield f"{'Also has' if new else 'Has'} {', '.join(links)}."


def _members(cls: type) -> list[tuple[type, str]]:
    """The public methods and properties, each with the class whose docstring describes it."""
    owners = [owner for owner in cls.__mro__ if owner.__module__.startswith("vernal.")]
    if cls is not vernal.Module and vernal.Module in owners:
        owners.remove(vernal.Module)  # Every module has `replace`.
    defined = [(o, name) for o in owners for name in vars(o) if _is_public_method(o, name)]
    described = [(owner, name) for owner, name in defined if getattr(owner, name).__doc__]
    first = {name: owner for owner, name in reversed(described + defined[::-1])}
    return [(owner, name) for owner, name in defined if first[name] is owner]


def _is_public_method(owner: type, name: str) -> bool:
    is_public = not name.startswith("_") or name in SPECIAL_METHODS
    is_field = name in getattr(owner, "_fields", ())  # Of a named tuple.
    return is_public and not is_field and hasattr(type(vars(owner)[name]), "__get__")


def _directive(path: str, **options: Any) -> str:
    return f"::: {path}\n    options: {json.dumps(options)}"
