"""The networks, as plain ``torch.nn.Module``s: images in, logits out.

Each takes ``(batch, planes, height, width)`` and has a linear ``head``. SeReViT and P2ViT can say
through ``attention_map`` where they look, and their defaults are the papers' sizes.
"""

from judder.errors import require

require("train", "judder.nets")

from judder.nets.baselines import Baseline  # noqa: E402
from judder.nets.p2vit import P2ViT  # noqa: E402
from judder.nets.vit import SeReViT  # noqa: E402

__all__ = ["Baseline", "P2ViT", "SeReViT"]
