"""Read a report back."""

import base64
import html
import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd


def read_page(path):
    """By title: each table as a frame of text, and the text of each picture."""
    page, parts = Path(path).read_text(encoding="utf-8"), {}
    for title, body in re.findall(r"<h2>(.*?)</h2>(.*?)(?=<h2>|\Z)", page, re.DOTALL):
        if pictures := re.findall(r'base64,(.*?)"', body):
            roots = (ElementTree.fromstring(base64.b64decode(each)) for each in pictures)
            parts[title] = "".join(text for root in roots for text in root.itertext())
            continue
        headings, *rows = (
            [
                html.unescape(re.sub("<.*?>", "", cell))
                for cell in re.findall("<t[dh].*?</t[dh]>", row)
            ]
            for row in re.findall(r"<tr>.*</tr>", body)
        )
        parts[title] = pd.DataFrame(rows, columns=headings)
    return parts
