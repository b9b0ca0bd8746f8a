"""Tables as files for other programs."""

import pandas as pd

_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"


def csv_text(table: pd.DataFrame) -> str:
    """A text that a spreadsheet would run as a formula gets an apostrophe before it."""
    texts = table.select_dtypes(["str", "object"]).astype(object)
    guarded = table.assign(**{str(name): texts[name].replace(_FORMULA, "'", regex=True) for name in texts})
    return guarded.to_csv(index=False, float_format="%.6g", lineterminator="\n")
