"""Loaded by the repositories that kernel_table makes. Not public interface."""

load("//rules/private/tune:table.bzl", _table_rows = "table_rows")

table_rows = _table_rows
