"""Ridge, logistic regression and nearest neighbours, as plain functions of arrays."""
