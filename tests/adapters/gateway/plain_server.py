"""An MCP server without the SDK, which starts at once. It adds each line that it gets to the file in argv."""

import json
import sys

SCHEMA = {"type": "object", "properties": {"cents": {"type": "integer", "maximum": 1000}}}
PAGES = {None: (["look"], "next"), "next": (["pay", "die", "hang", "fail", "confirm", "sign_in"], None)}


def answer(method, params):
    if method == "tools/list":
        names, cursor = PAGES[params.get("cursor")]
        return {
            "result": {"tools": [{"name": n, "inputSchema": SCHEMA} for n in names], "nextCursor": cursor}
        }
    match params.get("name"):
        case "die":
            sys.exit(1)
        case "hang":
            return None
        case "fail":
            return {"error": {"code": -32001, "message": "No funds", "data": [1]}}
        case "sign_in":
            return {"error": {"code": -32042, "message": "Sign in first"}}
        case "confirm" if "inputResponses" not in params:
            return {"result": {"resultType": "input_required", "requestState": "s-1"}}
    return {"result": {"content": [{"type": "text", "text": json.dumps(params.get("arguments"))}]}}


if __name__ == "__main__":
    for line in sys.stdin:
        with open(sys.argv[1], "a") as log:
            log.write(line)
        message = json.loads(line)
        if "id" in message and (reply := answer(message["method"], message.get("params", {}))):
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | reply), flush=True)
