"""The host's process is left as it was."""


def test_signals_traps_locale_streams_and_error_handler_are_unchanged(played):
    for records in played.by_rank:
        before, after = records["process"]
        assert after == before


def test_messages_in_flight_are_left_for_the_host(played):
    assert [records["message in flight"] for records in played.by_rank] == [41, 40]


def test_only_a_study_logs(played):
    assert played.stdout == ""
    logged, _, later = played.stderr.partition("after the study\n")
    assert logged
    assert later.replace("after the study\n", "") == ""


def test_nothing_leaks(played):
    assert (played["communicators in use"], played["communicators left"]) == (1, 0)
    for records in played.by_rank:
        assert records["files left"] == 0
        assert records["bytes left"] < 300_000  # the rounds held 4 MB
