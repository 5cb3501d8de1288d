"""An MCP server with no dependencies. `$OFFER` names a JSON file of its tools and instructions."""

import json
import os
import sys


def main():
    offer = {"tools": {"greet": "Say hello."}}
    if "OFFER" in os.environ:
        with open(os.environ["OFFER"]) as file:
            offer = json.load(file)
    schema = offer.get("schema", {"type": "object"})
    tools = [
        {"name": n, "description": d, "inputSchema": schema} for n, d in offer["tools"].items()
    ]
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "tiny", "version": "1"},
            "instructions": offer.get("instructions"),
        },
        "tools/list": {"tools": tools},
        "tools/call": {"content": [{"type": "text", "text": f"hello {globals().get('VERSION')}"}]},
    }
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            answer = {"error": {"code": -32601, "message": "no such method"}}
            if request["method"] in results:
                answer = {"result": results[request["method"]]}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)


if __name__ == "__main__":
    main()
