"""The lateness figures as one SVG of bars."""

CHARTED = ("10,000 HTTP jobs due at once, p99", "500 commands due at once, p99", "A lone command each minute, median")


def draw(reported):
    parts, y = [], 8
    for title in CHARTED:
        figures, unit = reported[title]
        y += 24
        parts.append(f'<text x="16" y="{y}" font-weight="bold">{title}</text>')
        for name, value in sorted(figures.items(), key=lambda item: item[1]):
            y += 22
            width = max(420 * value / max(figures.values()), 2)
            colour = {"quzenixd": "#3b4fd8", "floor": "#c9cdd9"}.get(name, "#7d8497")
            parts.append(f'<text x="160" y="{y}" text-anchor="end">{name}</text>')
            parts.append(f'<rect x="170" y="{y - 12}" width="{width:.0f}" height="15" rx="2" fill="{colour}"/>')
            parts.append(f'<text x="{176 + width:.0f}" y="{y}">{value:.{2 if unit == "s" else 1}f} {unit}</text>')
        y += 12
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{y + 8}" font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])
