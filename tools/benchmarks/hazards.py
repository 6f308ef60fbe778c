"""Hazards on real floors that no model has learnt from, with the expert and without."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np

from edge_app import Analyzer, read_image
from edge_app.core.arrays import Box, Image
from edge_app.features.hazard.windows import as_shares, touch
from tools.benchmarks.common import Rows
from tools.benchmarks.conditions import flickering, night_mode, stepping_exposure
from tools.benchmarks.real_spills import FULL_HD, OPEN_FLOOR, Clip, LaidSpill, cut_spills
from tools.benchmarks.replays import CAMERA, ReplayedCamera, replayed_camera
from tools.training.labels import read_labels

RATE = 2
"""Frames a second: the clips' own rate, and the daemon's default."""
EXPERT = {"with the expert": True, "without": False}
HELD_OUT = ("hazard/store-spills", "hazard/wet-floor", "hazard/supermarket-aisles")
PHOTO_SETS = (*HELD_OUT, "hazard/robot-corridor", "shelf/sku110k")
WARM_UP_S, ALERT_WITHIN_S, CLOSE_WITHIN_S, PAUSE_S = 20, 15, 30, 5
LEAST_CLIP_S = 72
"""A shorter clip is played back and forth for this long."""
NIGHT_SPELL_S = 24
CONDITIONS: dict[str, Callable[[Image, float], Image]] = {
    "as recorded": lambda image, _: image,
    "flicker": flickering,
    "exposure steps": stepping_exposure,
    "night mode": lambda image, second: night_mode(image) if second // NIGHT_SPELL_S % 3 else image,
}


@contextmanager
def floor_camera(models: Path | None, expert: bool) -> Iterator[ReplayedCamera]:
    with replayed_camera(models, RATE, ["hazard"], expert=expert) as camera:
        task: Any = camera.pipeline.engine.tasks[CAMERA]["hazard"]
        assert bool(task.judge) == expert, "run `aisled models fetch` first"
        yield camera


def _clips(data: Path) -> list[Path]:
    return [path for name in ("mall", "shops") for path in sorted(data.glob(f"hazard/videos-{name}/videos/*.mp4"))]


def held_out_photos(data: Path, models: Path | None) -> Rows:
    """A held-out figure needs `--models` whose quick model and head were trained without the sets in `HELD_OUT`."""
    cv2.setNumThreads(1)
    analyzers = [Analyzer(models=models, threads=1, expert=expert) for expert in EXPERT.values()]
    photos: list[tuple[str, bool, Path | Image]] = []
    photos += [(name, bool(one.hazard), one.image) for name in PHOTO_SETS for one in read_labels(data / name)]
    frames = [Clip(path).frames for path in _clips(data)]
    photos += [("frames of the clean clips", False, one) for clip in frames for one in clip[:: len(clip) // 5][:5]]
    counts, right = Counter[tuple[str, bool]](), [Counter[tuple[str, bool]]() for _ in analyzers]
    for name, hazard, photo in photos:
        image = read_image(photo) if isinstance(photo, Path) else photo
        counts[name, hazard] += 1
        for analyzer, tally in zip(analyzers, right, strict=True):
            tally[name, hazard] += bool(analyzer.hazards(image)) == hazard
    yield "set", "kind", "photos", *(f"right {mode}" for mode in EXPERT)
    for (name, hazard), count in counts.items():
        yield name, "hazard" if hazard else "clean", count, *(tally[name, hazard] for tally in right)
    yield ()
    yield "balanced accuracy", *EXPERT
    groups = [[key for key in counts if key[1] == hazard] for hazard in (True, False)]
    shares = [[sum(one[key] for key in keys) / sum(counts[key] for key in keys) for keys in groups] for one in right]
    yield "", *(sum(pair) / 2 for pair in shares)


def _is_at(event: dict[str, Any], box: Box) -> bool:
    return event["type"] == "hazard" and touch(as_shares(np.divide(event["hazards"][0]["box"], FULL_HD * 2)), box)


def _spill_and_clean(
    camera: ReplayedCamera, floor: Callable[[int], Image], spill: LaidSpill
) -> tuple[float | None, bool]:
    """The seconds until the spill's alert, and whether that closes once the spill has gone."""
    opened_s = None
    for count in range(1, ALERT_WITHIN_S * RATE + 1):
        spill.lay_on(image := floor(camera.frames).copy())
        if any(event["state"] == "open" and _is_at(event, spill.box) for event in camera.show(image)):
            opened_s = count / RATE
            break
    for _ in range((CLOSE_WITHIN_S if opened_s else PAUSE_S) * RATE):
        events = camera.show(floor(camera.frames))
        if any(event.get("reason") == "cleaned" and _is_at(event, spill.box) for event in events):
            return opened_s, True
    return opened_s, False


