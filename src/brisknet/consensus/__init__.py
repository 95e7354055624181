"""Training with no master: nodes keep their rows, and exchange weights with their neighbours."""

from brisknet.consensus.api import Result, fit
from brisknet.consensus.graphs import named_graph
from brisknet.consensus.mixing import mixing_matrix

__all__ = ["Result", "fit", "mixing_matrix", "named_graph"]
