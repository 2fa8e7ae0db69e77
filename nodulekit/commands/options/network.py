"""The options of one network, for train. Search takes lists of the same ones."""

from nodulekit.commands.options.reading import Option, choice
from nodulekit.models.network import settings

AXES = (
    Option("architecture", int, help="from the paper's Table 4", choices=settings.ARCHITECTURES),
    Option("width", int, "N", "the width of the hidden layers, which that paper calls N_h"),
    Option("embedding", str.lower, help="the slice features to read", choices=settings.EMBEDDINGS),
    Option("initializer", str.lower, help="sets the first weights", choices=settings.INITIALIZERS),
    Option("optimizer", str.lower, help="updates the weights", choices=settings.OPTIMIZERS),
    Option("learning_rate", float, "RATE", "the step size of the optimizer"),
    Option("epochs", int, "N", "the number of passes over the training slices"),
)
AXIS_NAMES = [axis.name for axis in AXES]
DEVICE = choice("device", settings.DEVICES, "where to train (default: cpu)")
