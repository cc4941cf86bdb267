"""All that lasts from one request to the next, while the code that uses it comes and goes.

A board has one of each. They are variables of a module, which takes less heap than a class.
"""

from micropython import const

from scanner import open_scanner

TYPE_CHECKING = const(False)
if TYPE_CHECKING:
    from printer import Printer

scanner = open_scanner()
nonces = b""  # with spaces between, as a list would take four times the heap
table: "str | None" = None  # its id
printer: "Printer | None" = None
