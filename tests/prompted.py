"""A loopback model whose reply depends on the request, as a real one's does."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"])).decode(errors="replace")
        time.sleep(self.server.seconds)
        answer = self.server.answer(request)
        usage = {"prompt_tokens": 1000, "completion_tokens": 10}
        choice = {"index": 0, "delta": {"content": answer}, "finish_reason": "stop"}
        body = f"data: {json.dumps({'choices': [choice], 'usage': usage})}\n\ndata: [DONE]\n\n"
        is_refusal = isinstance(answer, int)
        self.send_response(answer if is_refusal else 200)
        self.send_header("Content-Type", "text/plain" if is_refusal else "text/event-stream")
        self.end_headers()
        self.wfile.write(b"away" if is_refusal else body.encode())


class PromptedModel(ThreadingHTTPServer):
    """`answer` takes a request's text, and gives the reply's text or an HTTP status."""

    request_queue_size = 128

    def __init__(self, answer, seconds=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.seconds = answer, seconds
        self.base_url = f"http://127.0.0.1:{self.server_port}/v1"

    def handle_error(self, request, client_address):
        """A client that is stopped hangs up."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
