"""`python -m biasvar`."""

from biasvar.cli import run

if __name__ == "__main__":
    run()
