from shiplab.formats.figures import Figure, Panel, palette


def panel(*labels):
    return Panel("", "", "", {label: ([0], [0]) for label in labels})


def test_labels_that_are_drawn_together_never_share_a_colour():
    figures = [Figure("a", [panel("fit", "ssim")]), Figure("b", [panel("new", "ssim"), panel("other", "fit")])]
    colors = palette(figures)
    assert len({colors[label] for label in ("fit", "ssim", "new", "other")}) == 4
