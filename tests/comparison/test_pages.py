from matplotlib.text import Text

import momdp_dsl as md


def test_a_label_that_begins_with_an_underscore_is_in_the_legend():
    (figure,) = md.compare("space_traders", algo="pq:label=_mine", seeds=1, steps=200, cores=1).figures()
    assert "_mine" in [text.get_text() for legend in figure.legends for text in legend.findobj(Text)]
