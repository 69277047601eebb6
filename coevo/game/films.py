"""Episodes as animations. The functions that take a DomainSpec are workers' jobs."""

import io
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from coevo.game import jobs
from coevo.game.capabilities import Draws, Match
from coevo.game.spec import DomainSpec
from coevo.game.suites import valid_outsider
from coevo.records import Outcome

if TYPE_CHECKING:
    from PIL.Image import Image

_CAPTION_HEIGHT = 20  # pixels a line
_NARROWEST = 200  # pixels, so that a caption fits
_FRAME_MILLISECONDS = 120
_LAST_FRAME_MILLISECONDS = 1500


def shoot(spec: DomainSpec, row: str, name: str, source: str | None, seed: int) -> "list[Image]":
    """The frames of one episode at length, between the source `row` and a member of a suite."""
    column = valid_outsider(spec, name, source, [seed])
    [[outcome]] = jobs.play_source(spec, row, [Match(column, [seed])])
    return _film(spec, column, seed, outcome, most=200, side=480, title=f"{name}, seed {seed}")


def clip(spec: DomainSpec, column: Any, seed: int, outcome: Outcome) -> bytes | None:
    """An episode that has been played, as a small GIF. None if the domain draws nothing."""
    frames = _film(spec, column, seed, outcome, most=30, side=300)
    return gif(frames) if frames else None


def gif(frames: "Sequence[Image]") -> bytes:
    """Frames from `shoot` as one file. The smaller ones are padded."""
    from PIL import ImageOps

    size = (max(frame.width for frame in frames), max(frame.height for frame in frames))
    first, *rest = (
        frame if frame.size == size else ImageOps.pad(frame.convert("RGB"), size, method=0, color="white")
        for frame in frames
    )
    data = io.BytesIO()
    first.save(data, "GIF", save_all=True, append_images=rest, duration=[f.info["duration"] for f in frames], loop=0)
    return data.getvalue()


def _film(
    spec: DomainSpec, column: Any, seed: int, outcome: Outcome, most: int, side: int, title: str = ""
) -> "list[Image]":
    """At most `most` frames, whose pictures are at most `side` pixels wide and high."""
    with spec.using() as domain:
        if not isinstance(domain, Draws):
            return []
        lowest, highest = domain.payoff_range
        frames = list(domain.frames(column, seed, outcome, _steps_shown(outcome.steps, most, outcome.payoff == lowest)))
    verdict = {lowest: "lost", highest: "won"}.get(outcome.payoff, f"score {outcome.payoff:.2f}")
    lines = [f"step {frame.step}: {verdict}" if frame.last else f"step {frame.step}" for frame in frames]
    captions = [f"{title}\n{line}".strip() for line in lines]
    return _animated(_captioned([frame.picture for frame in frames], captions, side)) if frames else []


def _steps_shown(total: int, most: int, lost: bool) -> set[int]:
    """A long episode skips steps. A lost one skips fewer at its start, since it often ends stuck."""
    bend = math.log(total, most) if lost and total > most else 1.0
    return set((total * np.linspace(0, 1, most) ** bend).round().astype(int).tolist())


def _captioned(pictures: Sequence[Any], captions: Sequence[str], side: int) -> "list[Image]":
    from PIL import Image, ImageDraw, ImageFont

    height, width = pictures[0].shape[:2]
    longer = max(width, height)
    scale = side / longer if longer > side else side // longer  # enlarged by whole pixels only
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    resampling = Image.Resampling.BOX if scale < 1 else Image.Resampling.NEAREST
    font = ImageFont.load_default(13)
    room = max(size[0], _NARROWEST, round(font.getlength(captions[0].partition("\n")[0])) + 8)
    frames = []
    for picture, caption in zip(pictures, captions, strict=True):
        frame = Image.new("RGB", (room, size[1] + _CAPTION_HEIGHT * (1 + caption.count("\n"))), "white")
        frame.paste(Image.fromarray(picture).resize(size, resampling), ((room - size[0]) // 2, 0))
        ImageDraw.Draw(frame).text((4, size[1] + 3), caption, "black", font)
        frames.append(frame)
    return frames


def _animated(frames: "Sequence[Image]") -> "list[Image]":
    """With their durations, and with one palette, so that the GIF stores only what changes."""
    from PIL import Image

    sample = np.concatenate([np.asarray(frames[at]) for at in (0, len(frames) // 2, -1)])
    palette = Image.fromarray(sample).quantize(128, Image.Quantize.FASTOCTREE)
    indexed = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    for frame in indexed:
        frame.info["duration"] = _FRAME_MILLISECONDS
    indexed[-1].info["duration"] = _LAST_FRAME_MILLISECONDS
    return indexed
