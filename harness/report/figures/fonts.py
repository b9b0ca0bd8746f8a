"""Fonts cut down once to the characters of a report.

For each PDF, matplotlib takes what it embeds from the whole font, which is several times the work of drawing.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset  # type: ignore[import-untyped]
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from matplotlib.text import Text


@contextmanager
def small_fonts(figures: Iterable[Figure]) -> Iterator[None]:
    """Give the figures' texts fonts that hold only their own characters, for the length of the block.

    The figures must have been drawn, so that their ticks have labels, and are of no use afterwards.
    """
    by_font: dict[str, list[Text]] = {}
    for text in (text for figure in figures for text in figure.findobj(Text)):
        by_font.setdefault(str(findfont(text.get_fontproperties())), []).append(text)
    options = subset.Options(hinting=False, legacy_kern=True, glyph_names=True, notdef_outline=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for source, texts in by_font.items():
            path = Path(folder, Path(source).name)
            cutter = subset.Subsetter(options)
            cutter.populate(text="lp" + "".join(text.get_text() for text in texts))  # lines are spaced by l and p
            with subset.load_font(source, options) as font:
                cutter.subset(font)
                font.save(path)
            for text in texts:
                text.get_fontproperties().set_file(path)
        yield
