"""Plan and write what `--git` restores."""
