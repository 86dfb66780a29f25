"""Trains a small classifier with DDP, where the last rank's samples are larger than the others'.

LD_PRELOAD=libmpyprof.so torchrun --nproc-per-node 2 train.py [--even]
"""

import sys

import torch
import torch.distributed as dist
from torch.nn.functional import adaptive_avg_pool2d, cross_entropy
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

STEPS, BATCH, SIDE, CLASSES = 60, 16, 16, 10


def augment(image: torch.Tensor) -> torch.Tensor:
    noisy = image + 0.1 * torch.randn_like(image)
    return adaptive_avg_pool2d(noisy, SIDE).flatten()


class Images(Dataset[tuple[torch.Tensor, int]]):  # type: ignore[misc, unused-ignore]
    def __init__(self, side: int) -> None:
        self.image = torch.rand(3, side, side)

    def __len__(self) -> int:
        return STEPS * BATCH

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return augment(self.image), index % CLASSES


def main() -> None:
    dist.init_process_group("gloo")
    is_last = dist.get_rank() == dist.get_world_size() - 1
    images = Images(384 if is_last and "--even" not in sys.argv else 64)
    layers = torch.nn.Linear(3 * SIDE * SIDE, 64), torch.nn.ReLU(), torch.nn.Linear(64, CLASSES)
    model = DistributedDataParallel(torch.nn.Sequential(*layers))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for inputs, labels in DataLoader(images, BATCH):
        optimizer.zero_grad()
        loss = cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
