"""A scripted model on loopback. Run as `model.py FOLDER` in a new network namespace; it prints its port.

It makes the tool calls in FOLDER/script.json one by one, and keeps what it was last shown in FOLDER/shown.json.
"""

import fcntl
import json
import socket
import struct
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def anthropic(call_id, tool, arguments):
    block = {"type": "tool_use", "id": call_id, "name": tool, "input": {}} if tool else {"type": "text", "text": ""}
    delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta if tool else {"type": "text_delta", "text": "Done"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if tool else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(call_id, tool, arguments):
    if not tool:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]}
    elif isinstance(arguments, str):
        item = {"type": "custom_tool_call", "call_id": call_id, "name": tool, "input": arguments}
    else:
        item = {"type": "function_call", "call_id": call_id, "name": tool, "arguments": json.dumps(arguments)}
    return [
        {"type": "response.created", "response": {"id": call_id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": call_id}},
    ]


def chat(call_id, tool, arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    calls = {"tool_calls": [{"index": 0, "id": call_id, "type": "function", "function": function}]}
    choices = [
        {"delta": {"role": "assistant", **(calls if tool else {"content": "Done"})}},
        {"delta": {}, "finish_reason": "tool_calls" if tool else "stop"},
    ]
    chunk = {"id": call_id, "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    return [chunk | {"choices": [{"index": 0, **choice}]} for choice in choices]


def gemini(call_id, tool, arguments):
    part = {"functionCall": {"name": tool, "args": arguments}} if tool else {"text": "Done"}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


FORMATS = {"/messages": anthropic, "/responses": responses, "/completions": chat, ":streamGenerateContent": gemini}


def results_in(value):
    """The tool results of a conversation, in any of the formats."""
    if isinstance(value, list):
        return [result for item in value for result in results_in(item)]
    if not isinstance(value, dict):
        return []
    is_result = str(value.get("type")).endswith(("tool_result", "_call_output")) or value.get("role") == "tool"
    return [value] if is_result or "functionResponse" in value else results_in(list(value.values()))


class Model(BaseHTTPRequestHandler):
    def log_request(self, *_):
        pass

    def do_POST(self):
        folder, request = Path(sys.argv[1]), json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        events = next((form for end, form in FORMATS.items() if self.path.partition("?")[0].endswith(end)), None)
        if not events:
            return self.send_error(404)
        calls, done = [], len(results_in(request))
        if request.get("tools"):  # the rest are side questions, such as a title for the session
            calls = json.loads((folder / "script.json").read_text())[done:]
            (folder / "shown.json").write_text(json.dumps(request))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(f"call_{done}", *(calls[0] if calls else (None, None))):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return self.wfile.write(b"data: [DONE]\n\n" if events is chat else b"")


if __name__ == "__main__":
    fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    print(server.server_port, flush=True)
    server.serve_forever()
