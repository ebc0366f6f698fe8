"""What all figures share: default axes, and users' labels shown as they were written."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.text import Text

_CJK_FAMILIES = (
    "Noto Sans CJK SC",
    "Source Han Sans SC",
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
    "SimHei",
    "Arial Unicode MS",
    # Matplotlib before 3.11 sees only the first face of Noto's collections.
    "Noto Sans CJK JP",
    "Noto Serif CJK SC",
    "Noto Serif CJK JP",
    "SimSun",
)


def default_axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    """`ax`, or the axes of a new pyplot figure of `size` inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


@cache
def _cjk_fallback() -> list[str]:
    # Matplotlib lists fonts once, so it misses those that were installed after its first run.
    manager = font_manager.fontManager
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError):  # Bitmap and damaged fonts cannot be used.
            manager.addfont(path)
    installed = set(manager.get_font_names())
    return [family for family in _CJK_FAMILIES if family in installed][:1]


def as_written(texts: Iterable[Text]) -> None:
    """Show users' words literally: `$` starts no formula, and Chinese finds an installed font."""
    for text in texts:
        text.set(parse_math=False, usetex=False)
        if not text.get_text().isascii():
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *_cjk_fallback()])))
