"""Where and in what precision to train."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from judder.threads import cores


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bf16(device: torch.device) -> bool:
    """Whether bfloat16 runs in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return any(torch.cpu.get_capabilities().get(each) for each in ("avx512_bf16", "amx_bf16"))


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Deterministic kernels on CUDA. On the CPU they are so already."""
    before = torch.are_deterministic_algorithms_enabled()
    lenient = torch.is_deterministic_algorithms_warn_only_enabled()
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        if device.type == "cuda":
            torch.use_deterministic_algorithms(before, warn_only=lenient)


@contextmanager
def sharing_cores(net: torch.nn.Module) -> Iterator[None]:
    """A small network leaves half the cores to the front end, which costs as much as it does."""
    threads = torch.get_num_threads()
    usable = min(threads, cores())  # torch does not see a container's quota
    small = sum(each.numel() for each in net.parameters()) < 1_000_000
    torch.set_num_threads(max(usable // 2, 1) if small else usable)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
