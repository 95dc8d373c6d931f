"""Takes the place of a new interpreter: a warm fork does its work, and gets its signals.

It runs as `python -IS stand_in.py SETUP WORD...`, and imports only what is built in.
"""

import _signal
import _socket
import marshal
import posix
import sys

PASSED_ON = [getattr(_signal, f"SIG{name}") for name in ("HUP", "INT", "TERM", "USR1", "USR2")]


def ask_for_fork(address, descriptors, **request):
    """The connection, whose end kills the fork. `descriptors` maps its numbers to those here.

    The request has the `words` after `python`, its `cwd` and `env`, the `servers` of its children,
    and whether it `is_detached`.
    """
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(address)
    ignored = [number for number in PASSED_ON if _signal.getsignal(number) == _signal.SIG_IGN]
    body = marshal.dumps(request | {"numbers": list(descriptors), "ignored": ignored})
    packed = b"".join(number.to_bytes(4, sys.byteorder) for number in descriptors.values())
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)
    connection.sendmsg([b"%8d" % len(body)], [rights])
    connection.sendall(body)
    return connection


def exit_status(connection):
    try:
        return int(connection.recv(16))
    finally:
        connection.close()


def _main():
    address, servers, numbers = marshal.loads(bytes.fromhex(sys.argv[1]))
    descriptors = {number: number for number in numbers}
    start = {"words": sys.argv[2:], "cwd": posix.getcwd(), "env": posix.environ}
    connection = ask_for_fork(address, descriptors, **start, servers=servers, is_detached=True)

    def pass_on(number, _):
        try:  # noqa: SIM105
            connection.send(bytes([number]))
        except OSError:  # The fork has ended.
            pass

    for number in PASSED_ON:
        _signal.signal(number, pass_on)
    status = exit_status(connection)
    if status < 0:
        if -status in PASSED_ON:
            _signal.signal(-status, _signal.SIG_DFL)
        posix.kill(posix.getpid(), -status)
    posix._exit(status)


if __name__ == "__main__":
    _main()
