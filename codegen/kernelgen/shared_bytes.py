"""Finds the dynamic shared memory that a point declares, in its object, cubin or PTX.

templates/shared_bytes.cc.j2 has the compiler put the number into a symbol's name.
"""

import re


def symbols_for(symbol: str, count: int) -> list[str]:
    """The constant that the dispatcher reads, and a name in which `declared_in` finds `count`."""
    return [f"kg_bytes_of_{symbol}", f"kg_shared_{symbol}ILy{count}E"]


def declared_in(code: bytes, symbol: str) -> int | None:
    found = re.search(rf"kg_shared_{symbol}ILy(\d{{1,20}})E".encode(), code)
    return int(found[1]) if found else None
