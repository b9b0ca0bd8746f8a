"""The program in a response: its last fenced block."""

import re
import textwrap

_OPENING = re.compile(r"(`{3,20}|~{3,20})[ \t]{0,4}[\w+#-]{0,20}$")


def read_program(text: str) -> str | None:
    """Return the last fenced block that was closed, or None if there is none or it is empty."""
    program = ""
    fence = ""
    lines: list[str] = []
    for line in text.replace("\r\n", "\n").split("\n"):
        bare = line.strip()
        if not fence:
            opening = _OPENING.search(bare[-50:])
            if opening and bare.count(opening[1]) == 1:
                fence = opening[1]
                lines = []
        elif bare.startswith(fence) and not bare.strip(fence[0]):
            program = "\n".join(lines)
            fence = ""
        elif bare.endswith(fence) and fence[0] == "`" and not bare.startswith("#"):
            program = "\n".join([*lines, line.rstrip().rstrip("`")])
            fence = ""
        else:
            lines.append(line)
    return textwrap.dedent(program) if program.strip() else None
