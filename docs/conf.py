"""Builds the site from pages that are plain Markdown. What only Sphinx understands is added here, as they are read."""

import re
from pathlib import Path

from bandhpc import __version__

project = "bandhpc"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme = "furo"
html_title = f"bandhpc {release}"
html_show_copyright = False
myst_heading_anchors = 4
default_role = "code"  # docstrings put code between single backticks
smartquotes = False  # which would turn --flag into a dash
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # NumPy's aliases expand to several lines each
add_module_names = False
toc_object_entries_show_parents = "hide"
python_maximum_signature_line_length = 100

DOCS = Path(__file__).parent
CODE = " ".join(
    code for page in DOCS.glob("*.md") for code in re.findall(r"`[^`\n]+`|\.\w+\(", page.read_text("utf-8"))
)
RETURNED = ("bandhpc.Average", "bandhpc.Emulator", "bandhpc.Prediction", "bandhpc.Result")

API = """
```{eval-rst}
bandhpc
-------

.. automodule:: bandhpc
   :members:
   :undoc-members:
   :exclude-members: report

.. autofunction:: bandhpc.report

bandhpc.plots
-------------

.. automodule:: bandhpc.analysis.plots
   :members:

bandhpc.surmise
---------------

.. automodule:: bandhpc.surmise
   :members:
```
"""


def navigation(index):
    """The index's own sections and rows. Sphinx complains of any page that they leave out."""
    for title, body in re.findall(r"^## (.+)\n((?:(?!## ).*\n)+)", index, re.MULTILINE):
        rows = re.findall(r"^\| \[(.+?)\]\((.+?)\.md\)", body, re.MULTILINE)
        entries = "\n".join(f"{name} <{page}>" for name, page in rows)
        yield f"\n```{{toctree}}\n:hidden:\n:caption: {title}\n\n{entries}\n```\n"


def outside_link(link):
    """The site has no source tree: a file of it is offered for download, and a folder is named."""
    text, target = link.groups()
    if (DOCS / target).is_dir():
        return f"{text} (`{target.removeprefix('../')}`)"
    return f"[{text}](path:{target})"


def prepare(app, page, source):
    text = re.sub(r"\[([^]]+)\]\((\.\./[^)]+)\)", outside_link, source[0])
    source[0] = text + ("".join(navigation(text)) if page == "index" else API if page == "api" else "")


def is_internal(app, owner, name, *_):
    """A class also has members for the other layers. Those that the manual names are for users."""
    return True if owner == "class" and not re.search(rf"[`.]{name}\b", CODE) else None


def hide_constructor(app, kind, name, *_):
    return ("", None) if name in RETURNED else None


def setup(app):
    app.connect("autodoc-skip-member", is_internal)
    app.connect("autodoc-process-signature", hide_constructor)
    app.connect("source-read", prepare)
