"""The settings of radio-map, each with its reason. One set serves all sites.

What differs between sites is learned from the survey, and caps on cost stand beside their use.
"""

import math

# Used throughout
SAME_FADING_M = 0.2  # places this close share their fading, so no circle is smaller
SAME_PLACE_SHARE = 0.15  # of the map's variance: levels that vary less have the same shadows
ENOUGH_READINGS = 5  # at one place, to show an AP's level, its noise and how often it is heard
PRIOR_PLACES = 3  # a guess counts as much as so many places
MOST_BY_CHANCE = 9.0  # a square over its variance: three sigmas

# Where a WSTA can be (grid.py)
CELLS_PER_SPACING = 4  # finer than the error that a survey of that spacing allows
MARGIN_SPACINGS = 0.5  # beyond the outermost RPs, each of which stands for the floor around it
REACH_SPACINGS = 2.5  # from the nearest RP. Farther away is taken to be outdoors.
LEAST_REACH_M = 1.0  # a dense survey says no more about where the walls are than a sparse one
CHANCE_IN_A_GAP = 0.1  # against that of a cell near an RP or on a walk
CHANCE_ON_AN_RP = 0.1  # people try a system where they surveyed it
SPACINGS_ACROSS = 8  # what stands in for the spacing of RPs, in an area that has none
MOST_ASSUMED_SPACING_M = 2.0
WALK_CELL_M = 0.5  # the width of a path, in cells of which a walk's scans are pooled
PATH_REACH_M = 6.0  # how far from a walk the floor goes, ever less likely, beyond any outline
OUTSIDE_M = 4.0  # with every so many metres from the area, a spot is e times less likely

# What all APs share (propagation.py). These are priors, which a few RPs outweigh.
LEVEL_AT_1_M_DBM = -42.0  # of our boards
TAG_AT_1_M_DBM = -59.0  # what most beacons say of themselves
LEVEL_SPREAD_DB = 12.0  # between kinds of radio
EXPONENT = 2.0  # of free space
EXPONENT_SPREAD = 0.6  # corridors guide a signal, and walls absorb it
SHADOWING_DB = 4.0  # about what the QA-kNN paper's APs show
LENGTHS_M = (0.5, 1.0, 1.7, 2.5, 3.6, 5.4, 9.0, 26.0)  # of shadowing: equally likely, and averaged
FADING_SHARES = (0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)  # the same, for fading's share
# The same, for one AP's level and exponent about those of all, in sigmas.
# An AP whose position was guessed gets the widest.
AP_SPREADS = ((0.12, 0.015), (0.25, 0.04), (0.5, 0.06), (1.0, 0.1), (2.0, 0.25))

# One AP's level (gaussian_process.py)
WSTA_HEIGHT_M = 1.0  # in a hand, where the site does not say
UNKNOWN_RISE_M = 1.0  # of an AP over the WSTA, where its height is not given
LEAST_RISE_M = 0.3  # nearer than this, an antenna's level stops rising
STOREY_M = 3.0  # from one floor to the next
FLOOR_LOSS_DB = 12.0  # through one, until a survey says better: between timber and concrete
TRUST_IN_POSITION = 24.0  # twice the log odds that an AP is where the site says
MOST_INDEPENDENT_PLACES = 30  # neighbours share their shadows, so more prove no more

# The map (fitting.py)
SCAN_VARIANCE_DB2 = 9.0  # where the survey has too few scans to show its own
WALKED_FADING_SHARE = 0.3  # of the scatter of a walk's scans in one cell. The rest is noise.
SLIGHT_TREND_ERROR_SHARE = 0.3  # of sigma^2: a surer trend is not worth summing out
RECAPTURE_DB2 = 1.0  # between two captures at the very same spot
RECAPTURE_SHARE_OF_NOISE = 0.1  # a noisy AP also drifts more
WEAKEST_QUANTILE = 0.02  # of the survey's levels: the receiver hears next to nothing below
SENSITIVITY_DBM = -92.0  # the same, outside a room that is too small to show it
HEARD_ANYWHERE = 0.3  # who is heard outside the area is only partly told by the nearest places

# How well a spot explains a window (likelihood.py)
# Of Student's t, by the independent APs heard. Levels stray far more often than a Gaussian's.
DEGREES_OF_FREEDOM = {12: 11, 16: 2}
OUTLIER_DENSITY = 2e-4  # the density, per dB, of a level that nothing explains
OFFSET_DB = 6.0  # another receiver, or a body in the way, moves every level together
OFFSET_CHANCE = 0.15  # in a room. A sparse site is usually one of many receivers.
UNEVEN_CHANCE = 0.3  # that the APs' exponents differ widely, as in two of six measured sites
UNEVEN_LOSS_SHARE = 0.4  # the spread of an AP's loss there: the paper's exponents, 0.8 about 2
SILENCE_WEIGHT = 0.7  # packets are lost in bursts, so silences are not independent
SILENCE_OVERLAP = 0.55  # and in a wholly sparse site one wall silences many APs together
HEARD_BY_CHANCE = 0.003  # and one out of range is heard so often
APS_WITHOUT_A_SURVEY = 4.5  # unsurveyed walls and exponents leave the APs worth at most so many
APS_PER_TEMPERING = 7  # in a wholly sparse site, so many APs share one error
SWAP_CHANCE = 0.05  # that two APs have changed places since the survey
MOST_APS_TO_SWAP = 16  # among more, two wrong APs are outvoted anyway
FEWEST_APS_TO_COMPARE = 4  # with fewer, any one of them explains the others away

