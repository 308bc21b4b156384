"""Files and frames, in and out."""

from pigou.data.dataset import Dataset
from pigou.data.reading import read
from pigou.data.streams import Source, Stream, Table
from pigou.data.writing import check_output, to_native, write

__all__ = ["Dataset", "Source", "Stream", "Table", "check_output", "read", "to_native", "write"]
