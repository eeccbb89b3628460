"""The first lesson of the docs, with the code that its page shows."""

import pytest

from browser.first_lesson import follow


@pytest.mark.long
def test_the_first_lesson_goes_from_run_to_a_link_that_replays(new_profile, server):
    follow(new_profile, server)
