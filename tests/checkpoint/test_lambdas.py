"""The texts expected here follow from the expressions, so every Python must give them."""

import re

import numpy as np
import pytest

import vernal as vn
from vernal.checkpoint.settings import settings_of
from vernal.core import renames


class Holder(vn.Module):
    function: object


def made(source, **captured):
    """Lambdas are given as text, to keep each case on one line."""
    return Holder(eval(f"lambda {', '.join(captured)}: {source}")(**captured))


def round_trip(tmp_path, saved, like):
    vn.save(tmp_path / "holder.safetensors", saved)
    return vn.load(tmp_path / "holder.safetensors", like)


DIFFERENT = [
    ("a - b", "b - a"),
    ("a * a", "a * b"),
    ("a + b", "a * b"),
    ("-a", "a"),
    ("a < b", "a > b"),
    ("a - (b - 1)", "a - b - 1"),
    ("f(a, g(b))", "f(g(a, b))"),
    ("f(a, axis=1)", "f(a, keepdims=1)"),
    ("f(a, axis=1)", "f(a, 1)"),
    ("f(a, 'mean')", "f(a, 'sum')"),
    ("f(a, (0, 1))", "f(a, (1, 0))"),
    ("f(a, None)", "f(a, ...)"),
    ("f(*a)", "f(a)"),
    ("f(**a)", "f(*a)"),
    ("a['x']", "a['y']"),
    ("a[1:]", "a[:1]"),
    ("a[:, None]", "a[None, :]"),
    ("a is b", "a is not b"),
    ("a is b", "a in b"),
    ("a in b", "a not in b"),
    ("not a", "a"),
    ("a and b", "a or b"),
    ("(a and b) or f", "a and (b or f)"),
    ("a if f else b", "b if f else a"),
    ("a if f else b", "a if not f else b"),
    ("a if b is None else b", "a if b is not None else b"),
    ("{'x': a, 'y': b}", "{'y': a, 'x': b}"),
    ("[i - j for i, j in a]", "[i - j for j, i in a]"),
    ("sum(i - b for i in a)", "sum(b - i for i in a)"),
    ("map(lambda i: i - b, a)", "map(lambda i: b - i, a)"),
    (" + ".join(["(a if f else b)"] * 40), " + ".join(["(a if f else b)"] * 39 + ["b"])),
]


@pytest.mark.parametrize(("saved", "given"), DIFFERENT, ids=lambda source: source[:30])
def test_another_expression_is_refused_and_other_argument_names_are_not(tmp_path, saved, given):
    holder = made(f"lambda a, b: {saved}")
    with pytest.raises(ValueError, match="static setting function is <lambda>"):
        round_trip(tmp_path, holder, made(f"lambda a, b: {given}"))
    swapped = re.sub(r"\b[ab]\b", lambda name: {"a": "b", "b": "a"}[name[0]], saved)
    round_trip(tmp_path, holder, made(f"lambda b, a: {swapped}"))


@pytest.mark.parametrize(
    ("saved", "given"),
    [
        (made("lambda x: u * x + v", u=1, v=2), made("lambda x: v * x + u", u=1, v=2)),
        (made("lambda x: u * x + v", u=1, v=2), made("lambda x: u * x + v", u=2, v=1)),
        (made("lambda: u - v", u=[], v=[]), made("lambda: v - u", u=[], v=[])),
        (made("lambda x: f(g(x))", f=abs, g=sum), made("lambda x: g(f(x))", f=abs, g=sum)),
        (made("lambda x: x.sum(u)", u=(0, 1)), made("lambda x: x.sum(u)", u=None)),
        (made("lambda x, u=1: x * u"), made("lambda x, u=2: x * u")),
        (made("lambda x, *, u=1: x * u"), made("lambda x, *, u=2: x * u")),
        (made("lambda *x: x"), made("lambda x: x")),
    ],
)
def test_other_captured_values_or_arguments_are_refused(tmp_path, saved, given):
    with pytest.raises(ValueError, match="static setting function"):
        round_trip(tmp_path, saved, given)


def test_a_captured_array_may_have_other_values(tmp_path):
    round_trip(tmp_path, *(made("lambda x: w * x", w=np.full(2, w)) for w in (0, 1)))


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("b - a", "#1 #0 -"),
        ("a.sum(axis=0)", "#0 .sum 0 'axis' BUILD_TUPLE/1 CALL/1"),
        ("a[1:]", "#0 1 None BUILD_SLICE/2 []"),
        ("a[..., :2]", "#0 Ellipsis None 2 BUILD_SLICE/2 BUILD_TUPLE/2 []"),
        ("(a if b is None else b) + 1", "#1 None IS_OP/0 if (#0 1 +) else (#1 1 +)"),
        ("(a and b) or 2", "#0 if (#1 if () else (2)) else (2)"),
        ("[i * b for i in a]", "#0 BUILD_LIST/0 for (#2 #1 * LIST_APPEND)"),
        ("lambda c: c - a", "lambda(#2: #2 #0 -)"),
    ],
)
def test_the_text_of_a_lambda_is_the_same_on_every_python(source, text):
    settings = settings_of(made(f"lambda a, b: {source}"), renames.REVISION)
    assert settings["function"] == f"<lambda>(#0 #1: {text})"


def test_a_lambda_in_a_file_of_the_first_release_is_compared_as_it_was_then(tmp_path, monkeypatch):
    holder, path = made("lambda x: f(x['a'], k=2) - u", u=0.5), tmp_path / "old.safetensors"
    assert settings_of(holder, 0)["function"] == "<lambda>('f', 'a', 2, '-', 0.5)"
    with monkeypatch.context() as then:
        then.setattr(renames, "REVISION", 0)
        vn.save(path, holder)
    vn.load(path, holder)
    with pytest.raises(ValueError, match="static setting function"):
        vn.load(path, made("lambda x: f(x['a'], k=2) + u", u=0.5))
