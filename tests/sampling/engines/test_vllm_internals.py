import pytest

from sampling.engines import vllm_internals
from sampling.engines.vllm_internals import check_release
from sampling.errors import SetupError


@pytest.mark.parametrize(
    ("version", "warned"),
    [("0.31.9", True), ("0.32.0+cpu", False), ("0.36.1rc1", False), ("0.37.0", True), ("dev", True)],
)
def test_an_unchecked_release_is_named(monkeypatch, caplog, version, warned):
    monkeypatch.setattr(vllm_internals, "PRIVATE_NAMES", ())
    check_release(version)
    assert (f"vLLM {version}, and only 0.32 to 0.36" in caplog.text) == warned


@pytest.mark.vllm
def test_a_private_name_that_has_gone_is_refused_before_a_model_is_loaded(monkeypatch):
    check_release("0.32.0")
    monkeypatch.delattr("vllm.v1.engine.core.cleanup_dist_env_and_memory")
    with pytest.raises(SetupError, match=r"vLLM 0\.40\.0 has no .*cleanup_dist_env_and_memory.*pip install"):
        check_release("0.40.0")
