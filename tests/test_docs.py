"""The docs' examples and the programs in examples/ run, with the referee as their provider."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.warm import warm_python

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PROGRAMS = sorted([*ROOT.glob("examples/*.py"), *ROOT.glob("examples/*/main.py")])
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# Blocks share one namespace. As in a notebook, a block may await; the others run outside any loop.
RUN_BLOCKS = """
import ast, asyncio, sys
with asyncio.Runner() as runner:
    for path in sys.argv[1:]:
        with open(path, encoding="utf-8") as block:
            code = compile(block.read(), path, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if pending := eval(code):
            runner.run(pending)
"""


def name_of(path):
    return str(path.relative_to(ROOT))


@pytest.fixture
def run(referee, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {
        "OPENAI_BASE_URL": referee.url("responses"),
        "OPENAI_API_KEY": "referee-key",
        "ANTHROPIC_BASE_URL": referee.url("anthropic"),
        "ANTHROPIC_API_KEY": "referee-key",
        "XDG_DATA_HOME": str(tmp_path / "data"),
    }

    def run(*arguments):
        done = subprocess.run(
            [*warm_python(), *arguments],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        assert [request.findings for request in referee.requests if not request.ok] == []
        return done.stdout

    return run


@pytest.mark.parametrize("page", [p for p in PAGES if "```python" in p.read_text()], ids=name_of)
def test_a_pages_examples_run(page, run, tmp_path):
    blocks = []
    for language, content in BLOCK.findall(page.read_text()):
        if language == "python":
            blocks.append(tmp_path / f"block-{len(blocks) + 1}.py")
            blocks[-1].write_text(content)
        elif named := re.match(r"# ([\w./-]+\.\w+)\n", content):
            (tmp_path / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / named[1]).write_text(content)
    run("-c", RUN_BLOCKS, *blocks)


@pytest.mark.parametrize("program", PROGRAMS, ids=name_of)
def test_an_example_runs(program, run):
    assert run(name_of(program)).strip()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())
    ):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
