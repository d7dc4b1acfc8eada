"""Statements that run on sqlite3's own cursor.

SQLAlchemy still writes the SQL and converts the values. Its execution is left out because it
takes several times as long as SQLite does for the few rows that a turn touches.
"""

import sqlite3
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import Dialect, Insert, Select, Update
from sqlalchemy.types import TypeEngine

Statement = Select[*tuple[Any, ...]] | Insert | Update
Values = Mapping[str, Any]


class Prepared:
    def __init__(self, statement: Statement, names: Sequence[str], dialect: Dialect) -> None:
        compiled: Any = statement.compile(dialect=dialect, column_keys=names)
        columns = statement.exported_columns

        def converter(kind: TypeEngine[Any]) -> Callable[[Any], Any] | None:
            return kind.dialect_impl(dialect).bind_processor(dialect)

        self._sql = str(compiled)
        self._inputs = [(n, converter(compiled.binds[n].type)) for n in compiled.positiontup]
        self._outputs = [
            c.type.dialect_impl(dialect).result_processor(dialect, None) for c in columns
        ]
        self._row: Any = namedtuple("Row", map(str, columns.keys()))  # type: ignore[misc]

    def run(self, driver: sqlite3.Connection, each: Sequence[Values]) -> list[Any]:
        """Run once for each set of values, and give all the rows."""
        rows = []
        for values in each:
            inputs = [write(values[n]) if write else values[n] for n, write in self._inputs]
            for row in driver.execute(self._sql, inputs):
                cells = zip(row, self._outputs, strict=True)
                rows.append(self._row(*(read(cell) if read else cell for cell, read in cells)))
        return rows
