"""Putting a table on the WSTA, from which it locates with no laptop."""

from qaknn.boards.embedding.making import make_table, table_problem
from qaknn.boards.embedding.sending import embed, remove_table, send_table

__all__ = ["embed", "make_table", "remove_table", "send_table", "table_problem"]
