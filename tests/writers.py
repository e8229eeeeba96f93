"""A writer for each format, through its own library where that can write."""

import bz2
import gzip
import lzma

import h5py
import hdf5storage
import numpy as np
import openpyxl
import polars as pl
import pyuff
import scipy.io
import soundfile
from nptdms import ChannelObject, TdmsWriter

NAMES = ["x", "y"]


def _rows(samples, rate):
    return [[n / rate, *row] for n, row in enumerate(samples.T.astype(float).tolist())]


def text(path, samples, rate):
    lines = [",".join(map(str, row)) for row in _rows(samples, rate)]
    path.write_text("\n".join(["time,x [g],y [g]", *lines, ""]))


def mat(path, samples, rate):
    scipy.io.savemat(path, {"fs": rate, "x": samples[0], "y": samples[1], "unit": "g"})


def mat73(path, samples, rate):
    variables = {"fs": float(rate), "x": samples[0], "y": samples[1], "unit": "g"}
    hdf5storage.savemat(str(path), variables, format="7.3", store_python_metadata=False)


def npz(path, samples, rate):
    np.savez_compressed(path, x=samples[0], y=samples[1], sample_rate=rate, unit="g")


def npy(path, samples, rate):
    np.save(path, samples.T)


def audio(path, samples, rate):
    soundfile.write(path, samples.T, rate, "PCM_24")


def tdms(path, samples, rate, segments=3):
    properties = {"wf_increment": 1 / rate, "unit_string": "g"}
    with TdmsWriter(path) as writer:
        for piece in np.array_split(samples, segments, axis=1):
            writer.write_segment(
                [
                    ChannelObject("rig", n, row, properties)
                    for n, row in zip(NAMES, piece, strict=False)
                ]
            )


def hdf5(path, samples, rate):
    with h5py.File(path, "w") as file:
        file.attrs["sampling_rate"] = rate
        for name, row in zip(NAMES, samples, strict=True):
            file.create_dataset(f"rig/{name}", data=row, compression="gzip").attrs["units"] = "g"


def parquet(path, samples, rate):
    pl.DataFrame(_rows(samples, rate), ["time", "x [g]", "y [g]"], orient="row").write_parquet(path)


def xlsx(path, samples, rate):
    book = openpyxl.Workbook()
    for row in [["Pump 3"], [], ["Time (s)", "x (g)", "y (g)"], *_rows(samples, rate)]:
        book.active.append(row)
    book.save(path)


def lvm(path, samples, rate, separator="\t", segments=1):
    lines = ["LabVIEW Measurement|", f"Separator|{'Tab' if separator == chr(9) else 'Comma'}"]
    lines += ["Decimal_Separator|.", "X_Columns|One", "***End_of_Header***|"]
    for rows in np.array_split(_rows(samples, rate), segments):
        lines += ["|", "Channels|2||", f"Samples|{len(rows)}|{len(rows)}|", "Y_Unit_Label|g|g|"]
        lines += [f"Delta_X|{1 / rate:f}|{1 / rate:f}|", "***End_of_Header***|||"]
        lines += ["X_Value|x|y|Comment", *("|".join(f"{v:.7f}" for v in row) for row in rows)]
    path.write_text("\n".join([*lines, ""]).replace("|", separator))


def uff(path, samples, rate, binary=0, function=1):
    for name, row in zip(NAMES, samples, strict=True):
        fields = {"type": 58, "binary": binary, "func_type": function, "id1": name}
        fields |= dict.fromkeys(
            ["rsp_node", "rsp_dir", "ref_node", "ref_dir", "abscissa_spacing"], 1
        )
        fields |= {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12}
        fields |= {"orddenom_spec_data_type": 0, "ordinate_axis_units_lab": "g"}
        data = {"x": np.arange(len(row)) / rate, "data": row.astype(float)}
        pyuff.UFF(str(path)).write_sets(fields | data, "add")


def compressed(path, samples, rate):
    inner = path.with_suffix("")
    {".csv": text, ".mat": mat, ".npz": npz}[inner.suffix](inner, samples, rate)
    module = {".gz": gzip, ".bz2": bz2, ".xz": lzma}[path.suffix]
    path.write_bytes(module.compress(inner.read_bytes()))
    inner.unlink()


def renamed(write, suffix):
    """A writer of files whose names do not tell their format."""

    def write_and_rename(path, samples, rate):
        write(path.with_suffix(suffix), samples, rate)
        path.with_suffix(suffix).rename(path)

    return write_and_rename


# File name: its writer, the channel names that it gives, and whether it keeps the rate and unit.
FORMATS = {
    "a.csv": (text, NAMES, True, True),
    "no-suffix": (text, NAMES, True, True),
    "text.xls": (text, NAMES, True, True),
    "a.csv.gz": (compressed, NAMES, True, True),
    "a.mat.bz2": (compressed, NAMES, True, True),
    "a.npz.xz": (compressed, NAMES, True, True),
    "mat.dat": (renamed(mat, ".mat"), NAMES, True, True),
    "lvm.txt": (lvm, NAMES, True, True),
    "uff.asc": (uff, NAMES, True, True),
    "a.bwf": (renamed(audio, ".wav"), ["ch1", "ch2"], True, False),
    "a.aiff": (audio, ["ch1", "ch2"], True, False),
    "a.mat": (mat, NAMES, True, True),
    "v73.mat": (mat73, NAMES, True, True),
    "a.npz": (npz, NAMES, True, True),
    "a.npy": (npy, ["ch1", "ch2"], False, False),
    "a.WAV": (audio, ["ch1", "ch2"], True, False),
    "a.flac": (audio, ["ch1", "ch2"], True, False),
    "a.tdms": (tdms, ["rig/x", "rig/y"], True, True),
    "a.h5": (hdf5, ["rig/x", "rig/y"], True, True),
    "a.parquet": (parquet, NAMES, True, True),
    "a.xlsx": (xlsx, NAMES, True, True),
    "a.lvm": (lvm, NAMES, True, True),
    "commas.lvm": (lambda *given: lvm(*given, separator=",", segments=3), NAMES, True, True),
    "a.uff": (uff, NAMES, True, True),
    "binary.uff": (lambda *given: uff(*given, binary=1), NAMES, True, True),
}
