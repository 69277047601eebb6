"""The settings under [learner], and what the engine asks of them. docs/learner.md explains them."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from coevo.config.paths import PathUse
from coevo.config.settings import Count, Name, Share, Table, Weight


class Buffer(Table):
    capacity: Annotated[int, Field(ge=2, le=1_000_000)] = 256
    prioritised: Share = 0.8
    emotion: Weight = 0.6
    min_valence: Share = 0.2
    min_arousal: Share = 0.3
    mutation: Share = 0.1
    efficiency: Weight = 0.02
    compliance: Weight = 0.02
    scalability: Weight = 0.02
    novelty: Weight = 0.1


class PPO(Table):
    batch: Count = 32
    epochs: Annotated[int, Field(ge=1, le=100)] = 2
    rate: Annotated[float, Field(gt=0, le=1)] = 0.01
    clip: Annotated[float, Field(gt=0, le=1)] = 0.2
    exploration: Weight = 0.01


Arm = Literal["random", "uniform", "affective", "evolutionary", "no-mutation", "no-terms", "no-novelty", "syntax-aware"]


class Learner(Table):
    problem: Annotated[Name, PathUse.PLUG_IN]
    arms: Annotated[list[Arm], Field(min_length=1)] = Field(default=list(get_args(Arm)[:-1]))
    seeds: Annotated[int, Field(ge=1, le=10_000)] = 20
    steps: Annotated[int, Field(ge=2, le=1_000_000)] = 400
    batch: Count = 16
    every: Count = 10
    buffer: Buffer = Buffer()
    ppo: PPO = PPO()
