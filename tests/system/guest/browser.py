"""Headless Chromium as a video call client. This module runs in the guest."""

import base64
import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PAGE_PATH = Path(__file__).with_name("meeting.html")
CHROMIUM_FLAGS = (
    "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update --use-fake-ui-for-media-stream"
)


class Browser:
    """Starts Chromium in the background, and calls meeting.html's functions by long polling."""

    def __init__(self):
        self._requests, self._responses = requests, responses = queue.Queue(), queue.Queue()

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_body(PAGE_PATH.read_bytes())

            def do_POST(self):
                if response := json.loads(self.rfile.read(int(self.headers["Content-Length"]))):
                    responses.put(response)
                self.send_body(json.dumps(requests.get()).encode())

            def log_message(self, *_):
                pass

            def send_body(self, body):
                self.send_response(200)
                self.send_header("Content-Type", "text/html")
                self.end_headers()
                self.wfile.write(body)

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        profile = f"--user-data-dir={tempfile.mkdtemp(dir='/run')}"
        self._chromium = subprocess.Popen(
            [
                "chromium",
                *CHROMIUM_FLAGS.split(),
                profile,
                f"http://127.0.0.1:{server.server_port}/",
            ],
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def list_cameras(self):
        return self._call_page_function("listCameraLabels")

    def open_camera(self, label):
        self._call_page_function("openCamera", label)

    def capture_frame(self):
        """Return the next frame as PNG bytes."""
        return base64.b64decode(self._call_page_function("captureFrame").partition(",")[2])

    def close_camera(self):
        self._call_page_function("closeCamera")

    def close(self):
        os.killpg(self._chromium.pid, signal.SIGKILL)

    def _call_page_function(self, *request):
        self._requests.put(request)
        response = self._responses.get(timeout=300)
        assert "error" not in response, response
        return response["value"]
