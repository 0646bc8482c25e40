"""For overhead.py: answers each request on a loopback port with a little of Python's work."""

import json
import socketserver
import sys


class Handler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        for line in self.rfile:
            if line == b"\r\n":
                notes = sorted(({"id": n * 7 % 101, "text": str(n)} for n in range(60)), key=str)
                body = json.dumps(notes).encode()
                head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body)
                self.wfile.write(head + body)


if __name__ == "__main__":
    socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
