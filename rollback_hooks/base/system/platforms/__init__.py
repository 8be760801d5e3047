"""All that differs between Linux and macOS, behind one interface. Nothing outside base/system asks which one runs."""

import sys

from rollback_hooks.base.system.platforms.interface import Platform

if sys.platform == "darwin":
    from rollback_hooks.base.system.platforms import macos as _this_one
else:
    from rollback_hooks.base.system.platforms import linux as _this_one

platform: Platform = _this_one
