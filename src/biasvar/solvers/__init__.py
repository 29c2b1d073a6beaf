"""Ridge and logistic regression as plain functions of arrays, for shortcuts, models and probes."""
