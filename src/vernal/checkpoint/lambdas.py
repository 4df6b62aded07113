"""A lambda as text, in postfix order: `lambda a, b: b - a` is `#0 #1: #1 #0 -`.

The text is read from bytecode, since a lambda from a prompt has no source. Versions of Python lay
out jumps differently, so each branch is followed to its end.
"""

import dis
import functools
import inspect
import re
import zlib
from collections.abc import Callable, Mapping
from types import CodeType

_LONGEST_BRANCH = 200  # Each condition doubles the text, so a longer branch leaves its checksum.
_INLINED = ("<listcomp>", "<setcomp>", "<dictcomp>")  # Only Python 3.11 makes functions of these.
_WORDS = {
    r"LOAD_(GLOBAL|NAME)|COMPARE_OP": "{0.argval}",
    r"LOAD_(ATTR|METHOD)": ".{0.argval}",
    r"BINARY_OP": "{0.argrepr}",
    r"BINARY_SUBSCR": "[]",
    r"BINARY_SLICE": "BUILD_SLICE/2 []",
    r"CALL(_KW)?": "CALL/{0.arg}",
    r"(BUILD|UNPACK)_\w+|(IS|CONTAINS)_OP": "{0.opname}/{0.arg}",
    r"UNARY_(NEGATIVE|INVERT|NOT)|CALL_FUNCTION_EX": "{0.opname}",
    r"(LIST|SET|DICT|MAP)_(APPEND|EXTEND|ADD|UPDATE|MERGE)": "{0.opname}",
    r"POP_JUMP\w+_NONE": "None IS_OP/0",
}

Describe = Callable[[object], str]


def lambda_text(code: CodeType, captured: Mapping[str, str], describe: Describe) -> str:
    """`captured` has the text of each outer variable. The code's own variables are numbered."""
    names = dict(captured)
    marks = [""] * code.co_argcount + ["="] * code.co_kwonlyargcount
    marks += ["*"] * bool(code.co_flags & inspect.CO_VARARGS)
    marks += ["**"] * bool(code.co_flags & inspect.CO_VARKEYWORDS)
    arguments = [mark + _number(names, code.co_varnames[i]) for i, mark in enumerate(marks)]
    names[".0"] = ""  # What a comprehension runs over is written outside it.
    return f"{' '.join(arguments)}: {_body(code, names, describe)}"


def _number(names: dict[str, str], name: str) -> str:
    taken = [int(text[1:]) for text in names.values() if text.startswith("#")]
    names[name] = f"#{max(taken, default=-1) + 1}"
    return names[name]


def _body(code: CodeType, names: dict[str, str], describe: Describe) -> str:
    steps = list(dis.get_instructions(code))
    index = {step.offset: at for at, step in enumerate(steps)}

    @functools.cache
    def follow(
        at: int, loops: tuple[int, ...], waiting: tuple[CodeType, ...], truth: bool | None
    ) -> str:
        """From a step on, inside `loops`, with comprehensions `waiting` for what they run over."""
        words: list[str] = []
        while (step := steps[at]).opname != "RETURN_VALUE" and at not in loops:
            op, at = step.opname, at + 1
            words += [form.format(step) for ops, form in _WORDS.items() if re.fullmatch(ops, op)]
            if "_IF_" in op:
                jumps = op.endswith(("TRUE", "TRUE_OR_POP", "IF_NONE"))
                to = {jumps: index[step.argval], not jumps: at}
                if words or truth is None:
                    yes, no = (_short(follow(to[t], loops, waiting, t)) for t in (True, False))
                    words.append(f"if ({yes}) else ({no})")
                    break
                at = to[truth]  # Some versions test the result of `and` or `or` twice.
            elif op.startswith("JUMP"):
                at = index[step.argval]
            elif op == "FOR_ITER":
                words.append(f"for ({follow(at, (*loops, at - 1), waiting, None)})")
                at = index[step.argval]
            elif op == "GET_ITER" and waiting and steps[at].opname == "PRECALL":
                words.append(_body(waiting[-1], names, describe))
                at, waiting = at + 2, waiting[:-1]
            elif isinstance(inner := step.argval, CodeType):
                if inner.co_freevars:
                    del words[-len(inner.co_freevars) - 1 :]  # The tuple of its cells.
                if inner.co_name in _INLINED:
                    waiting += (inner,)
                else:
                    words.append(f"lambda({lambda_text(inner, names, describe)})")
            elif op == "LOAD_SMALL_INT" or step.opcode in dis.hasconst:
                value = code.co_consts[step.arg or 0] if op == "KW_NAMES" else inner
                words.append(_constant(value, describe))
                if op == "RETURN_CONST":
                    break
            elif uses := re.findall(r"(LOAD|STORE)_(?:FAST(?!_AND)|DEREF|CLOSURE)", op):
                for use, name in zip(uses, inner if len(uses) > 1 else [inner], strict=True):
                    text = names[name] if name in names else _number(names, name)
                    words += [text] if use == "LOAD" else []
        return " ".join(filter(None, words))

    return follow(0, (), (), None)


def _constant(value: object, describe: Describe) -> str:
    """As if built at run time, since versions differ in what they fold."""
    if isinstance(value, slice):
        parts, op = (value.start, value.stop, value.step)[: 2 + (value.step is not None)], "SLICE"
    elif isinstance(value, tuple):
        parts, op = value, "TUPLE"
    else:
        return describe(value)
    return " ".join([*(_constant(part, describe) for part in parts), f"BUILD_{op}/{len(parts)}"])


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_BRANCH else f"checksum {zlib.crc32(text.encode())}"
