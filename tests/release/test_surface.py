"""Every call that was valid in a release is still valid, and has the same defaults."""

import json
from pathlib import Path

import pytest

from tests.release import surface

LISTINGS = sorted(Path(__file__).parent.glob("*.json"))
POSITIONAL = ("positional_only", "positional_or_keyword")
VARIADIC = ("var_positional", "var_keyword")


def broken_calls(old, new):
    """Why a call that fits the `old` parameters may not fit the `new`, or means another thing."""
    by_position = [parameter for parameter in new if parameter[1] in POSITIONAL]
    by_name = {parameter[0]: parameter for parameter in new if parameter[1] not in VARIADIC}
    kept = []
    for index, (name, kind, *default) in enumerate(old):
        if kind in VARIADIC:
            if kind not in (parameter[1] for parameter in new):
                yield f"*{name} is gone"
            elif kind == "var_positional" and len(by_position) > index:
                yield f"{by_position[index][0]} takes what went to *{name}"
            continue
        at_index = by_position[index] if index < len(by_position) else None
        now = at_index if kind == "positional_only" else by_name.get(name)
        kept.append(now)
        if now is None:
            yield f"{name} is gone"
        elif kind in POSITIONAL and now is not at_index:
            yield f"{name} has lost its position"
        elif kind != "positional_only" and now[1] == "positional_only":
            yield f"{name} can no longer be given by name"
        elif default and now[2:] != default:
            yield f"the default of {name} is no longer {default[0]}"
    for parameter in by_name.values():
        if parameter not in kept and len(parameter) == 2:
            yield f"{parameter[0]} is new and has no default"


def changes(old, new):
    if new is None:
        yield "it is gone"
    elif old["kind"] != new["kind"] and (old["kind"], new["kind"]) != ("function", "class"):
        yield f"it was a {old['kind']} and is a {new['kind']}"
    elif old.get("is_hook"):
        # Vernal calls a hook, so a user's version of it would not take an added argument.
        if len(old["parameters"]) != len(new["parameters"]):
            yield "the hook has other arguments"
    else:
        if old.get("value") != new.get("value"):
            yield "its value has changed"
        if "parameters" in old:
            yield from broken_calls(old["parameters"], new["parameters"])
        for name in set(new.get("abstract", ())) - set(old.get("abstract", ())):
            yield f"a subclass must now define {name}"


def all_changes(released, public):
    members = {}
    for name, entry in released.items():
        path, _, member = name.partition(":")
        if member:
            members.setdefault(path, {})[member] = entry
    for path, old in released.items():
        if ":" in path:
            continue
        if path not in public:
            yield f"{path}: it is gone"
            continue
        value, bases = public[path], old.get("bases", [])
        yield from (f"{path}: {why}" for why in changes(old, surface.describe(path, value)))
        for base in bases:
            if base in public and not issubclass(value, public[base]):
                yield f"{path}: it is no longer a {base}"
        inherited = {n: e for at in [*bases[::-1], path] for n, e in members.get(at, {}).items()}
        for name, entry in inherited.items():
            now = surface.describe_member(value, name)
            yield from (f"{path}.{name}: {why}" for why in changes(entry, now))


@pytest.mark.parametrize("listing", LISTINGS, ids=lambda path: path.stem)
def test_every_released_name_and_call_still_works(listing):
    found = list(all_changes(json.loads(listing.read_text()), dict(surface.exports())))
    assert not found, "\n".join(found)


def is_compatible(old, new):
    old.__module__ = new.__module__ = "vernal.example"
    return not list(changes(surface.describe("f", old), surface.describe("f", new)))


@pytest.mark.parametrize(
    ("new", "is_allowed"),
    [
        (lambda a, b=1, *, c=2: None, True),
        (lambda a=0, b=1, d=3, *, c=2, e=4: None, True),
        (lambda a, b=1, c=2, **rest: None, True),
        (lambda x, b=1, *, c=2: None, False),
        (lambda a, d=3, b=1, *, c=2: None, False),
        (lambda a, *, b=1, c=2: None, False),
        (lambda a, /, b=1, *, c=2: None, False),
        (lambda a, b=2, *, c=2: None, False),
        (lambda a, b, *, c=2: None, False),
        (lambda a, b=1: None, False),
        (lambda a, b=1, *, c=2, d: None, False),
    ],
)
def test_only_additions_that_keep_old_calls_are_allowed(new, is_allowed):
    assert is_compatible(lambda a, b=1, *, c=2: None, new) == is_allowed
