"""The wall clock on which a column's times are read, so that 08:00 is 08:00 all year."""

import datetime
import functools
import re
import zoneinfo
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from stagewise.data.cells import Doubt, Unreadable
from stagewise.data.notation import ZoneLabel
from stagewise.runtime.arrays import Array

_EPOCH = datetime.datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=datetime.UTC)
_HOUR, _DAY = 3600, 86_400
_EARLIEST, _LATEST = -62_135_000_000, 253_402_000_000  # just inside the years 1 to 9999
_NAMES_OF_UTC = re.compile(r"(Etc/)?(UTC|UCT|GMT|Zulu|Universal)|Z|(UTC)?[-+]00:?00", re.IGNORECASE)


@dataclass(frozen=True)
class Clock:
    """With no zone, offsets or labels, it is the unnamed clock of times that have no zone."""

    zone: str | None = None  # such as "Europe/Berlin", "+05:30" or "UTC"
    offsets: tuple[int, ...] = ()  # seconds east of UTC, if the times had offsets but no zone
    labels: tuple[str, ...] = ()  # such as EST and EDT, where the times had these for an offset

    @classmethod
    def of(cls, moments: Collection[datetime.datetime]) -> Self:
        """The clock that these times were taken from."""
        labels = {each.tzinfo.name for each in moments if isinstance(each.tzinfo, ZoneLabel)}
        zoned = [moment for moment in moments if moment.utcoffset() is not None]
        zones = set(map(_zone_of, zoned))
        if len(zones) == 1 and None not in zones and not labels:
            return cls(zones.pop())
        return cls(None, tuple(sorted(set(map(_own_offset, zoned)))), tuple(sorted(labels)))

    def read(self, moment: datetime.datetime) -> float:
        """Seconds since 1970 on this clock. A time without a zone is on it already."""
        if moment.tzinfo is None:
            return (moment - _EPOCH).total_seconds()
        if isinstance(moment.tzinfo, ZoneLabel):
            self._require_ours(moment.tzinfo.name, moment)
            return self.read(moment.replace(tzinfo=None))
        instant = (moment - _UTC_EPOCH).total_seconds()
        if self.zone:
            return instant + _offset_at(instant, self.zone)
        return instant + self._offset_for(_own_offset(moment), _zone_of(moment))

    def read_all(self, instants: Array, zone: str | None) -> Array:
        """`read` for seconds since 1970 in UTC, of times in `zone`. NaN stays NaN."""
        if zone is None:
            return instants
        present = ~np.isnan(instants)
        offsets = _offsets_at(instants[present], self.zone or zone)
        if self.zone is None:
            own, which = np.unique(offsets, return_inverse=True)
            offsets = np.array([self._offset_for(int(each), zone) for each in own])[which]
        local = instants.copy()
        local[present] += offsets
        return local

    def _require_ours(self, label: str, moment: datetime.datetime) -> None:
        """A label gives no offset to convert by, so it must be a name of this clock."""
        names = self.labels
        if self.zone:
            names = (self.zone.upper(), moment.replace(tzinfo=find_zone(self.zone)).tzname() or "")
        places = set(map(_place, names))
        many_places = not self.zone and len(places) > 1
        if _place(label) not in places and not many_places:
            ours = f"in {self.zone}" if self.zone else str(self) or "without a zone"
            raise Unreadable(
                TimesIn(label), f"but the model was fitted on times {ours}", Doubt.ZONE
            )

    def _offset_for(self, own: int, zone: str | None) -> int:
        """Without a zone to convert to, a time keeps its own offset if that could be ours."""
        if self.labels:
            if own in self.offsets:
                return own
            reason = f"but the model was fitted on times {self}, and does not know their offset"
        elif not self.offsets:
            if zone == "UTC":
                return 0
            reason = "but the model was fitted on times without a zone"
        else:
            lowest, highest = self.offsets[0], self.offsets[-1]
            summer_or_winter = zone != "UTC" and highest - _HOUR <= own <= lowest + _HOUR
            many_places = zone != "UTC" and highest - lowest > _HOUR
            if own in self.offsets or summer_or_winter or many_places:
                return own
            if lowest == highest:
                return lowest
            reason = f"but the model was fitted on times {self}, and does not know their zone"
        raise Unreadable(TimesIn(zone or _offset_name(own)), reason, Doubt.ZONE)

    def __str__(self) -> str:
        if written := [*map(_offset_name, self.offsets), *self.labels]:
            return f"as written ({', '.join(written)})"
        return self.zone or ""


class TimesIn(str):
    """Stands for the cells of a zone, in an error."""

    def __repr__(self) -> str:
        return f"times in the zone {self!s}"


def zone_name(name: str) -> str:
    """One name for what pandas, Polars and Arrow write in several ways."""
    return "UTC" if _NAMES_OF_UTC.fullmatch(name) else re.sub(r"^UTC(?=[-+])", "", name)


@functools.cache
def find_zone(name: str) -> datetime.tzinfo:
    """The zone of a `Clock`. Raises a ValueError if there is no such zone."""
    if name == "UTC":
        return datetime.UTC
    if name.startswith(("+", "-")):
        return datetime.time.fromisoformat(f"00:00{name}").tzinfo or datetime.UTC
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, OSError):
        raise ValueError(
            f"The time zone {name!r} is unknown here; try installing tzdata."
        ) from None


def to_datetime(instant: float, zone: str | None) -> datetime.datetime:
    """From seconds since 1970, which are in UTC if there is a zone."""
    elapsed = datetime.timedelta(seconds=instant)
    return (_UTC_EPOCH + elapsed).astimezone(find_zone(zone)) if zone else _EPOCH + elapsed


def _zone_of(moment: datetime.datetime) -> str | None:
    """As `zoneinfo` or pytz names it. A bare offset is no zone, unless it is zero."""
    name = getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)
    if name:
        return zone_name(name)
    return None if moment.utcoffset() else "UTC"


@functools.lru_cache
def _place(label: str) -> str:
    """What the labels of summer and winter share, such as EST and EDT, or CET and CEST."""
    return re.sub(r"[SD]?T$", "", label)


def _own_offset(moment: datetime.datetime) -> int:
    return int((moment.utcoffset() or datetime.timedelta()).total_seconds())


def _offset_name(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"


def _offset_at(instant: float, zone: str) -> int:
    if zone == "UTC":
        return 0
    return _own_offset(to_datetime(min(max(instant, _EARLIEST), _LATEST), zone))


def _offsets_at(instants: Array, zone: str) -> Array:
    """The zone is asked once for each day, and for each time only on the days when clocks move."""

    def ask(moments: Array) -> Array:
        distinct, which = np.unique(moments, return_inverse=True)
        return np.array([_offset_at(each, zone) for each in distinct.tolist()], np.int64)[which]

    if zone == "UTC":
        return np.zeros(len(instants), np.int64)
    midnights, day = np.unique(instants // _DAY * _DAY, return_inverse=True)
    at_start, at_end = ask(midnights), ask(midnights + _DAY)
    offsets, moving = at_start[day], (at_start != at_end)[day]
    offsets[moving] = ask(instants[moving])
    return offsets
