"""Episodes as animations. The functions that take a DomainSpec are workers' jobs."""

import io
import math
import pickle
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from coevo.errors import Invalid
from coevo.game.domain import Episode, Play
from coevo.game.evaluation import levels_of
from coevo.game.spec import DomainSpec
from coevo.records import Outcome

if TYPE_CHECKING:
    from PIL.Image import Image

_STRIP, _NARROWEST = 20, 200  # pixels, of the caption
_MILLISECONDS, _AT_THE_END = 120, 1500


def shoot(spec: DomainSpec, policy: str, name: str, source: str | None, seed: int) -> "list[Image]":
    """One episode of an environment that is known by its name or source, at length."""
    [level] = levels_of(spec.load(), name, source, [seed])
    [outcome] = spec.load().score(policy, [(seed, level)], Play())
    return _film(spec, (seed, level), outcome, 200, 480, f"{name}, seed {seed}")


def clip(spec: DomainSpec, episode: Episode, outcome: Outcome) -> bytes | None:
    """An episode that has been played, as a small GIF."""
    return gif(frames) if (frames := _film(spec, episode, outcome, 30, 300)) else None


def gif(frames: "Sequence[Image]") -> bytes:
    from PIL import ImageOps

    width, height = map(max, zip(*(frame.size for frame in frames), strict=True))
    first, *rest = (
        frame
        if frame.size == (width, height)
        else ImageOps.pad(frame.convert("RGB"), (width, height), method=0, color="white")
        for frame in frames
    )
    times = [frame.info["duration"] for frame in frames]
    first.save(data := io.BytesIO(), "GIF", save_all=True, append_images=rest, duration=times, loop=0)
    return data.getvalue()


def _film(spec: DomainSpec, episode: Episode, outcome: Outcome, most: int, side: int, title: str = "") -> "list[Image]":
    """A long episode skips steps. A lost one skips fewer at its start, since it often ends stuck."""
    (seed, level), domain, total = episode, spec.load(), outcome.steps
    bend = 1.0 if outcome.payoff or total <= most else math.log(total, most)
    wanted = set((total * np.linspace(0, 1, most) ** bend).round().astype(int).tolist())
    actions, seen = domain.controls.unpack(outcome.actions) if total else [], set()
    pictures: dict[int, Any] = {}
    with suppress(Invalid), closing(domain.episode(level, False, "rgb_array")) as env:  # it may break down midway
        observation, _ = env.reset(seed=seed)
        for step in range(total + 1):
            if step in wanted and ((state := pickle.dumps(observation)) not in seen or step == total):
                seen.add(state)
                if (picture := env.render()) is None:
                    break
                pictures[step] = picture
            if step < total:
                observation, _, terminated, truncated, _ = env.step(actions[step])
                total = step + 1 if terminated or truncated else total
    verdict = {0: "lost", 1: "won"}.get(outcome.payoff, f"score {outcome.payoff:.2f}")  # type: ignore[call-overload]
    captions = [f"{title}\nstep {step}".strip() + f": {verdict}" * (step == total) for step in pictures]
    return _captioned(list(pictures.values()), captions, side) if pictures else []


def _captioned(pictures: Sequence[Any], captions: Sequence[str], side: int) -> "list[Image]":
    """With one palette, so that the GIF stores only what changes."""
    from PIL import Image, ImageDraw, ImageFont

    height, width = pictures[0].shape[:2]
    scale = min(side / max(width, height), max(1, side // max(width, height)))
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    font, frames = ImageFont.load_default(13), []
    room = max(size[0], _NARROWEST, round(font.getlength(captions[0].partition("\n")[0])) + 8)
    for picture, caption in zip(pictures, captions, strict=True):
        frame = Image.new("RGB", (room, size[1] + _STRIP * (1 + caption.count("\n"))), "white")
        how = Image.Resampling.BOX if scale < 1 else Image.Resampling.NEAREST
        frame.paste(Image.fromarray(picture).resize(size, how), ((room - size[0]) // 2, 0))
        ImageDraw.Draw(frame).text((4, size[1] + 3), caption, "black", font)
        frames.append(frame)
    sample = np.concatenate([np.asarray(frames[at]) for at in (0, len(frames) // 2, -1)])
    palette = Image.fromarray(sample).quantize(128, Image.Quantize.FASTOCTREE)
    frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    for frame in frames:
        frame.info["duration"] = _AT_THE_END if frame is frames[-1] else _MILLISECONDS
    return frames
