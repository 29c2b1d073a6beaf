"""The error and the warning that biasvar raises."""

# The first of a result's `warnings`, where it was handed back in place of a `KeyboardInterrupt`.
INTERRUPTED = (
    "Interrupted by Ctrl-C. The terms were finished; other models may not have been tried."
)
# How the note of a study that left rows untested begins.
BRIEF = "For speed,"


class BiasvarError(ValueError):
    """Bad input. The message names the cause and the fix."""


class BiasvarWarning(UserWarning):
    """Something that a running study should tell at once, rather than in its result."""
