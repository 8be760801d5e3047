"""Native Windows is turned away before anything is imported that it lacks."""

import sys

IS_NATIVE_WINDOWS = sys.platform == "win32"
USE_WSL = "rollback-hooks does not run on native Windows, so install it and your agent in WSL: https://aka.ms/wsl"
