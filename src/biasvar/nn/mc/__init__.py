"""The steps of `mc_dropout`."""
