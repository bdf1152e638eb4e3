"""What MkDocs adds to the pages: the README as the front page, and every command's own help."""

import contextlib
import io
import re
from pathlib import Path

from mkdocs.structure.files import File

from jaxrl import cli
from jaxrl.workflows.commands import COMMANDS


def on_files(files, config):
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    readme = re.sub(r"\[([^\]]+)\]\((?!docs/|https:|#)[^)]+\)", r"\1", readme)  # not in the site
    files.append(File.generated(config, "index.md", content=readme.replace("](docs/", "](")))
    return files


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "reference/commands.md":
        return markdown
    return markdown + "".join(f"\n## {name}\n\n```text\n{_help(name)}```\n" for name in COMMANDS)


def _help(command):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        cli.main([*command.split(), "--help"])
    return text.getvalue()
