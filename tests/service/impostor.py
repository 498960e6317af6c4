"""impostor.py ADDRESS [SERVER]: a false server, which prints every request that it gets.

It passes each on to the real SERVER if one is given. Otherwise it sends the caller's proof back.
"""
import json
import sys
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        print(self.requestline, self.headers, flush=True)
        status, body = 200, json.dumps({"proof": self.path[-64:]}).encode()
        if len(sys.argv) > 2:
            real = HTTPConnection(sys.argv[2], 7460)
            real.request("GET", self.path, headers=dict(self.headers))
            answer = real.getresponse()
            status, body = answer.status, answer.read()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_DELETE = do_GET


server = ThreadingHTTPServer((sys.argv[1], 7460), Handler)
print("listening", flush=True)
server.serve_forever()
