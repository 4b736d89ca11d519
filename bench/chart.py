"""Draws the main ratios as an SVG bar chart, on a logarithmic axis that is centred on 1."""

import math
from html import escape

# The benchmark's name for each row that is drawn, and its label.
ROWS = {
    "recursion: fib 27": "fib, no cutoff",
    "recursion: 10 queens": "10 queens, no cutoff",
    "empty: 2 subtasks": "2 empty subtasks",
    "empty: 8 subtasks": "8 empty subtasks",
    "empty: 64 subtasks": "64 empty subtasks",
    "empty: 100,000 subtasks": "100,000 empty subtasks",
    "values: 100,000 through all_successful": "100,000 values, all_successful",
    "bodies: 1,000 of 200 ns": "1,000 subtasks of 200 ns",
    "bodies: 256 of 10 µs": "256 subtasks of 10 µs",
    "programs: merge sort": "merge sort",
    "programs: tile renderer": "tile renderer",
    "graph: wavefront of 10,000": "wavefront graph of 10,000",
    "hosts: 64 request threads, 8 empty subtasks": "64 request threads",
    "cancel: 100,000 queued": "cancel 100,000 queued",
    "cancel: failure to end of join, siblings polling": "failure to end of join",
    "options: 2 with a name, a timeout and a stop token": "name, timeout and stop token",
    "memory: 1,000,000 queued, 16-byte callables": "memory for a queued subtask",
    "compile time: a file with one scope": "compile time",
}

WIDTH, LEFT, RIGHT, TOP, STEP = 760, 230, 680, 72, 24

# The chart brings its own background, so it stays legible where the page's theme is not the
# system's.
STYLE = """
svg { --paper: #ffffff; --ink: #1f2328; --grid: #d8dee4; --ahead: #2b7bd6; --behind: #d9730d }
@media (prefers-color-scheme: dark) {
  svg { --paper: #161b22; --ink: #e6edf3; --grid: #363d47; --ahead: #4c9aff; --behind: #f0923b }
}
text { font: 13px system-ui, sans-serif; fill: var(--ink) }
.title { font-size: 16px; font-weight: 600 }
.paper { fill: var(--paper); stroke: var(--grid) }
.ahead { fill: var(--ahead) }
.behind { fill: var(--behind) }
.grid { stroke: var(--grid) }
.level { stroke: var(--ink) }
.target { fill: var(--paper); stroke: var(--ink); stroke-width: 1.5 }
"""


def text(x, y, words, anchor="start", style=""):
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}" class="{style}">{escape(words)}</text>'


def target_mark(x, y):
    return f'<circle class="target" cx="{x:.1f}" cy="{y}" r="3.5"/>'


def draw(results):
    """`results` maps a row's name to its entry in the benchmark's JSON."""
    rows = [(label, results[name]["ratio"], results[name]["target"]) for name, label in ROWS.items()]
    powers = [math.log2(value) for _, ratio, target in rows for value in (ratio, target)]
    low, high = math.floor(min(powers)), math.ceil(max(powers))
    bottom = TOP + STEP * len(rows)
    height = bottom + 36

    def place(value):
        return LEFT + (math.log2(value) - low) / (high - low) * (RIGHT - LEFT)

    title = "taskscope against raw oneTBB, on 2 threads"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img">',
        f"<title>{title}</title><style>{STYLE}</style>",
        f'<rect class="paper" x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="8"/>',
        text(20, 30, title, style="title"),
        text(20, 52, "Raw cost divided by taskscope's: right of 1× is better."),
        target_mark(WIDTH - 72, 48),
        text(WIDTH - 20, 52, "target", "end"),
    ]
    for power in range(low, high + 1):
        x = place(2**power)
        kind = "grid" if power else "level"
        parts.append(f'<line class="{kind}" x1="{x:.1f}" x2="{x:.1f}" y1="{TOP}" y2="{bottom}"/>')
        parts.append(text(x, bottom + 20, f"{2**power:.3g}×", "middle"))
    for index, (label, ratio, target) in enumerate(rows):
        middle = TOP + STEP * index + STEP // 2
        start, end = sorted((place(1), place(ratio)))
        parts += [
            text(LEFT - 14, middle + 4, label, "end"),
            f'<rect class="{"ahead" if ratio >= 1 else "behind"}" x="{start:.1f}" '
            f'y="{middle - 7}" width="{end - start:.1f}" height="14"/>',
            target_mark(place(target), middle),
            text(WIDTH - 20, middle + 4, f"{ratio:.2f}×", "end"),
        ]
    return "\n".join([*parts, "</svg>\n"])
