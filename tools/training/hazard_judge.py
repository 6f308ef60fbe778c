"""Training the head that turns the expert's tokens into a map of spill, debris and floor."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm

from edge_app.core.arrays import Array
from edge_app.inference.expert import DIGEST, WIDTH
from tools.nets.edgelite import JUDGE_WIDTH, map_head
from tools.training.hazard import map_loss
from tools.training.hazard_lessons import TOKEN_STEPS, Lessons
from tools.training.loop import mixed_precision

BATCH = 16
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.1
DROPPED_CHANNELS = 0.25
"""The share of a picture's token channels that is hidden at each step, so that no single cue of the renders decides."""
SIGLIP = "google/siglip-base-patch16-224"
TEXT_LENGTH, PADDING = 64, 1
"""SigLIP's text tower takes exactly this many tokens, filled up with that one."""
MESS = (
    *("a spill on the floor", "a puddle of water on the floor", "a wet floor", "broken glass on the floor"),
    *("trash on the floor", "a mess on the floor of a store", "spilled liquid", "a dropped object lying on the floor"),
)
CLEAN = (
    *("a clean floor", "an empty corridor", "a supermarket aisle", "a shiny polished floor", "floor tiles"),
    *("people walking in a shopping mall", "products on shelves", "a dry floor"),
)


class JudgeHead(nn.Module):
    """Each token is narrowed, then joined with its neighbours. `judge.Head` does the same in NumPy."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(2 * WIDTH, JUDGE_WIDTH, 1)
        self.join = nn.Conv2d(JUDGE_WIDTH, JUDGE_WIDTH, 3, padding=1)
        self.map = map_head(JUDGE_WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        narrowed = F.relu(self.narrow(F.dropout2d(tokens, DROPPED_CHANNELS, self.training)))
        return self.map(F.relu(self.join(narrowed)))


def train_judge(lessons: Lessons, passes: int, seed: int = 0) -> JudgeHead:
    torch.manual_seed(seed)
    rng, steps = np.random.default_rng(seed), max(passes * len(lessons) // BATCH, 4)
    head = JudgeHead().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.1)
    for _ in tqdm(range(steps), "judge", mininterval=5):
        chosen = rng.integers(len(lessons), size=BATCH)
        tokens = torch.from_numpy(lessons.read("tokens", chosen)).permute(0, 3, 1, 2) / TOKEN_STEPS
        with mixed_precision(torch.device("cpu")):
            logits = head(tokens)
        optimiser.zero_grad()
        map_loss(logits.float(), torch.from_numpy(lessons.read("truth", chosen))).backward()
        optimiser.step()
        schedule.step()
    return head.eval()


def mess_direction() -> Array:
    """In SigLIP's embedding, from the words for a clean store to those for a mess. A unit is a cosine of 0.01."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer
    from transformers import SiglipTextModel

    tokenizer = Tokenizer.from_file(hf_hub_download(SIGLIP, "tokenizer.json"))
    tokens = [(tokenizer.encode(text).ids + [PADDING] * TEXT_LENGTH)[:TEXT_LENGTH] for text in (*MESS, *CLEAN)]
    with torch.no_grad():
        texts = SiglipTextModel.from_pretrained(SIGLIP, dtype=torch.bfloat16)(torch.tensor(tokens)).pooler_output
    mess, clean = F.normalize(texts.float()).split(len(MESS))
    direction: Array = 100 * (mess.mean(0) - clean.mean(0)).numpy()
    return direction


def save_judge(head: JudgeHead, mess: Array, path: Path) -> None:
    """Each layer's weights as a matrix, with a row for each input of its window."""
    arrays = {}
    for name, layer in head.named_children():
        arrays[name] = layer.weight.detach().permute(2, 3, 1, 0).flatten(0, 2).half().numpy()
        arrays[f"{name}_bias"] = layer.bias.detach().numpy()
    np.savez(path, format=1, expert=DIGEST, mess=mess, **arrays)
