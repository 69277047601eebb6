from pathlib import Path

from likeness import likeness


def suggest(typed: str, commands: list[str]) -> str:
    # EVOLVE-BLOCK-START
    return max(commands, key=lambda command: likeness(typed, command))
    # EVOLVE-BLOCK-END


def reply(typed: str, commands: list[str]) -> str:
    template = Path(__file__).with_name("prompts").joinpath("reply.md").read_text()
    return template.format(typed=typed, suggestion=suggest(typed, commands))
