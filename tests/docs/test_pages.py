"""On every page, the links lead somewhere, the commands parse and the settings can be used."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer

from shadowscore.cli.app import app
from shadowscore.scorer.judges.rubric import Rubric
from shadowscore.workers.settings import parse_settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MODELS = {
    "judge": 'model = "gpt-6.2-sol"\ndaily_calls = 1',
    "decision_model": 'model = "a-decision-model"\ndaily_calls = 1',
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    return re.findall(rf"(?ms)^ *```{language}\n(.*?)^ *```", page.read_text(encoding="utf-8"))


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}


def command_of(words):
    """The command that the words name, and the words that are left."""
    command = typer.main.get_command(app)
    while words and words[0] in getattr(command, "commands", ()):
        command, words = command.commands[words[0]], words[1:]
    return command, words


@each_page
def test_links_lead_to_a_page_and_its_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\((docs/[^)#]+\.md)", prose(ROOT / "README.md"))
    assert {ROOT / one for one in listed} == set(PAGES[2:])


@each_page
def test_commands_are_accepted_as_they_are_written(page):
    typed = "".join(blocks(page, "sh")).replace("\\\n", " ")
    for line in re.findall(r"(?m)^ *(?:\w+=\S+ )*shadowscore ([^>|&;\n]*)", typed):
        command, words = command_of(shlex.split(line, comments=True))
        context = command.make_context("shadowscore", words)
        assert not getattr(context, "_protected_args", ()), f"no such command: {line}"


@each_page
def test_commands_that_the_text_names_have_those_flags(page):
    for named in re.findall(r"`shadowscore (\w[^`]*)`", prose(page)):
        command, words = command_of(named.split())
        assert words != named.split(), f"no such command: {named}"
        flags = {flag for one in command.params for flag in (*one.opts, *one.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= flags | {"--help"}, named


@each_page
def test_settings_are_valid_and_their_evaluators_can_be_built(page):
    for block in blocks(page, "toml"):
        values = tomllib.loads(block)
        if "dimensions" in values:
            assert Rubric.model_validate(values).dimensions
            continue
        needed = (f"\n[{name}]\n{keys}" for name, keys in MODELS.items() if name not in values)
        settings = parse_settings(block + "".join(needed))
        # Those that name a file of the user's are run in tests/cli/test_own_evaluators.py.
        if not re.search(r"(?m)^(use|rubric|schema) =", block):
            assert settings.suite().instruments
