"""Tables for rules that exist in several languages. The .bzl files here are valid Python too."""

import runpy
from pathlib import Path

BEST_CODE = runpy.run_path(str(Path(__file__).with_name("best_code.bzl")))["BEST_CODE"]
FILE_NAMES = runpy.run_path(str(Path(__file__).with_name("file_names.bzl")))["FILE_NAMES"]
VALUE_TEXTS = runpy.run_path(str(Path(__file__).with_name("value_texts.bzl")))["VALUE_TEXTS"]
