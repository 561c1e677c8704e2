"""A panel of bars for each figure, as SVG."""
WIDTH, NAMES, LONGEST, ROW, GAP = 640, 70, 480, 22, 14


def panel(figure, results, top):
    most = max(figures[figure] for figures in results.values())
    yield f'<text x="16" y="{top}" font-weight="bold">{figure}</text>'
    for row, (name, figures) in enumerate(results.items(), 1):
        y, value = top + row * ROW, figures[figure]
        length = max(LONGEST * value / most, 1)
        colour = "#2563eb" if name == "mezzo" else "#9ca3af"
        yield f'<text x="16" y="{y}">{name.title()}</text>'
        yield f'<rect x="{NAMES}" y="{y - 13}" width="{length:.0f}" height="16" fill="{colour}"/>'
        yield f'<text x="{NAMES + length + 6:.0f}" y="{y}">{float(f"{value:.3g}"):g}</text>'


def draw(figures, results):
    step = (len(results) + 1) * ROW + GAP
    lines = [line for index, figure in enumerate(figures)
             for line in panel(figure, results, 2 * GAP + index * step)]
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" '
        f'height="{len(figures) * step + GAP}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>', *lines, "</svg>\n"])
