"""The `turnproof` program. Only here is the process itself set up: the Python API changes none of this."""

import gc
import os
import signal

# At the default of 700, the collector mostly scans imported modules and attempts that are still running.
# This is a little more than starting up makes, and bounds the garbage of finished attempts at about 30 MiB.
YOUNG_OBJECTS = 160_000


def main() -> None:
    # Until a pool or a server takes over there is nothing to save. KeyboardInterrupt would not do: inside an
    # import it can be swallowed, or come out as a traceback.
    signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))
    gc.set_threshold(YOUNG_OBJECTS)
    from turnproof import cli

    try:
        cli.main()
    finally:
        gc.freeze()  # Python's last collection takes 0.1 s, and would only free what exiting frees anyway.


if __name__ == "__main__":
    main()
