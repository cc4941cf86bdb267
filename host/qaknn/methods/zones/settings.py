"""Every constant of the zone classifier, with its reason. One set serves every site.

docs/accuracy.md says on which data they were chosen.
"""

# Fingerprints
SILENCE_DBM = -105.0  # below what receivers report, so that a faint AP differs from a silent one
POWER = 2.0  # loud APs are near, and say most about the room
FINGERPRINT_SIZES = (1, 3, 10)  # in scans. Ten are enough to fill in the APs that single scans miss
MEMORY_S = 1.5  # outlasts a fade, and someone who walks is elsewhere after this long
FEWEST_FINGERPRINTS = 12  # of a zone. Few scans are not averaged, as their spread is its extent.
MOST_FINGERPRINTS = 300  # of a capture, so that one that ran all night does not slow every fix

# The kernel, (distance + NOISE) ** -TAIL. Its tail is heavy, so when all are far, as on
# another day or with another phone, the probabilities flatten by themselves.
NOISE = 0.05  # about the distance between two windows from one spot
TAIL = 4.0  # steeper ones trust single fingerprints too much
FLUKE = 0.75  # of the nearest fingerprint's lead over the next, which is put down to luck

# From densities to probabilities
SHARPNESS = 1.6  # the power of the densities. Fitting it to each survey hardly paid.
SOMEWHERE_ELSE = 0.05  # the prior odds of a place that was never captured
ROUGH_SHARPNESS = 0.6  # for what was not captured, of which the densities say little
UNSEEN_FINGERPRINTS = 0.75  # what a zone's fingerprints miss: 27% of it with two, 2% with thirty
