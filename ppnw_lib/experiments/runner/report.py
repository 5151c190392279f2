"""An executed notebook as one HTML page that needs nothing else."""

from html import escape
from typing import Any

#: Cells with this tag speak to someone who has the notebook open.
NOTEBOOK_ONLY = "notebook-only"

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1 { overflow-wrap: anywhere; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd; }
img { max-width: 100%; height: auto; }
pre { font: inherit; white-space: pre-wrap; overflow-wrap: anywhere; background: #f5f6f7; padding: 0.8rem 1rem; }
table { border-collapse: collapse; font-size: 0.9rem; margin: 0.6rem 0 1.4rem; }
th, td { padding: 0.2rem 0.7rem; border-bottom: 1px solid #e4e4e4; vertical-align: top; }
.anchor-link, .prompt { display: none; }
"""


def as_report(notebook: Any, title: str) -> str:
    """The prose and the outputs, without code. The page's policy forbids scripts and every request."""
    from nbconvert import HTMLExporter
    from traitlets.config import Config

    removal = Config(TagRemovePreprocessor={"remove_cell_tags": [NOTEBOOK_ONLY]})
    exporter = HTMLExporter(template_name="basic", exclude_input=True, exclude_output_prompt=True, config=removal)
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{escape(title)}</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>{escape(title)}</h1>
{exporter.from_notebook_node(notebook)[0]}
</body>
</html>
"""
