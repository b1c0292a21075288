"""runaway.py SOCKET COUNT: for at most 60 s, COUNT connections that each ask "About" as fast as it is answered."""

import selectors
import socket
import sys
import time

ABOUT = b"\x02\x00\x00\x00\x81\x00"

waiting = selectors.DefaultSelector()
connections = {}
for _ in range(int(sys.argv[2])):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(sys.argv[1])
    connection.sendall(ABOUT * 50)
    connections[connection.fileno()] = connection
    waiting.register(connection, selectors.EVENT_READ)
print("running", flush=True)
deadline = time.monotonic() + 60
while time.monotonic() < deadline:
    for key, _ in waiting.select(1):
        answered = connections[key.fd].recv(65536).count(b"head")
        connections[key.fd].sendall(ABOUT * answered)