# The nearest neighbours (neighbours.py)
NEIGHBOURS = 13  # of the best kNN in the literature, by Sørensen distance on powed levels
SILENCE_DBM = -104.0  # its zero
NEIGHBOURS_WEIGHT = 0.28  # of their say, against the map's

# The fix (posterior.py)
CIRCLE_SHARE = 0.9  # the promise that radius_m makes
RADIUS_IN_SIGMAS = math.sqrt(-2 * math.log(1 - CIRCLE_SHARE))  # the same, for a round Gaussian

# Tracking (tracking.py)
DECORRELATION_S = 2.0  # a walker takes about this long to reach other shadows
SPEED_M_PER_S = 0.35  # the spread of the velocity along each axis, pauses included
TURN_EVERY_S = 8.0  # a velocity is forgotten in about the time to cross a room
STAIRS_PER_S = 0.05  # to the same spot of any floor
JUMPS_PER_S = 0.002  # to anywhere, so that a wrong belief is never final
MEMORY_S = 4.0  # a slow scan is itself seconds old, and an older belief would only add lag
MOST_PACE = 3.0  # a brisk walk, over a stroll
SPARSE_CORRELATION = 0.7  # in a sparse site the map's errors are walls, and follow a walker about

# Tracking a tag (tags.py)
OFFSET_LASTS_S = 600.0  # long enough to be learned from many places
ODDS_OF_A_NEW_OFFSET = 3.0  # low, as a far corner explains a weakened tag nearly as well

# Whether a window belongs to the site, and which APs are dead (health.py)
OUTSIDE_CHANCE = 0.1  # that the WSTA has left the surveyed area
CHANCE_TO_FLAG = 0.7  # and how likely that must have become for a fix to be no match
ODDS_TO_DOUBT = 20  # that random or shuffled levels must have over the map
ALLOWANCE_DB2 = 9.0  # another make of receiver hears each AP a little differently,
APS_FOR_THE_ALLOWANCE = 30  # which is enough to fail the test only among this many APs
FALSE_ALARMS = 0.02  # of the chi-squared test
MOST_SCANS_IN_A_CHECK = 10  # a tracker judges its scans every DECORRELATION_S, or after so many,
CHECKS_TO_JUDGE = 3  # and takes the majority, so that one odd scan raises no alarm

# Noticing that APs have changed (change_detection.py)
SHIFTS_DB = (7, 9, 11, 13, 16, 20, 25, 30)  # each way. Less is the drift of any day.
SAMPLING_TEMPERING = 0.4  # so that spots which only a change would make likely are weighed too
CHANGE_DEGREES_OF_FREEDOM = 31  # near a Gaussian: here an outlier is the very thing sought
EVIDENCE_TO_NAME = {  # as log odds, which are high as hundreds of changes are weighed all day
    "swapped": 10.0,
    "moved": 11.0,  # more, as the map's own errors look more like these two than like a swap
    "shifted": 11.0,
    "further": 18.0,  # for a second change, whose evidence the first distorts
}
EVIDENCE_IN_ONE_WINDOW = {  # lower, as they are weighed once
    "swapped": 6.0,
    "moved": 8.0,  # more, as some position explains any one level
    "shifted": 6.0,
    "further": 6.0,
}
PLACES_IN_A_WALK = 12  # half of those remembered: they all share the error of a thin survey
PLACES_REMEMBERED = 24  # about a minute of walking
LEAST_OFFSET_DB = 2.0  # less is lost among the shadows

# Odometry (odometry/). The errors are priors: each WSTA's own are learnt as it moves.
FASTEST_M_PER_S = 3.0  # indoors, so a quicker change of pose is a reset
FASTEST_TURN_PER_S = 4.0
USUAL_TURN_PER_S = 0.3  # in radians, which may be missed during a reset
GYRO_DRIFT_PER_S = 0.03  # the most, of a cheap one that is not calibrated
VEER_PER_M = 0.015  # in radians: wheels whose sizes differ by half a percent
SCALE_SPREAD = 0.05  # a worn tyre. A stride is guessed much worse, as its noise is higher too.
SLIP_M = 0.05  # the random error of the position after 1 m,
DRIFT = 0.02  # that of the heading after 1 m,
SKID = 0.06  # and that of the heading after a turn of 1 radian
NOISE_SPREAD = 1.0  # of the log of a factor on those three, from good wheels to a phone's steps
WANDER = {"veer": 0.0003, "scale": 0.002, "noise": 0.03}  # after 1 m, as floors and loads change
KERNEL_WIDTH = 0.25  # of the particles' spread, by which the copies of one are parted
SHADOW_M = 0.4  # of travel, after which a scan's error is a new one
UNSURVEYED_SHADOW_M = 2.0  # with no survey the error is the whole of the shadowing
TAIL_WEIGHT = 1.5  # so that a stretch where the map is wrong cannot outvote the odometry
ROUTE_WEIGHT = 0.17  # of the grid's prior for each metre, so in full over PATH_REACH_M
OUTSIDE_COST = 3.0  # log odds for each metre outside the area, which only good odometry outweighs
OUTSIDE_TO_COAST = 0.2  # at twice OUTSIDE_CHANCE that it has left the area, scans count half
DOUBT_SLACK = 1.0  # the grid foretells a scan better by about so much, as it shares its error
DOUBT_AT_EVENS = 4.5  # the log odds against being carried off
DOUBT_TO_RESTART = 8.0  # higher, as the heading is lost by it
LASTING_SHARE = 0.12  # of the variance of a fix by radio, which no driving averages out
WIDEST_HEADING_SD = 0.8  # in radians. A vaguer heading is not given.
