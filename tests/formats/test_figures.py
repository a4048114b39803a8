from hypothesis import given
from hypothesis import strategies as st

from shiplab.formats.figures import Figure, Panel, palette


def figure(*labels):
    return Figure("a", [Panel("", "", "", {label: ([0], [0])}) for label in labels])


@given(st.lists(st.sampled_from(["fit", "hull", "ssim", "paper, hazy", "paper"]) | st.text(max_size=3), max_size=7))
def test_labels_that_are_drawn_together_never_look_alike(labels):
    looks = palette([figure("fit", "ssim"), figure(*labels)])
    assert len({looks[label] for label in labels}) == len(set(labels))


def test_a_method_keeps_its_colour_in_any_company_and_any_variant():
    runs = [palette([figure(*labels)]) for labels in (("sort", "ship, whole", "mine"), ("mine", "hull", "sort, tuned"))]
    first, second = ({label.split(",")[0]: look.color for label, look in run.items()} for run in runs)
    assert [first[name] for name in ("sort", "ship", "mine")] == [second[name] for name in ("sort", "hull", "mine")]
    assert len(set(first.values())) == 3
