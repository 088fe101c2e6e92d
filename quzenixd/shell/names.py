"""The name that a word of a script stands for."""


def unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"" else word


def program_name(word: str) -> str:
    return unquoted(word).removeprefix("\\").rstrip("/").rpartition("/")[2] or word
