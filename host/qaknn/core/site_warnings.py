"""What the user should know about a site, each with the next step."""

from qaknn.core.assembly import Snapshot
from qaknn.core.capture import AtRp, InZone
from qaknn.core.names import listing, name_key, quoted


def warnings_about(snapshot: Snapshot) -> list[str]:
    return [
        *dict.fromkeys(snapshot.damage.values()),
        *_about_strays(snapshot),
        *_about_orphans(snapshot),
        *_about_unsurveyed_aps(snapshot),
        *_about_twins(snapshot),
    ]


def _about_strays(snapshot: Snapshot) -> list[str]:
    truths = [capture.truth for capture in snapshot.strays]
    names = dict.fromkeys(truth.name for truth in truths if isinstance(truth, AtRp))
    zones = dict.fromkeys(truth.name for truth in truths if isinstance(truth, InZone))
    moved = [name for name in names if name_key(name) in snapshot.layout.rp_spellings]
    gone = [name for name in names if name_key(name) not in snapshot.layout.rp_spellings]
    command = f"qaknn edit {snapshot.folder} strays"
    sentences = []
    if moved:
        sentences.append(
            f"Scans of {listing(moved)} are not used: they were taken somewhere else than "
            f"site.toml now says. If only the coordinates were wrong, run `{command} --keep`. "
            f"If not, run `{command} --drop`, and survey anew."
        )
    if gone:
        sentences.append(
            f"Scans of {listing(gone)} are not used: site.toml has no RP where they were "
            f"taken. Put it back, or run `{command} --drop`."
        )
    if zones:
        sentences.append(
            f"Scans in {listing(zones)} are not used: site.toml has no such zone. Put it "
            f"back, or run `{command} --drop`."
        )
    return sentences


def _about_orphans(snapshot: Snapshot) -> list[str]:
    if not snapshot.orphans:
        return []
    first = snapshot.orphans[0]
    return [
        f"Readings of {listing([column.name for column in snapshot.orphans])} are not used: "
        f'site.toml has no such AP. If {first.name} was renamed, give it id = "{first.ap_id}". '
        f"If it is gone, run `qaknn edit {snapshot.folder} retire {quoted(first.name)}`."
    ]


def _about_unsurveyed_aps(snapshot: Snapshot) -> list[str]:
    aps = snapshot.layout.aps
    late = [name for name, ap in aps.items() if ap.bssid and name not in snapshot.asked_aps]
    if not late or not snapshot.captures:
        return []
    return [
        f"No capture has listened for {listing(late)} yet. An AP is used wherever it has "
        f"been surveyed, so go round with `qaknn survey {snapshot.folder} --again`."
    ]


def _about_twins(snapshot: Snapshot) -> list[str]:
    sentences = []
    for names in (names for names in snapshot.rps_by_spot.values() if len(names) > 1):
        rps = [snapshot.layout.rps[name] for name in names]
        zones = sorted({rp.zone for rp in rps if rp.zone and not rp.test})
        if len(zones) > 1:
            sentences.append(
                f"{listing(names)} are at one spot, but in the zones {listing(zones)}. They "
                "count as one place, so correct their coordinates, floors or zones."
            )
    return sentences
