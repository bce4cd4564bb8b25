"""The GPUs that this process may use."""

import os
from importlib.util import find_spec

from photonas.errors import InputError, missing_extra


def visible_gpus() -> list[str]:
    """Each as `CUDA_VISIBLE_DEVICES` would name it. Counting them takes none of their memory."""
    import torch

    count = torch.cuda.device_count()
    if not count:
        cause = (
            "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
            if torch.version.cuda
            else "This build of torch has no CUDA. Install one that has"
        )
        raise InputError(f"--device cuda finds no GPU. {cause}, or use --device cpu.")
    if not find_spec("triton"):
        raise missing_extra("--device cuda", "cuda")
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else [str(number) for number in range(count)]
