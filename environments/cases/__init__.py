"""A benchmark's cases against a skill. See docs/skills.md."""
