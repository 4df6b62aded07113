"""Lists the public names and signatures of the Vernal that is imported.

A release's listing is written once, with that release on the path, and is never edited:

    python -m tests.release.surface > tests/release/0.1.0.json
"""

import dataclasses
import functools
import inspect
import json
import re

import vernal as vn

SPECIAL_METHODS = {"__call__", "__getitem__", "__iter__", "__len__"}

# The private methods that the manual tells users to write.
HOOKS = {
    "vernal.Batched": "_core_ranks",
    "vernal.bijectors.Bijector": "_forward _inverse",
    "vernal.distributions.Distribution": "_log_prob _cdf _sf _log_cdf _log_sf _log_tails _icdf _isf"
    " _sample _variance _stddev _mean _mode _entropy _covariance",
}


def exports(module=vn):
    """Each public name, spelled in full, with its value."""
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from exports(value)
        else:
            yield f"{module.__name__}.{name}", value
    if module is vn and hasattr(vn, "estimators"):  # `__all__` leaves it out, as it needs an extra.
        yield from exports(vn.estimators)


def member_names(cls):
    """The public methods, properties and fields that Vernal gives a class."""
    owners = [owner for owner in cls.__mro__ if owner.__module__.startswith("vernal.")]
    names = {name for owner in owners for name in (*vars(owner), *inspect.get_annotations(owner))}
    return sorted(name for name in names if not name.startswith("_") or name in SPECIAL_METHODS)


def describe(path, value):
    if inspect.isclass(value):
        required = {*getattr(value, "__abstractmethods__", ()), *_abstract_fields(value)}
        return {"kind": "class", "parameters": _parameters(value), "abstract": sorted(required)}
    if not callable(value):
        return {"kind": "value", **({"value": value} if isinstance(value, str) else {})}
    if path.startswith("vernal.lax.") or not value.__module__.startswith("vernal."):
        return {"kind": "function"}  # Its signature is that of the installed JAX or Equinox.
    return {"kind": "function", "parameters": _parameters(value)}


def describe_member(cls, name):
    """None if the class has no such member."""
    declared = inspect.getattr_static(cls, name, dataclasses.MISSING)
    is_field = any(name in inspect.get_annotations(owner) for owner in cls.__mro__)
    if declared is dataclasses.MISSING and not is_field:
        return None
    if is_field or isinstance(declared, property | functools.cached_property):
        return {"kind": "attribute"}
    if hasattr(declared, "_method"):  # In `vernal.stats`, it is called on the class as well.
        return {"kind": "method or class method", "parameters": _parameters(declared._method)[1:]}
    if not inspect.isroutine(method := getattr(cls, name)):
        return {"kind": "attribute"}
    takes_self = not (inspect.ismethod(method) or isinstance(declared, staticmethod))
    parameters = _parameters(method)
    if takes_self and parameters[0][0] == "self":
        return {"kind": "method", "parameters": parameters[1:]}
    return {"kind": "class method", "parameters": parameters}


def _abstract_fields(cls):
    return getattr(cls, "__abstractvars__", ())


def _parameters(function):
    """The name and kind of each, and its default if it has one."""
    return [
        [p.name, p.kind.name.lower(), *([] if p.default is p.empty else [_shown(p.default)])]
        for p in inspect.signature(function).parameters.values()
    ]


def _shown(default):
    return getattr(default, "__name__", None) or re.sub(" at 0x[0-9a-f]+", "", repr(default))


def listing():
    """A member that a class has just as a public base does is listed under the base alone."""
    found, public = {}, dict(exports())
    paths = {value: path for path, value in public.items() if inspect.isclass(value)}
    for path, value in public.items():
        found[path] = describe(path, value)
        if not inspect.isclass(value):
            continue
        bases = [base for base in value.__mro__[1:] if base in paths]
        found[path]["bases"] = [paths[base] for base in bases]
        for name in member_names(value):
            own = describe_member(value, name)
            if (
                not bases
                or name not in member_names(bases[0])
                or own != describe_member(bases[0], name)
            ):
                found[f"{path}:{name}"] = own
        for name in HOOKS.get(path, "").split():
            found[f"{path}:{name}"] = describe_member(value, name) | {"is_hook": True}
    return found


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in listing().items())
    print("{\n" + ",\n".join(lines) + "\n}")
