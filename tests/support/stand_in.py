"""Takes the place of a new interpreter: a warm fork does its work, and it ends as that does.

It runs as `python -IS stand_in.py SETUP WORD...`, and imports only what is built in.
"""

import _socket
import marshal
import posix
import sys


def run_in_fork(address, request, descriptors):
    """The fork's exit status. `descriptors` maps its numbers to those of this process."""
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect(address)
        packed = b"".join(number.to_bytes(4, sys.byteorder) for number in descriptors.values())
        connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
        connection.sendall(marshal.dumps(request | {"numbers": list(descriptors)}))
        connection.shutdown(_socket.SHUT_WR)
        return int(connection.recv(16))
    finally:
        connection.close()


if __name__ == "__main__":
    address, servers, numbers = marshal.loads(bytes.fromhex(sys.argv[1]))
    request = {"words": sys.argv[2:], "cwd": posix.getcwd(), "env": posix.environ}
    request |= {"servers": servers, "is_detached": True}
    status = run_in_fork(address, request, {number: number for number in numbers})
    if status < 0:
        posix.kill(posix.getpid(), -status)
    posix._exit(status)
