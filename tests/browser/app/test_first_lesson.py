"""The first lesson of the docs, with the code that its page shows."""

from browser.first_lesson import follow


def test_the_first_lesson_goes_from_run_to_a_link_that_replays(new_profile, server):
    follow(new_profile, server)
