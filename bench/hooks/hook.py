import json
import sys

if "--force" in json.load(sys.stdin)["tool_input"]["command"]:
    print("no force")
