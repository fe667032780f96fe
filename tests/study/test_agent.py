import os
import subprocess
import sys

SHORT_STUDIES = """
import numpy as np
import manyarms as ma
from manyarms import continuous, linear

rng = np.random.default_rng(0)
for space in continuous.Box({"x": (0, 1), "y": (0, 1)}), linear.Arms(rng.random((500, 4))):
    study = ma.Study.create(None, space)
    for _ in range(40):
        study.tell(study.ask().id, rng.normal())
    study.recommend()
"""


def test_a_short_study_compiles_only_the_kernel_of_its_process(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", SHORT_STUDIES], env=environment, check=True)
    assert {path.name.partition(".")[0] for path in tmp_path.rglob("*.nbc")} == {"covariance"}
