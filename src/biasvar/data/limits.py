"""The largest inputs that biasvar accepts. Past one, it refuses before any long work."""

MOST_ROWS = 20_000_000
MOST_COLUMNS = 200_000  # of a dense table; a sparse matrix may be wider
MOST_CLASSES = 2_000
MOST_TARGET = 1e70  # the error of a squared loss is a fourth power, and floats end at 1e308
MOST_SWEEP_VALUES = 1_000
MOST_FITS = 100_000
MOST_FILE_BYTES = 4 * 2**30
MOST_PROBE_RANK = 12_000  # the smaller of rows and width: a layer holds Gram matrices that wide
MOST_PROBE_SCORES = 1_000_000  # rows times classes: a layer's fits keep about 2 kB for each
MOST_LABEL_CELLS = 200_000_000  # of a sparse y, which is held dense: 1.6 GB
