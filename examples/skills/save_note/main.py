import json
import sys
from pathlib import Path

arguments = json.load(sys.stdin)
notes = Path(arguments["file"])
if not notes.parent.is_dir():
    sys.exit(f"there is no folder {notes.parent}")

earlier = notes.read_text() if notes.exists() else ""
with notes.open("a") as file:
    if earlier and not earlier.endswith("\n"):
        file.write("\n")
    file.write(f"- {' '.join(arguments['text'].split())}\n")

print('::skillway {"side_effect": "write:notes"}', file=sys.stderr)
json.dump({"file": str(notes), "lines": len(earlier.splitlines()) + 1}, sys.stdout)
