"""What the loop costs: `finetune` on all of CIFAR-10, beside a bare step on one batch that is already in place."""

import resource
from itertools import islice

import torch
import torch.nn.functional as F
from timing import interleaved, rate, ratio, timed
from workload import Workload, read_arguments, wait_for

from tood_bench.networks.catalog import ResNet32Settings
from tood_bench.networks.resnet32 import ResNet32

STEPS, BATCH = 20, 128

if __name__ == "__main__":
    arguments = read_arguments(__doc__)
    device = arguments.device
    workload = Workload(arguments, ["learners=[finetune]", f"training.batch_size={BATCH}"])
    training = workload.second_task("bfloat16")

    model = torch.nn.Sequential(ResNet32(ResNet32Settings(), 32), torch.nn.Linear(64, 10))
    model.to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9, fused=True)
    images = torch.randn(BATCH, 3, 32, 32, device=device).contiguous(memory_format=torch.channels_last)
    labels = torch.randint(10, (BATCH,), device=device)

    def bare() -> None:
        for _ in range(STEPS):
            with torch.autocast(device.type, torch.bfloat16):
                loss = F.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        wait_for(device)

    def finetune() -> None:
        assert sum(islice(training.epoch(0), STEPS)) == STEPS * BATCH
        wait_for(device)

    seconds = interleaved({"bare": timed(bare), "finetune": timed(finetune)})
    for name, each in seconds.items():
        print(f"{name}: {rate(STEPS * BATCH, each)}")
    print(f"finetune has {ratio(seconds['bare'], seconds['finetune'])} of the bare step's speed")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
