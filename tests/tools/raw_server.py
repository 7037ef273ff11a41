"""An MCP server of the 2025 revision that shows faults which the SDK's cannot. It speaks on stdio when run."""

import json
import os
import sys
import threading

PAGES = {
    None: (["echo", "refuse", "pid"], ""),
    "": (["die", "die_later", "hang"], "last"),
    "last": (["invalid", "crash", "leak"], "last" if "--loop" in sys.argv else None),
}
TOKEN = os.environ.get("TOKEN", "")


def listing(name):
    tool = {"name": name, "description": f"Uses {TOKEN}", "inputSchema": {"type": "object"}}
    schema = {"type": "object", "required": ["total"]}
    return tool | {"outputSchema": schema} if name == "refuse" else tool


def text(words, **more):
    return {"result": {"content": [{"type": "text", "text": words}], **more}}


def call(params):
    match params["name"]:
        case "echo":
            return text("", structuredContent={"arguments": params["arguments"], "meta": params["_meta"]})
        case "say":
            return params["arguments"]
        case "refuse":
            return text("The order is closed.", isError=True, structuredContent={"other": 1})
        case "leak":
            return text(f"token={TOKEN} argv={sys.argv[1:]}")
        case "invalid":
            return {"error": {"code": -32602, "message": "No such order."}}
        case "crash":
            return {"error": {"code": -32603, "message": "The disk is full."}}
    return misbehave(params["name"])


def misbehave(name):
    match name:
        case "die":
            print(f"out of memory, token {TOKEN}", file=sys.stderr, flush=True)
            os._exit(1)
        case "die_later":
            threading.Timer(0.05, os._exit, [1]).start()
        case "hang":
            return None
    return text(str(os.getpid()))


def answer(request):
    params = request.get("params") or {}
    match request["method"]:
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "raw", "version": "1"}}
            reply = {"result": {"protocolVersion": "2025-06-18", **about}}
        case "tools/list" if "TOOLS" in os.environ:
            reply = {"result": {"tools": json.loads(os.environ["TOOLS"])}}
        case "tools/list":
            names, cursor = PAGES[params.get("cursor")]
            reply = {
                "result": {"tools": list(map(listing, names)), **({} if cursor is None else {"nextCursor": cursor})}
            }
        case "tools/call":
            reply = call(params)
        case _:
            reply = {"error": {"code": -32601, "message": "Unknown method."}}
    return reply and "id" in request and json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply})


if __name__ == "__main__":
    print("A banner that is not JSON.", flush=True)
    for line in sys.stdin:
        if reply := answer(json.loads(line)):
            print(reply, flush=True)
