import os

from bandhpc.storage.files import replacing


def test_two_writers_of_one_file_leave_each_other_alone(tmp_path):
    target = tmp_path / "result.nc"
    with replacing(target) as slow:
        slow.write_text("slow")
        with replacing(target) as quick:
            quick.write_text("quick")
        assert target.read_text() == "quick"
    assert target.read_text() == "slow"
    assert list(tmp_path.iterdir()) == [target]


def test_what_a_killed_writer_left_long_ago_is_removed(tmp_path):
    target = tmp_path / "result[1].nc"
    with replacing(target) as left:
        left.write_text("first")
    left.write_text("half")
    os.utime(left, (0, 0))
    with replacing(target) as scratch:
        scratch.write_text("second")
    assert list(tmp_path.iterdir()) == [target]
