"""The manual says what the code does."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
from consumer import pip_install, user_environment

# Each builds on the first.
WORKED_PAGES = [
    "setup.md",
    "tutorial.md",
    "selection.md",
    "debugging.md",
    "caching.md",
    "templates.md",
    "device-only.md",
    "tuning.md",
    "attention.md",
]

BLOCK = re.compile(r'^```(\w+)(?: (\w+)="(.*?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)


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


def write_block(path, action, text):
    path.parent.mkdir(exist_ok=True)
    if action == "append":
        text = path.read_text() + text
    elif action == "extend":
        text = path.read_text().removesuffix(")\n") + text + ")\n"
    path.write_text(text)


def work_through(module, page):
    """Returns how many sessions the page has."""
    blocks = BLOCK.findall(page.read_text())
    for language, action, name, text in blocks:
        if action:
            write_block(module.root / name, action, text)
        elif language == "console":
            run_session(module, text)
    return [language for language, *_ in blocks].count("console")


def test_the_worked_examples(module, ruleset):
    (module.root.parent / "rules_kernelgen").symlink_to(ruleset)
    sessions = sum(work_through(module, ruleset / "docs" / page) for page in WORKED_PAGES)
    assert sessions >= len(WORKED_PAGES)


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_the_cmake_example(ruleset, tmp_path):
    blocks = BLOCK.findall((ruleset / "docs/command.md").read_text())
    [lists] = [text for language, _, _, text in blocks if language == "cmake"]
    (tmp_path / "CMakeLists.txt").write_text(lists)
    environment = user_environment()
    environment["PATH"] += f":{pip_install(tmp_path / 'environment', ruleset)}"

    def cmake(*arguments):
        return subprocess.check_output(["cmake", *arguments], cwd=tmp_path, env=environment)

    template = tmp_path / "scale.cc.j2"
    template.write_text("int {{ symbol }} = {{ width }};\n")
    shutil.copy(template, tmp_path / "scale.cu.j2")
    [command] = [text for language, _, _, text in blocks if language == "sh"]
    files = subprocess.check_output(["sh", "-c", command], cwd=tmp_path, env=environment)
    assert len(files.split()) == 4
    cmake("-B", "build")
    assert cmake("--build", "build").count(b"Building CXX") == 4
    template.write_text("int {{ symbol }} = {{ width if width > 64 else 0 }};\n")
    assert cmake("--build", "build").count(b"Building CXX") == 2


@pytest.mark.parametrize(
    ("page", "folder"), [("README.md", "quickstart"), ("docs/triton.md", "quickstart_triton")]
)
def test_the_manual_shows_each_whole_quick_start(ruleset, page, folder):
    files = [path for path in (ruleset / "examples" / folder).iterdir() if path.suffix != ".table"]
    assert files
    assert [path for path in files if path.read_text() not in (ruleset / page).read_text()] == []


def test_the_manual_is_short(ruleset):
    pages = [*ruleset.glob("*.md"), *ruleset.glob("docs/*.md"), ruleset / "examples/README.md"]
    assert sum(len(page.read_text().split()) for page in pages) <= 30_000


def test_the_rule_reference_is_fresh(ruleset):
    fresh = subprocess.check_output([sys.executable, ruleset / "tools/docs/reference.py"])
    assert (ruleset / "docs/rules.md").read_bytes() == fresh, (
        "run: python3 tools/docs/reference.py > docs/rules.md"
    )


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the repository."""
    found = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", BLOCK.sub("", page.read_text()))
    return [((page.parent / (target or page.name)).resolve(), anchor) for target, anchor in found]


def test_links_lead_somewhere_and_the_readme_has_every_page(ruleset):
    pages = [*ruleset.glob("docs/*.md"), ruleset / "examples/README.md"]
    assert [
        (page.name, path, anchor)
        for page in [ruleset / "README.md", *pages]
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ] == []
    assert {page.resolve() for page in pages} <= {path for path, _ in links(ruleset / "README.md")}