def small_spills(data: Path, models: Path | None, rounds: int = 3) -> Rows:
    """Each real spill in turn, at a random place on each clip's floor, under the people who walk there.

    One trial's length decides which passers-by the next one meets, so a single round can be a tenth off.
    """
    spills = cut_spills(data / "hazard/store-spills")
    results: dict[tuple[str, float], list[tuple[float | None, bool]]] = {}
    for name, open_floor in OPEN_FLOOR.items():
        clip = Clip(data / "hazard" / name, most_frames=60)
        clip.frames = [cv2.resize(frame, FULL_HD) for frame in clip.frames]
        for (mode, expert), share, turn in product(EXPERT.items(), (0.04, 0.02), range(rounds)):
            rng = np.random.default_rng([len(name), round(share * 100) + turn])
            with floor_camera(models, expert) as camera:
                for number in range(WARM_UP_S * RATE):
                    camera.show(clip.frame(number))
                laid = [LaidSpill(clip, open_floor, spill, share, rng) for spill in spills]
                results.setdefault((mode, share), []).extend(_spill_and_clean(camera, clip.frame, one) for one in laid)
    yield "1080p", "width", "spills", f"alert in {ALERT_WITHIN_S} s", "median s", f"cleaned in {CLOSE_WITHIN_S} s"
    for (mode, share), trials in results.items():
        found = [(seconds, cleaned) for seconds, cleaned in trials if seconds]
        closed = sum(cleaned for _, cleaned in found) / max(len(found), 1)
        yield mode, share, len(trials), len(found) / len(trials), median([one for one, _ in found] or [0]), closed


def clean_clips(data: Path, models: Path | None) -> Rows:
    """Alerts of any kind, where there should be none."""
    yield "clip", "seconds", "", *CONDITIONS
    for path in _clips(data):
        clip = Clip(path)
        length = max(len(clip.frames), LEAST_CLIP_S * RATE)
        for mode, expert in EXPERT.items():
            alerts = []
            for spoil in CONDITIONS.values():
                with floor_camera(models, expert) as camera:
                    frames = (spoil(clip.frame(number), number / RATE) for number in range(length))
                    alerts.append(sum(event["state"] == "open" for frame in frames for event in camera.show(frame)))
            yield path.stem, length // RATE, mode, *alerts


def quiet_floor(data: Path, models: Path | None) -> Rows:
    """CPU time on all threads, from the decoded frame on, over four minutes after the first sweep."""
    yield "1080p floor with sensor noise", *(f"ms a frame {mode}" for mode in EXPERT)
    for name in OPEN_FLOOR:
        empty = Clip(data / "hazard" / name, most_frames=60).empty
        frames, costs = [cv2.add(empty, _grain(seed), dtype=cv2.CV_8U) for seed in range(5)], []
        for expert in EXPERT.values():
            with floor_camera(models, expert) as camera:
                for number in range(WARM_UP_S * RATE):
                    camera.show(frames[number % len(frames)])
                start, count = time.process_time(), 240 * RATE
                for number in range(count):
                    camera.show(frames[number % len(frames)])
                costs.append((time.process_time() - start) * 1000 / count)
        yield Path(name).stem, *costs


def _grain(seed: int) -> Image:
    return np.random.default_rng(seed).integers(-4, 5, (*FULL_HD[::-1], 3), np.int8)
