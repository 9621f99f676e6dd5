import logging

from app import log


def test_log_rotates_and_escapes_surrogates(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(log, "MAX_FILE_BYTES", 500)
    log.start_file_logging()
    for index in range(100):
        logging.info("カメラ \udcff %d", index)
    logging.root.handlers[0].close()
    logging.root.setLevel(logging.WARNING)
    assert log.get_log_path().read_text("utf-8").endswith("カメラ \\udcff 99\n")
    assert len(list(log.get_log_path().parent.iterdir())) == 1 + log.BACKUP_COUNT


def test_errors_are_deduplicated_by_type_and_line(caplog):
    error_log = log.DeduplicatingLogger(logging.getLogger())
    for text in ("a", "b", None):
        try:
            int(text)
        except (ValueError, TypeError) as error:
            error_log.log_error("It failed.", error)
    assert [record.exc_info[0] for record in caplog.records] == [ValueError, TypeError]
