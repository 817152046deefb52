"""The types of axes, which rules/private/declare/values.bzl writes as in "(string,int)?"."""

import re
from dataclasses import dataclass

_SCALARS = {
    "bool": "bool",
    "int": "::std::int64_t",
    "float": "double",
    "string": "::std::string_view",
    "text": "::std::string_view",  # The text of values that no one C++ type can hold.
    "none": "::std::int64_t",
}


@dataclass(frozen=True)
class AxisType:
    kind: str  # "tuple", or one of _SCALARS.
    optional: bool
    items: tuple["AxisType", ...] = ()

    @property
    def cpp(self) -> str:
        items = [item.cpp for item in self.items]
        if self.kind != "tuple":
            plain = _SCALARS[self.kind]
        elif len(set(items)) > 1:
            plain = f"::std::tuple<{', '.join(items)}>"
        else:
            plain = f"::std::array<{items[0] if items else _SCALARS['int']}, {len(items)}>"
        return f"::std::optional<{plain}>" if self.optional else plain


def parse(text: str) -> AxisType:
    unclosed: list[list[AxisType]] = [[]]
    for token, mark in re.findall(r"(\w+|[()])(\??)", text):
        if token == "(":
            unclosed.append([])
        elif token == ")":
            items = tuple(unclosed.pop())
            unclosed[-1].append(AxisType("tuple", bool(mark), items))
        else:
            unclosed[-1].append(AxisType(token, bool(mark) or token == "none"))
    return unclosed[0][0]
