"""Notebooks to read, with their outputs already in them."""

import base64
import io
import json

from PIL import Image
from playwright.sync_api import expect


def png(width, height):
    Image.new("RGB", (width, height), "teal").save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def encoded(content):
    return base64.b64encode(content).decode()


def markdown(source, **fields):
    return {"cell_type": "markdown", "metadata": {}, "source": source, **fields}


def code(source, *outputs):
    count = 1 if outputs else None
    return {
        "cell_type": "code",
        "metadata": {},
        "source": source,
        "execution_count": count,
        "outputs": outputs,
    }


def printed(text, name="stdout"):
    return {"output_type": "stream", "name": name, "text": text}


def shown(data, **metadata):
    return {"output_type": "display_data", "data": data, "metadata": metadata}


def notebook(*cells):
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1)


def expect_picture(picture, width):
    """It has loaded, and has so many pixels across."""
    picture.scroll_into_view_if_needed()
    expect(picture).to_have_js_property("naturalWidth", width)
