from numba.core import caching

from pigou.compiling import compiled


def test_searches_run_where_no_folder_can_hold_their_machine_code(monkeypatch):
    def read_only(self):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", read_only)

    @compiled()
    def double(x):
        return 2 * x

    assert double(4) == 8
    assert double.signatures
