"""Tables as people save them, read into a frame of numbers, dates and labels.

file -> grid of cells (`formats`) -> names (`header`) and rows of data (`margins`)
-> typed columns (`columns`) -> `Table`

What each thing in a file leads to:

- A title, export details, a `sep=;` line, comments, a footer, empty rows, a repeated header:
  skipped.
- A row of group names above the header, or of units below it: part of the header; groups tell
  repeated names apart.
- An empty column, or an unnamed first column of row numbers or row names: left out.
- No header: stops. Add `--no-header`, and name columns by position from 0.
- A header that is not found, such as one of numbers alone: stops. Add `--header-line N`.
- A row of totals or averages: stops. Delete it.
- A lone `"` in a table that is separated by tabs or bars and does not quote its cells: read as
  written.
- A row with too few or too many cells; elsewhere, a quote that never closes: stops. Mend the line.
- Commas after each line of a table with semicolons, or the reverse: left out.
- A run of NUL bytes in place of rows, as a broken download leaves: stops. Get the file again.
- One name on two columns: stops, unless their values are the same.
"""

from biasvar.data.tables.table import Table, read_table

__all__ = ["Table", "read_table"]
