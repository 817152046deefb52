"""The kind of script that kernel libraries have today. It rewrites only the files that change.

Arguments: template, output folder, extension, rows, columns. Prints the files as a CMake list.
"""

import itertools
import sys
from pathlib import Path

template, folder, extension, rows, columns = sys.argv[1:]
pattern = Path(template).read_text()
Path(folder).mkdir(exist_ok=True)
paths = []
for row, column in itertools.product(range(int(rows)), range(int(columns))):
    symbol = f"k_{row}_{column}"
    text = pattern
    for name, value in {"row": row, "column": column, "symbol": symbol}.items():
        text = text.replace("{{ " + name + " }}", str(value))
    path = Path(folder, symbol + extension)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
    paths.append(str(path))
print(";".join(paths), end="")
