"""What a board's radio gives."""

ScanResult = tuple[bytes, bytes, int, int, int, int]  # as WLAN.scan() gives it
