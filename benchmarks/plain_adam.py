"""The settings of the experiments on networks: no regularizer may hide the one under study."""

# Full-batch Adam at a constant rate, to the last epoch.
PLAIN = {
    "schedule": "constant",
    "batch_size": None,
    "weight_decay": 0,
    "averaging": 0,
    "early_stopping": False,
}
LAYERS = {"batch_norm": True, "init_scale": 1}
PLAIN_MLP = PLAIN | {f"module__{name}": value for name, value in LAYERS.items()}
