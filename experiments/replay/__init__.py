"""CosmoCore-Evo: a replay buffer that evolves, and a small learner to try it on. See docs/learner.md."""
