"""`python ci/agents/offline.py COMMAND…` runs it with loopback as its only network, and a fresh home.

Nothing of the caller's environment but PATH reaches it, so a third-party program can neither find a
credential nor call its vendor.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from tempfile import TemporaryDirectory

INSIDE = "--inside"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1

if sys.argv[1] == INSIDE:
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.execvp(sys.argv[2], sys.argv[2:])

unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
with TemporaryDirectory() as home:
    environment = {"PATH": os.environ["PATH"], "HOME": home, "LANG": "C.UTF-8"}
    sys.exit(subprocess.call([*unshare, sys.executable, __file__, INSIDE, *sys.argv[1:]], env=environment))
