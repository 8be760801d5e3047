"""Run a host against a scripted model on loopback: `model.py SCRIPT.json PORT COMMAND...`.

The script is a list of steps, `{"tool": NAME, "input": {...}}` or `{"text": ...}`. Each request that is part of
the conversation takes the next one. The requests are written to SCRIPT.json's folder, as requests.jsonl.
"""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def anthropic(step, call_id):
    if "tool" in step:
        block = {"type": "tool_use", "id": call_id, "name": step["tool"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if "tool" in step else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


DIALECTS = {"/messages": anthropic}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        dialect = next((each for ending, each in DIALECTS.items() if self.path.split("?")[0].endswith(ending)), None)
        if dialect is None:
            self.send_error(404)
            return
        steps = self.server.steps
        # A host also asks for titles and summaries. Those requests offer no tools.
        on_script = steps and (request.get("tools") or not self.server.uses_tools)
        step = steps.pop(0) if on_script else {"text": "done"}
        with open(self.server.log, "a") as log:
            print(json.dumps(request), file=log)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in dialect(step, f"call_{self.server.server_port}_{len(steps)}"):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def main():
    script, port, *command = sys.argv[1:]
    with ThreadingHTTPServer(("127.0.0.1", int(port)), Model) as server:
        server.steps = json.loads(Path(script).read_text())
        server.uses_tools = any("tool" in step for step in server.steps)
        server.log = Path(script).with_name("requests.jsonl")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sys.exit(subprocess.run(command).returncode)


if __name__ == "__main__":
    main()
