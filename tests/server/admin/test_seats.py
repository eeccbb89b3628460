"""What the owner can do to seats. These engines only echo."""

import pytest

from support.echo import echo_server
from support.people import Stranger, last_words, make_link


@pytest.fixture(scope="module")
def school(tmp_path_factory):
    with echo_server(data_dir=tmp_path_factory.mktemp("class")) as running:
        yield running


def test_the_owner_stops_a_run_and_it_is_told_so(school):
    run = Stranger(school).join(make_link(school), "Ada").start_run().json()
    assert school.http.delete(f"/api/v1/seats/{run['id']}").status_code == 204
    assert b"owner stopped this run" in last_words(school, run)
