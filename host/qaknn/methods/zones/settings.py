"""Every constant of the zone classifier, with its reason. One set serves every site."""

# Fingerprints

SILENCE_DBM = -105.0  # below what receivers report, so that a faint AP differs from a silent one
POWER = 2.0  # loud APs are near, and say most about the room
FINGERPRINT_SIZES = (1, 3, 10)  # in scans. Ten are enough to fill in the APs that single scans miss
LONGEST_FINGERPRINT_S = 2.0  # someone who walks is elsewhere after this long
FEWEST_FINGERPRINTS_IN_A_ZONE = (
    12  # few scans are not averaged, as their spread is the room's extent
)
MOST_FINGERPRINTS_IN_A_CAPTURE = 300  # a capture that ran all night must not slow every fix

# The kernel, (distance + NOISE) ** -TAIL. Its tail is heavy, so when all are far, as on
# another day or with another phone, the probabilities flatten by themselves.

NOISE = 0.05  # about the distance between two windows from one spot
TAIL = 4.0  # the best over splits of ten surveys; steeper ones trust single fingerprints too much

# Calibration

PARTS_OF_A_CAPTURE = 3  # scans that follow each other are alike, so long stretches are held out
LEAST_SHARE_KEPT = 1 / 3  # of a zone's fingerprints, or what is left no longer stands for the zone
LONGEST_CORRECTION_S = 10.0  # corrections are of the hardest spots, and so are no fair trial
MOST_PROBES = 200  # more hardly move the figures that they give
USUAL_SHARPNESS = 1.6  # the middle of what measured sites want
SHARPNESS_SPREAD = 0.35  # of its logarithm, so that a few lucky stretches cannot claim certainty
SHARPNESS_RANGE = (0.3, 5.0)

# Doubts. These and the usual sharpness were chosen together; docs/rooms.md says on what data.

SHARPNESS_FACTORS = (0.6, 1.0, 1.6)  # another day or receiver wants another sharpness
FLUKE = 0.2  # how often the nearest fingerprint misleads, so that no sure answer rests on one alone
UNSEEN_FINGERPRINTS = (
    0.3  # what a zone's fingerprints miss: 13% of the zone with two, and 1% with thirty
)
MOST_PROBES_OF_A_ZONE = 12  # enough to find the zones that sound like it
LAPSE = 0.02  # the share of fixes that no survey foresees: a doorway, a pocket, a moved AP

# None of these

USUAL_SHARE = 0.95  # of held-out fingerprints, whose distance to their own zone is the yardstick
REACH_MARGIN = 1.4  # later days are further from the survey than it is from itself
# By the number of APs. A few are the user's own, and the reach allows for a receiver that is some
# 10 dB weaker. Dozens are other people's, of which half may be replaced within a year.
LEAST_REACH = {10: 0.25, 60: 0.65}
MOST_REACH = 0.8  # hardly an AP in common
BEYOND_REACH = 0.8  # how sure one such window is. A tracker needs a second to be convinced.
FAMILIAR_SHARE_OF_REACH = 0.4  # with few APs, what moving by a hand's width does to a window

# Tracking

MEMORY_S = 1.25  # to outlast a fade. It is short, as the zone state waits for evidence too
LEAST_PROBABILITY = 0.002  # so that no scan can rule a zone out for long
