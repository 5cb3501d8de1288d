import pytest

from tackroom.runtime import TackroomError
from tackroom.runtime.kit import store_faults
from tackroom.runtime.session import Event


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [
        (store_faults.not_found("a"), "SESSION_NOT_FOUND", "there is no session 'a'"),
        (store_faults.already_exists("a"), "SESSION_ALREADY_EXISTS", "'a' already exists"),
        (store_faults.locked("a"), "SESSION_LOCKED", "'a' is being written by another process"),
        (store_faults.corrupt("a", "torn"), "SESSION_CORRUPT", "'a' is corrupt: torn"),
        (store_faults.corrupt("a", "torn", place="db"), "SESSION_CORRUPT", "'a' in db is corrupt"),
        (store_faults.unsupported_version("a", 7), "UNSUPPORTED_FORMAT", "version 7, not 1"),
        (store_faults.failed("db", "full"), "STORE_FAILED", "store db failed: full"),
        (store_faults.writer_closed("a"), "STORE_FAILED", "the writer of 'a' is closed"),
    ],
)
def test_each_fault_has_the_contracts_code_and_names_its_subject(fault, code, message):
    assert fault.code == code and message in fault.message


def test_a_batch_must_go_on_from_what_is_stored_with_no_gap():
    events = [Event("session/end-seed", seq, 0, {}) for seq in (3, 4, 6)]
    store_faults.check_batch(events[:2], 3)
    with pytest.raises(TackroomError, match="event 3 was offered in place of 2"):
        store_faults.check_batch(events[:2], 2)
    with pytest.raises(TackroomError, match="event 6 was offered in place of 5"):
        store_faults.check_batch(events, 3)
