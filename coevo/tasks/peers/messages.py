"""What the evaluator's process (`bridge`) and the candidate's (`candidate`) say to each other.

The evaluator is trusted, so it sends pickles. A request is (operation, arguments, keywords). The reply to a question of
the candidate's is REPLY and then (result, exception). In a pickle, these references stand for what is not copied:

    ("name", name)                      a top-level name of the program; with "", the program's module
    ("object", number)                  an object that the candidate has returned
    ("loan", number, special methods)   something that stays in the evaluator
    ("class", module, name, pickle)     one of the task's classes

The candidate is not trusted, so it sends plain data: the number of bulk parts that follow, in COUNT_BYTES, and then
[kind, content, what it has printed]. A dict called a handle stands for each value that is not plain data.

    "value"      [result, the arguments that were changed in place]
    "raised"     [built-in base class, class, message, traceback]
    "question"   [number of a loan, operation, arguments, keywords]
"""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

Reference = tuple[Any, ...]

REPLY = b"="
COUNT_BYTES = 4
CONTENT_LENGTHS = {"value": 2, "raised": 4, "question": 4}
STANDARD_INPUT = 0  # the number of the loan that is the evaluator's standard input

# What may be done with an object on the other side. Comparisons and arithmetic are left out, as they could lie.
SPECIAL_METHODS: Mapping[str, Callable[..., Any]] = {
    "__call__": operator.call,
    "__len__": len,
    "__bool__": bool,
    "__str__": str,
    "__iter__": iter,
    "__next__": next,
    "__contains__": operator.contains,
    "__getitem__": operator.getitem,
    "__setitem__": operator.setitem,
    "__delitem__": operator.delitem,
    "__instancecheck__": lambda kind, value: isinstance(value, kind),
}


def defined_by(kind: type, names: Iterable[str]) -> list[str]:
    """Those of the special methods `names` that instances of `kind` have. `hasattr` would also find its metaclass's."""
    return [name for name in names if any(name in vars(base) for base in kind.__mro__)]


def by_place(arguments: Iterable[Any], keywords: Mapping[str, Any]) -> dict[int | str, Any]:
    """A call's arguments, each by its position or its keyword."""
    places: dict[int | str, Any] = dict(enumerate(arguments))
    places.update(keywords.items())
    return places
