"""The program in a response: its last fenced block."""

import re
import textwrap

_OPENING = re.compile(r"(`{3,20}|~{3,20})[ \t]{0,4}[\w+#-]{0,20}$")


def read_program(text: str) -> str | None:
    """The last block that was closed, or None if it is empty."""
    program, fence = "", ""
    lines: list[str] = []
    for line in text.replace("\r\n", "\n").split("\n"):
        bare = line.strip()
        if not fence:
            opening = _OPENING.search(bare[-50:])
            if opening and bare.count(opening[1]) == 1:
                fence, lines = opening[1], []
        elif bare.startswith(fence) and not bare.strip(fence[0]):
            program, fence = "\n".join(lines), ""
        elif bare.endswith(fence) and fence[0] == "`" and not bare.startswith("#"):
            program, fence = "\n".join([*lines, line.rstrip().rstrip("`")]), ""
        else:
            lines.append(line)
    return textwrap.dedent(program) if program.strip() else None
