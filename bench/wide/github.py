"""A loopback mock of the GitHub endpoints that the timed commands call. It validates no request."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

REPOSITORY = "bench/wide"
PAGE_SIZE = 100

JsonObject = dict[str, Any]


class GitHub(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.issues: list[JsonObject] = []
        self.pull: JsonObject = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self, issues: int, head: str) -> None:
        """Resets the state to `issues` issues and one pull request for the commit `head`."""
        self.issues = []
        for number in range(issues):
            self.create_issue({"title": f"Fault {number}", "body": "It fails when the list is empty.\n" * 10})
        branches = {"head": {"ref": "work", "sha": head}, "base": {"ref": "main", "sha": head}}
        self.pull = {"number": 1, "state": "open", "title": "Work", "user": {"login": "bench"}} | branches

    def create_issue(self, fields: JsonObject) -> JsonObject:
        number = len(self.issues) + 1
        self.issues.append({"id": number, "number": number, "state": "open", "author_association": "OWNER"} | fields)
        return self.issues[-1]

    def build_response(self, method: str, path: list[str], page: int, fields: JsonObject) -> object:
        match method, path:
            case "GET", ["issues"]:
                return self.issues[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
            case "POST", ["issues"]:
                return self.create_issue(fields)
            case "PATCH", ["issues", number]:
                self.issues[int(number) - 1] |= fields
                return self.issues[int(number) - 1]
            case "GET", ["pulls", _]:
                return self.pull
            case "GET", ["collaborators", *_]:
                return {"permission": "write"}
            case "GET", [*_, "reviews" | "comments"]:
                return []
            case _:
                return {"id": 1, "sha": "0" * 40}


class Handler(BaseHTTPRequestHandler):
    server: GitHub
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self) -> None:
        url = urlsplit(self.path)
        page = int(parse_qs(url.query).get("page", ["1"])[0])
        fields = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        path = url.path.removeprefix(f"/repos/{REPOSITORY}/").split("/")
        body = json.dumps(self.server.build_response(self.command, path, page, fields)).encode()
        self.send_response(200)
        if path == ["issues"] and self.command == "GET" and page * PAGE_SIZE < len(self.server.issues):
            self.send_header("link", f'<{self.server.url}{url.path}?page={page + 1}>; rel="next"')
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = handle_request

    def log_message(self, format: str, *args: object) -> None:
        pass
