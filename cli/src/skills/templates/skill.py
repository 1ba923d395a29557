from agent_skills import SkillError


def main(params: dict, context: dict) -> dict:
    words = params["text"].split()
    if not words:
        raise SkillError("the text is empty")
    return {"words": len(words)}
