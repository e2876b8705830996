"""The writer for each format that holds one table in a file."""

from dimred_cli.output.destinations import Destination
from dimred_cli.output.orders import Order
from dimred_cli.output.tables.columnar import COLUMNAR_FORMATS, ColumnarWriter
from dimred_cli.output.tables.npy import NpyWriter
from dimred_cli.output.tables.text import TextWriter
from dimred_cli.output.tables.text_formats import SPREADSHEET_FORMATS, TEXT_FORMATS

FileWriter = TextWriter | ColumnarWriter | NpyWriter


def file_writer(order: Order, destination: Destination, digits: int | None) -> FileWriter:
    if order.format in TEXT_FORMATS:
        formats = SPREADSHEET_FORMATS if order.for_spreadsheet else TEXT_FORMATS
        return TextWriter(formats[order.format], destination, digits, order.compression, order.vector)
    if order.format == "npy":
        return NpyWriter(order, destination, digits)
    return ColumnarWriter(COLUMNAR_FORMATS[order.format], destination, digits, order.vector)
