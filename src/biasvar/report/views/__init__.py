"""One module for each type of result. Each has a `VIEW`, and `view.py` finds it here."""
