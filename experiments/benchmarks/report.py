"""The results as a Markdown table and a chart."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxrl.workflows.plots import panels

Row = dict[str, Any]
HEADER = (
    "| Work | Size | Rate | Peer, its rate | Ratio | Share of the floor | Compile, s | Peak, MB |\n"
    + "| --- " * 8
    + "|"
)


def line(row: Row) -> str:
    peers = row["peers"].items()
    cells = (
        row["work"] if row["scale"] == 1 else "",
        f"{row['size']:,} {row['unit']}",
        rounded(row["rate"]),
        "; ".join(
            f"{name}, {rounded(peer['rate']) if peer else 'missing'}" for name, peer in peers
        ),
        "; ".join(f"{rounded(peer['ratio'])}\N{MULTIPLICATION SIGN}" for _, peer in peers if peer),
        f"{rounded(100 * row['floor']['share'], 2)}%" if row["floor"] else "",
        f"{row['compile_seconds']:.1f}",
        rounded(row["peak_megabytes"]),
    )
    return f"| {' | '.join(cells)} |"


def rounded(number: float, digits: int = 3) -> str:
    return f"{float(f'{number:.{digits}g}'):,.12g}"


def chart(rows: list[Row], device: str, path: Path) -> None:
    """Each row's ratio to its first peer, and its share of the floor."""
    raced = [row for row in rows if any(row["peers"].values())]
    peers = [next((name, p) for name, p in row["peers"].items() if p) for row in raced]
    ratios = [peer["ratio"] for _, peer in peers]
    shares = [100 * row["floor"]["share"] if row["floor"] else np.nan for row in raced]
    with panels(path, f"jaxrl on {device}", 1, 2) as (left, right):
        left.figure.set_size_inches(11, 1.5 + 0.3 * len(raced))
        # Every bar runs rightward, so that a ratio below 1 has its label in the clear too.
        starts, widths = np.minimum(ratios, 1), np.abs(np.subtract(ratios, 1))
        bars = left.barh([row["work"] for row in raced], widths, left=starts)
        left.axvline(1, color="black", linewidth=0.8)
        pairs = zip(ratios, peers, strict=True)
        labels = [
            f"{rounded(ratio, 2)}\N{MULTIPLICATION SIGN} {name}" for ratio, (name, _) in pairs
        ]
        left.bar_label(bars, labels, padding=3, fontsize=8)
        limits = min([1, *ratios]) / 2, 1000 * max([1, *ratios])
        left.set(xscale="log", xlabel="times the peer's speed", xlim=limits)
        right.sharey(left)
        right.barh(range(len(raced)), shares, color="C1")
        right.set(xlabel="share of the floor, %", xlim=(0, 100))
        right.tick_params(labelleft=False)
        left.invert_yaxis()
