"""Results as aligned text. Nothing here prints."""

# ruff: noqa: F401
# mypy: implicit-reexport

from rollback_hooks.text.history import (
    format_checkpoint,
    format_checkpoint_list,
    format_diff_summary,
    format_op_log,
    format_regression,
    format_skipped,
)
from rollback_hooks.text.layout import Cell, Paint, format_facts, plain, table, when
from rollback_hooks.text.restores import format_conflicts, format_plan, format_revert_result
