import pytest
import torch

from biasvar.nn import training


@pytest.fixture(autouse=True)
def one_thread():
    """These networks are too small for more, and waiting threads slow a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def plain():
    """Full-batch Adam at a constant rate, to the last epoch."""
    off = {"weight_decay": 0, "averaging": 0, "early_stopping": False}
    return {"schedule": "constant", "batch_size": None, **off}


@pytest.fixture
def stack_sizes(monkeypatch):
    sizes, run = [], training._run

    def spy(setup, stack, members, stages):
        sizes.append(len(members))
        return run(setup, stack, members, stages)

    monkeypatch.setattr(training, "_run", spy)
    return sizes
