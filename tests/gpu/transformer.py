"""Trains a small transformer, and prints as JSON its own peak, its step's time and its loss.

Usage: transformer.py plain|small|compiled|profiled. It keeps `samples` after their last use.
"""

import json
import statistics
import sys
import time

import torch

FORM = sys.argv[1]
DEVICE = "cuda"
WIDTH, LAYERS, BATCH, LENGTH, STEPS = (
    (64, 6, 2, 16, 200) if FORM == "small" else (768, 6, 16, 512, 40)
)


def step(model, optimizer, batch):
    optimizer.zero_grad()
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    return loss.item()


def kernels_seen_by_torch(model, optimizer, batch):
    with torch.profiler.profile() as profile:
        step(model, optimizer, batch)
    return sum(event.device_type.name == "CUDA" for event in profile.events())


def main():
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(WIDTH, 8, 4 * WIDTH, dropout=0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 1 if FORM == "compiled" else LAYERS).to(DEVICE)
    model = torch.compile(model) if FORM == "compiled" else model
    optimizer = torch.optim.AdamW(model.parameters())
    samples = torch.randn(16, BATCH, LENGTH, WIDTH, device=DEVICE)
    batch = samples.mean(0)
    times = []
    for _ in range(STEPS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        loss = step(model, optimizer, batch)
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    figures = {"step_s": statistics.median(times[STEPS // 4 :]), "loss": loss}
    if FORM == "profiled":
        figures["kernels"] = kernels_seen_by_torch(model, optimizer, batch)
    figures["allocated"] = torch.cuda.max_memory_allocated()
    figures["reserved"] = torch.cuda.max_memory_reserved()
    print(json.dumps(figures))


main()
