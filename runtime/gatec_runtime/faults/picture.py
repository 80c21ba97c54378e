"""Coverage against cycles, as SVG. A bundle's runtime has no template engine."""

from __future__ import annotations

import math
from xml.sax.saxutils import escape


def picture(curve: list[tuple[int, float]], title: str) -> str:
    """Most faults are found early, so the cycles' axis is logarithmic."""
    left, top, width, height = 60, 40, 540, 260
    decades = math.ceil(math.log10(curve[-1][0]))

    def place(cycles: float, share: float) -> tuple[float, float]:
        return round(left + width * math.log10(cycles) / decades, 1), round(top + height * (1 - share), 1)

    shapes = [f'<text x="{left}" y="24" font-weight="bold">{escape(title)}</text>']
    for share in (0, 0.25, 0.5, 0.75, 1):
        x, y = place(1, share)
        shapes.append(f'<path d="M{x} {y}h{width}" stroke="#ddd"/>')
        shapes.append(f'<text x="{x - 8}" y="{y + 4}" text-anchor="end">{share:.0%}</text>')
    for decade in range(decades + 1):
        x, y = place(10**decade, 0)
        shapes.append(f'<path d="M{x} {y}v-{height}" stroke="#ddd"/>')
        shapes.append(f'<text x="{x}" y="{y + 18}" text-anchor="middle">{10**decade:,}</text>')
    points = " ".join("{},{}".format(*place(*point)) for point in curve)
    shapes.append(f'<polyline points="{points}" fill="none" stroke="#1f6feb" stroke-width="2"/>')
    shapes.append(f'<text x="{left + width / 2}" y="{top + height + 40}" text-anchor="middle">cycles</text>')
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 360" font-family="sans-serif" font-size="13">'
    return "\n".join([opening, '<rect width="640" height="360" fill="white"/>', *shapes, "</svg>\n"])
