"""The manual says what the code does."""

import os
import re
import shlex
import subprocess
import sys

import pytest
from consumer import user_environment

# Each builds on the first.
WORKED_PAGES = [
    "setup.md",
    "tutorial.md",
    "selection.md",
    "report.md",
    "generators.md",
    "device-only.md",
]

BLOCK = re.compile(r'^```(\w+)(?: (title|append)="(.*?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)


@pytest.fixture
def ruleset(module):
    return module.root.parent / "ruleset"


def run_session(module, session):
    """Runs each `$ command`. The lines after it must be in its output."""
    for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
        command, *expected = step.splitlines()
        script = f'bazel() {{ command {shlex.join(module.command)} "$@"; }}; {command} 2>&1'
        result = subprocess.run(
            ["bash", "-c", script],
            cwd=module.root,
            env=user_environment() | {"PWD": str(module.root)},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, f"{command}\n{result.stdout}"
        for line in expected:
            assert line in result.stdout, command


def test_the_worked_examples(module, ruleset):
    (module.root.parent / "rules_kernelgen").symlink_to(ruleset)
    sessions = 0
    for page in WORKED_PAGES:
        for language, action, name, text in BLOCK.findall((ruleset / "docs" / page).read_text()):
            if action:
                (module.root / name).parent.mkdir(exist_ok=True)
                with (module.root / name).open("w" if action == "title" else "a") as file:
                    file.write(text)
            elif language == "console":
                run_session(module, text)
                sessions += 1
    assert sessions >= len(WORKED_PAGES)


def test_the_readme_shows_the_whole_quick_start(ruleset):
    texts = [path.read_text() for path in (ruleset / "examples/quickstart").iterdir()]
    assert [text for text in texts if text not in (ruleset / "README.md").read_text()] == []
    assert 0 < sum(text.count("\n") for text in texts) <= 40


def test_the_rule_reference_is_fresh(ruleset):
    fresh = subprocess.check_output([sys.executable, ruleset / "tools/docs/reference.py"])
    assert (ruleset / "docs/rules.md").read_bytes() == fresh, (
        "run: python3 tools/docs/reference.py > docs/rules.md"
    )


def test_links_lead_somewhere_and_the_readme_has_every_page(ruleset):
    pages = sorted(ruleset.glob("docs/*.md"))
    links = {
        page: {
            os.path.normpath(page.parent / target)
            for target in re.findall(r"\]\((?!https:)([^)#]+)", BLOCK.sub("", page.read_text()))
        }
        for page in [ruleset / "README.md", *pages]
    }
    assert [path for paths in links.values() for path in paths if not os.path.exists(path)] == []
    assert set(map(str, pages)) <= links[ruleset / "README.md"]
