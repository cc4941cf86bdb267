"""The largest input that is accepted. docs/files.md lists these."""

MAX_FILE_BYTES = 200_000_000
MAX_LAYOUT_BYTES = 5_000_000
MAX_CELLS = 120_000_000
MAX_POSES = 1_000_000  # or messages of /tf, in a bag or a file with no header
MAX_APS = 6_000
MAX_RPS = 25_000
MAX_ZONES = 3_000
MAX_SPAN_M = 3_000.0
MAX_NAME_LENGTH = 100
MAX_WINDOW = 1_000
MAX_REQUEST_BYTES = 1_000_000
MAX_PICTURE_BYTES = 20_000_000
MAX_PICTURE_PIXELS = 60_000_000
MAX_MAP_PIXELS = 150_000_000
MAX_MAP_YAML_BYTES = 20_000

# For scans that are pushed to the server. docs/phones.md lists these.
MAX_PUSHING_DEVICES = 32
MAX_SCANS_IN_A_PUSH = 250
MAX_NETWORKS_IN_A_SCAN = 1_000
MAX_PUSHED_SCANS_PER_S = 50
MAX_INTERVAL_S = 3_600

# For odometry. docs/robots.md lists these.
MAX_POSES_IN_A_PUSH = 5_000
MAX_POSES_PER_S = 1_000
MAX_ODOMETRY_M = 1e8

# For receivers and tags. docs/tags.md lists these.
MAX_RECEIVERS = 200
MAX_TAGS = 1_000
MAX_READINGS_IN_A_PUSH = 10_000
