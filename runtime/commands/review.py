"""/review."""


def present(answer: str) -> str:
    return answer
