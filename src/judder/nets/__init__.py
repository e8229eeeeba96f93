"""The networks, as plain ``torch.nn.Module``s: images in, logits out.

Each takes ``(batch, planes, height, width)``, has a linear ``head``, and can say through
``attention_map`` where it looks. Their defaults are the papers' sizes.
"""

from judder.errors import require_training

require_training("judder.nets")

from judder.nets.p2vit import P2ViT  # noqa: E402
from judder.nets.vit import SeReViT  # noqa: E402

__all__ = ["P2ViT", "SeReViT"]
