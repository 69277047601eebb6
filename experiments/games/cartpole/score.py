"""Trusted code. Rewards and infos are written by the environment, which the designer may change; so count steps."""

from typing import Any


def score(trajectory: Any) -> float:
    """The share of the step limit for which the pole stayed up."""
    return float(trajectory.steps / trajectory.max_steps)
