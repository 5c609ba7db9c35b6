"""PyTorch baselines: data in memory, channels-last, a fused optimiser, and optionally compiled."""

import time

import torch
from torch import nn
from torch.nn import functional


class Residual(nn.Module):
    def __init__(self, before, width, stride):
        super().__init__()
        self.body = nn.Sequential(
            *normed(before, width, 3, stride), nn.ReLU(inplace=True), *normed(width, width, 3, 1)
        )
        self.skip = nn.Sequential(*(normed(before, width, 1, stride) if stride > 1 else ()))

    def forward(self, x):
        return functional.relu(self.body(x) + self.skip(x), inplace=True)


def normed(before, width, size, stride):
    return nn.Conv2d(before, width, size, stride, size // 2, bias=False), nn.BatchNorm2d(width)


def pooled(before, maps, padding):
    # Pooling before the ReLU gives the same values for a quarter of the work.
    return nn.Conv2d(before, maps, 5, padding=padding), nn.MaxPool2d(2), nn.ReLU()


def network(name):
    if name == "mlp":
        hidden = [(nn.Linear(n, 128), nn.ReLU(), nn.Dropout(0.2)) for n in (784, 128)]
        return nn.Sequential(nn.Flatten(), *hidden[0], *hidden[1], nn.Linear(128, 10))
    if name == "lenet":
        dense = nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)
        return nn.Sequential(*pooled(1, 6, 2), *pooled(6, 16, 0), nn.Flatten(), *dense)
    if name == "cnn":
        head = nn.Flatten(), nn.Dropout(0.5), nn.Linear(512, 10)
        return nn.Sequential(*pooled(1, 16, 0), *pooled(16, 32, 0), *head)
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    blocks = [Residual(a, b, b // a) for a, b in zip(widths, widths[1:], strict=False)]
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 10)
    return nn.Sequential(*normed(3, 64, 3, 1), nn.ReLU(inplace=True), *blocks, *head)


def epoch_timer(name, images, labels, *, validation, batch_size, two_pass, compiled):
    """A function that trains one epoch of peer loss, evaluates, and returns the seconds taken."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.benchmark = True
    torch.set_flush_denormal(True)
    x = (torch.from_numpy(images).to(device).permute(0, 3, 1, 2).float() - 128) / 64
    y = torch.from_numpy(labels).long().to(device)
    rows = round(len(y) * (1 - validation))
    prior = torch.bincount(y[:rows], minlength=10) / rows
    model = network(name).to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)

    def logits(inputs):
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            return model(inputs).float()

    def loss(inputs, targets, peer_inputs=None, peer_targets=None):
        log_p = torch.log(logits(inputs).softmax(1) + 1e-5)
        if peer_inputs is None:
            return functional.nll_loss(log_p, targets) + (log_p @ prior).mean()
        peer_log_p = torch.log(logits(peer_inputs).softmax(1) + 1e-5)
        return functional.nll_loss(log_p, targets) - functional.nll_loss(peer_log_p, peer_targets)

    if compiled:
        loss = torch.compile(loss, mode="reduce-overhead" if device == "cuda" else None)

    def epoch():
        began = time.perf_counter()
        model.train()
        orders = (torch.randperm(rows, device=device).split(batch_size) for _ in range(3))
        for own, peer_input, peer_label in zip(*orders, strict=True):
            peers = (x.index_select(0, peer_input), y[peer_label]) if two_pass else ()
            optimizer.zero_grad()
            loss(x.index_select(0, own), y[own], *peers).backward()
            optimizer.step()
        model.eval()
        with torch.inference_mode():
            if rows < len(y):
                predicted = torch.cat([logits(part).argmax(1) for part in x[rows:].split(256)])
                (predicted == y[rows:]).sum().item()
        next(model.parameters()).sum().item()  # Waits for an accelerator.
        return time.perf_counter() - began

    return epoch
