"""Paderborn University's bearing data: a RAR archive of 80 recordings for each of 32 bearings."""

import csv
import re
from importlib.resources import files
from pathlib import Path

from judder.data.folder import natural
from judder.data.public.download import Job, PublicSet, Row
from judder.errors import DataError, listing
from judder.files import replacing
from judder.io import open_source

_LABELS = {"K0": "healthy", "KA": "outer", "KI": "inner", "KB": "both"}
_SETTINGS = ("N09_M07_F10", "N15_M01_F10", "N15_M07_F04", "N15_M07_F10")
_RECORDING = re.compile(r"(N\d\d_M\d\d_F\d\d)_(K\w\d\d)_(\d\d?)\.mat", re.IGNORECASE)
_CHANNEL = "vibration_1"
_MAX_MEMBER_BYTES = 100 << 20
_MAX_MEMBERS = 1000


def _catalogue() -> list[Row]:
    return [
        {
            "channel": _CHANNEL,
            "sample_rate": 64_000,
            "label": _LABELS[each["code"][:2]],
            "asset": each["code"],
            "rpm": int(setting[1:3]) * 100,
            "bearing": 6203,
            "damage": each["damage"],
            "setting": setting,
            "torque_nm": int(setting[5:7]) / 10,
            "force_n": int(setting[9:11]) * 100,
            "sha256": each["sha256"],
        }
        for each in csv.DictReader(
            files(__package__).joinpath("paderborn.csv").read_text().splitlines()
        )
        for setting in _SETTINGS
    ]


def _rows(job: Job) -> list[Row]:
    chosen = job.chosen(_catalogue())
    rows: list[Row] = []
    absent = []
    for code, sha256 in {str(row["asset"]): str(row.pop("sha256")) for row in chosen}.items():
        try:
            paths = _recordings(job, code, sha256)
        except DataError as error:
            job.fail(f"{code}.rar", error)
            continue
        absent += [] if paths else [code]
        facts = {row["setting"]: row for row in chosen if row["asset"] == code}
        for path in sorted(paths, key=lambda path: natural(path.name)):
            match = _RECORDING.fullmatch(path.name)
            if match and match[1].upper() in facts:
                try:
                    open_source(path).select(_CHANNEL)
                except DataError as error:  # N15_M01_F10_KA08_2.mat is corrupt at its source
                    job.notes.append(f"Left out: {error}")
                else:
                    rows.append({"file": path, **facts[match[1].upper()], "run": int(match[3])})
    if absent:
        job.notes.append(f"The copy lacks {len(absent)} of the bearings: {listing(absent, 5)}.")
    return rows


def _recordings(job: Job, code: str, sha256: str) -> list[Path]:
    """A bearing's files: loose in the copy, or unpacked from its archive."""
    loose = [path for name, path in job.on_disk.items() if _is_of(name, code)]
    archive = job.on_disk.get(f"{code.lower()}.rar")
    if loose or (job.copy and not archive):
        return loose
    folder = job.folder / code
    if not (folder / ".unpacked").exists():
        _unpack(archive or job.download(f"{code}.rar", sha256), folder, code)
        (folder / ".unpacked").touch()
    return [path for path in folder.iterdir() if _is_of(path.name, code)]


def _is_of(name: str, code: str) -> bool:
    match = _RECORDING.fullmatch(name)
    return bool(match and match[2].upper() == code)


def _unpack(archive: Path, folder: Path, code: str) -> None:
    """Write only members named like this bearing's recordings, whatever path the archive gives."""
    try:
        import libarchive
    except (ImportError, OSError, TypeError, AttributeError) as error:  # each, on some system
        raise DataError(
            f"Unpacking {archive} needs the system library libarchive. Install it, or unpack the "
            "archives with another tool and pass their folder with --from."
        ) from error
    written = 0
    try:
        with libarchive.file_reader(str(archive)) as members:
            for member in members:
                name = re.split(r"[\\/]", member.pathname)[-1]
                if not (member.isfile and _is_of(name, code)):
                    continue
                written += 1
                if written > _MAX_MEMBERS or not 0 <= (member.size or -1) <= _MAX_MEMBER_BYTES:
                    raise DataError(f"{archive} holds far more than this data set does.")
                with replacing(folder / name) as temporary, temporary.open("wb") as out:
                    out.writelines(member.get_blocks())
    except libarchive.ArchiveError as error:
        raise DataError(f"{archive} is damaged: {error.msg}.") from error
    if not written:
        raise DataError(f"{archive} holds no recordings of {code}.")


SET = PublicSet(
    credit="Lessmeier et al. (2016), KAt-DataCenter, Paderborn University",
    licence="CC BY-NC 4.0: non-commercial use only, with credit.",
    url="https://groups.uni-paderborn.de/kat/BearingDataCenter/",
    layout="It should hold archives such as K001.rar, or files such as N09_M07_F10_K001_1.mat.",
    rows=_rows,
)
