"""Putting a table on the WSTA, from which it locates with no laptop."""

from qaknn.boards.embedding.build import make_table, table_problem
from qaknn.boards.embedding.upload import embed, remove_table, send_table

__all__ = ["embed", "make_table", "remove_table", "send_table", "table_problem"]
