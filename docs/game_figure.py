"""Draws the README's figure: coevo replay maze-llm-1 --out RUN, then python docs/game_figure.py RUN."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

import coevo
from coevo import analysis

run = coevo.open(sys.argv[1])
left, right = (figure := plt.figure(figsize=(12, 3.9), layout="constrained")).subfigures(1, 2, width_ratios=(7, 5))
for at, (ax, id) in enumerate(zip(left.subplots(2, 4).flat, run.game["environments"][1:], strict=True), 1):
    ax.imshow(run.pictures(id)[0])
    ax.set_title(f"E{at}", size="medium")
    ax.set_anchor("N")
    ax.set_axis_off()
analysis.payoff(run, ax=right.subplots()).set_title("")
figure.savefig(Path(__file__).with_name("game.png"), dpi=130, bbox_inches="tight")
