"""Run one of the project's Python programs: launch.py MODULE [ARGUMENT...].

When the machine is at fault and not the program, this prints the tool's error and a line of advice, and no traceback.
"""

import runpy
import signal
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]


def main() -> None:
    sys.dont_write_bytecode = True
    sys.path[:1] = [str(SOURCE), str(SOURCE / "test")]
    module = sys.argv.pop(1)
    try:
        from harness import ProgramFailed

        try:
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        except ProgramFailed as error:
            sys.exit(str(error))
    except ModuleNotFoundError as error:
        sys.exit(f"{error}\nInstall it for {sys.executable}, or set PYTHON to an interpreter that has it.")
    except PermissionError as error:
        sys.exit(f"{error}\nYou must be able to write to build/ in the checkout, and to TMPDIR.")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
