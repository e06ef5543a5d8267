"""Arithmetic and conditions written as text. The text is parsed into a tree of known operations, and never run."""

import ast
import re
from collections.abc import Callable, Collection, Mapping
from functools import reduce
from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import quoted, suggestion

MOST_CHARACTERS = 4000
MOST_DEPTH = 100

Tree = float | str | tuple[Any, ...]  # a number, a name, or an operation followed by its operands

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | `(?P<quoted>[^`]+)`
      | (?P<word>[^\W\d][\w.]*)(?P<called>(?=\s*\())?
      | (?P<sign>\*\*|<=|>=|[-+*/^<>(),])
    )""",
    re.VERBOSE,
)
_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mult": np.multiply, "Div": np.divide, "Pow": np.power}
_SIGNS = {"USub": np.negative, "UAdd": np.positive}
_COMPARISONS = {"Lt": np.less, "LtE": np.less_equal, "Gt": np.greater, "GtE": np.greater_equal}
_LOGIC = {"And": np.logical_and, "Or": np.logical_or, "Not": np.logical_not}
_OF_ONE = {
    name: getattr(np, name) for name in ("abs", "sqrt", "exp", "log", "log10", "sin", "cos", "tan", "tanh")
}
_OF_SEVERAL = {"min": np.minimum, "max": np.maximum}
_FUNCTIONS = {**_OF_ONE, **_OF_SEVERAL, "where": np.where}
_OPERATIONS: dict[str, Callable[..., Any]] = {**_ARITHMETIC, **_SIGNS, **_COMPARISONS, **_LOGIC, **_FUNCTIONS}


class Formula:
    """A number or, with `condition`, a truth, in terms of `known` names. Any name may stand between backticks."""

    def __init__(self, text: str, known: Collection[str], *, condition: bool = False) -> None:
        self.text, self._known = text, known
        self._leaves: list[Tree] = []
        if len(text) > MOST_CHARACTERS:
            raise InputError(f"A formula has {len(text)} characters, but the limit is {MOST_CHARACTERS}.")
        try:
            parsed = ast.parse(self._with_placeholders(), mode="eval").body
        except SyntaxError, RecursionError, MemoryError:
            raise self._refusal("it is not well formed. Check its brackets, and write 2 * a for 2a") from None
        self.tree = self._tree(parsed, condition, 0)

    def __call__(self, values: Mapping[str, Floats]) -> Any:
        with np.errstate(all="ignore"):  # both sides of a `where` are computed
            return _evaluate(self.tree, values)

    def _refusal(self, reason: str) -> InputError:
        return InputError(f'"{self.text}": {reason}{"" if reason[-1] in ".?" else "."}')

    def _with_placeholders(self) -> str:
        """Python's parser sees none of the user's names, so that `lambda` or `η` is as good as any."""
        words, at, text = [], 0, self.text.rstrip()
        while at < len(text):
            if (token := _TOKEN.match(text, at)) is None:
                raise self._refusal(
                    f"expected a number, a name or one of + - * / ^ < <= > >= ( ) but found {text[at:].strip()!r}. "
                    "A name with other characters goes between backticks"
                )
            at, word = token.end(), token["word"]
            if token["sign"] or word in ("and", "or", "not"):
                words.append(word or token["sign"].replace("^", "**"))
            elif token["called"] is not None:
                if word not in _FUNCTIONS:
                    raise self._refusal(
                        f'"{word}" is no function. There are {quoted(_FUNCTIONS, len(_FUNCTIONS))}'
                    )
                words.append(word)
            else:
                words.append(f"_{len(self._leaves)}")
                self._leaves.append(
                    float(token["number"]) if token["number"] else self._name(word or token["quoted"])
                )
        return " ".join(words)

    def _name(self, name: str) -> Tree:
        if name in self._known:
            return name
        if name == "pi":
            return np.pi
        hint = suggestion(name, self._known) or f" There are {quoted(self._known)}."
        for whole in self._known:
            bare = whole in self.text.replace(f"`{whole}`", "")
            if name in whole and bare and not whole.isidentifier():
                hint = f" Write `{whole}`, with the backticks."
        raise self._refusal(f'"{name}" is no known name.{hint}')

    def _tree(self, node: ast.expr, condition: bool, depth: int) -> Tree:
        if depth > MOST_DEPTH:
            raise self._refusal(f"it has more than {MOST_DEPTH} operations within one another")

        def branch(operation: object, *operands: ast.expr, conditions: int = 0) -> Tree:
            """The first `conditions` operands are truths, and the rest are numbers."""
            name = operation if isinstance(operation, str) else type(operation).__name__
            return name, *(self._tree(each, at < conditions, depth + 1) for at, each in enumerate(operands))

        is_truth = isinstance(node, ast.Compare | ast.BoolOp) or isinstance(
            getattr(node, "op", None), ast.Not
        )
        if is_truth != condition:
            expected = "a condition, such as a < b, but found a number"
            raise self._refusal(f"expected {expected if condition else 'a number, but found a condition'}")
        match node:
            case ast.Name(id=name) if name not in _FUNCTIONS:
                return self._leaves[int(name[1:])]
            case ast.BinOp(left, operation, right):
                return branch(operation, left, right)
            case ast.UnaryOp(sign, operand):
                return branch(sign, operand, conditions=condition)
            case ast.BoolOp(link, operands):
                return branch(link, *operands, conditions=len(operands))
            case ast.Compare(first, comparisons, others):
                return "And", *map(branch, comparisons, [first, *others], others, strict=False)
            case ast.Call(ast.Name(id=name), arguments, []) if name in _FUNCTIONS:
                count = 1 if name in _OF_ONE else 3 if name == "where" else max(len(arguments), 2)
                if len(arguments) != count:
                    raise self._refusal(
                        f"{name} takes {count} argument{'s' * (count > 1)}, not {len(arguments)}"
                    )
                return branch(name, *arguments, conditions=name == "where")
        raise self._refusal("it is not well formed")


def _evaluate(tree: Tree, values: Mapping[str, Floats]) -> Any:
    if not isinstance(tree, tuple):
        return values[tree] if isinstance(tree, str) else tree
    name, operands = tree[0], [_evaluate(each, values) for each in tree[1:]]
    folded = name in ("And", "Or", *_OF_SEVERAL)
    return reduce(_OPERATIONS[name], operands) if folded else _OPERATIONS[name](*operands)
