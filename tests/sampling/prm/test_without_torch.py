import shutil
import sys

from tests.served_prms import SERVED, digest_server, measured_f1, study_of_served_prms
from tests.studies import Folder

WITHOUT_TORCH = "import sys; sys.modules.update(torch=None, vllm=None); from harness.cli import main; main()"


def test_served_prms_need_no_torch_and_get_the_same_inputs_without_it(tmp_path):
    study = study_of_served_prms(tmp_path / "with")
    other = Folder(shutil.copytree(study.root, tmp_path / "without"))
    with digest_server(study.root) as (url, inputs):
        study("lock", "--server", url)
        expected = set(inputs)
        inputs.clear()
        done = other.process(sys.executable, "-c", WITHOUT_TORCH, "lock", "--server", url)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {model for model, _ in inputs} == set(SERVED)
    assert inputs == expected
    assert measured_f1(other) == measured_f1(study)
