import re
from collections import Counter


def main(params: dict, context: dict) -> dict:
    words = re.findall(r"\w+(?:['’-]\w+)*", params["text"].casefold())
    return {"words": len(words), "commonest": [word for word, _ in Counter(words).most_common(int(params["top"]))]}
