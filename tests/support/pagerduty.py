"""A loopback server that checks events as PagerDuty's Events API v2 documents them."""

import json
import threading
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

KEY = "0123456789abcdef0123456789abcdef"


class PagerDuty(HTTPServer):
    """`faults` are statuses to answer with first; "lost" takes the event and hangs up."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v2/enqueue"
        self.events, self.open_alerts, self.faults, self.requests = [], set(), [], 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        fault = self.server.faults.pop(0) if self.server.faults else None
        self.server.requests += 1
        is_json = self.headers["Content-Type"] == "application/json"
        fits = int(self.headers["Content-Length"]) <= 512_000
        if isinstance(fault, int) or not (
            self.path == "/v2/enqueue" and is_json and fits and _is_valid(event)
        ):
            self.send_error(fault or 400)
            return
        self.server.events.append(event)
        alerts = self.server.open_alerts
        (alerts.add if event["event_action"] == "trigger" else alerts.discard)(event["dedup_key"])
        if fault is None:
            self.send_response(202)
            self.end_headers()
            self.wfile.write(json.dumps({"status": "success", "dedup_key": event["dedup_key"]}).encode())

    def log_message(self, *args):
        pass


def _is_valid(event):
    if event.get("routing_key") != KEY or not 0 < len(event.get("dedup_key", "")) <= 255:
        return False
    payload = event.get("payload", {})
    if "timestamp" in payload and datetime.fromisoformat(payload["timestamp"]).tzinfo is None:
        return False
    return event["event_action"] == "resolve" or (
        event["event_action"] == "trigger"
        and 0 < len(payload.get("summary", "")) <= 1024
        and bool(payload.get("source"))
        and payload.get("severity") in ("critical", "error", "warning", "info")
    )
