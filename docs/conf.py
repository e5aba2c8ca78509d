"""Sphinx's settings for `make site`."""

project = html_title = "Askwise"
extensions = ["myst_parser"]
myst_heading_anchors = 3
html_theme = "furo"
html_show_copyright = False
