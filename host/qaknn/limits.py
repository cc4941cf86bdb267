"""The largest input that is accepted. docs/files.md lists these."""

MAX_FILE_BYTES = 200_000_000
MAX_LAYOUT_BYTES = 5_000_000
MAX_CELLS = 120_000_000
MAX_APS = 6_000
MAX_RPS = 25_000
MAX_SPAN_M = 3_000.0
MAX_NAME_LENGTH = 100
