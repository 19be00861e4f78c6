import pytest

from afteraction.collectors.android.birthdays import month_and_day

SPELLINGS = """
    1984-03-27 | --03-27 | --0327 | 19840327 | 1984-03-27T00:00:00.000Z | 1984/3/27 | 1984. 3. 27. | 1984年3月27日
    | Mar 27, 1984 | March 27th | 27 March 1984 | 27-Mar-84 | 27. März 1984 | 27 de marzo de 1984
    | Tue Mar 27 00:00:00 GMT+01:00 1984 | 27.03.1984 | 27.03. | 3/27/84 | 27/03/1984 | 449193600000
"""


@pytest.mark.parametrize("written", SPELLINGS.split("|"))
def test_spellings_that_can_mean_one_day(written):
    assert month_and_day(written.strip()) == "03-27"


def test_the_order_does_not_matter_where_day_and_month_are_equal():
    assert month_and_day("05/05/1984") == "05-05"


@pytest.mark.parametrize(
    "written", ["03/04/1984", "03.04.1984", "11-Mar-12", "March 1984", "30 February", "3 jui", "449190000000", "soon"]
)
def test_a_doubtful_spelling_is_refused(written):
    with pytest.raises(ValueError, match="birthday"):
        month_and_day(written)
