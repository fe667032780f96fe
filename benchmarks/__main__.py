import importlib
import os
import sys

SPEED = [
    "everything",
    "dueling",
    "finite",
    "linear",
    "continuous",
    "votes",
    "engine",
    "lateness",
    "experiments",
    "study",
    "storage",
    "service",
    "features",
    "commands",
]
REGRET = [
    "small_budget",
    "bbob",
    "pricing",
    "ablation",
    "linear_regret",
    "continuous_regret",
    "contexts",
    "tree_splits",
    "dueling_regret",
    "preferences",
    "sampler",
    "pruning",
    "votes_coverage",
    "votes_naming",
    "votes_stopping",
    "calibration",
    "stopping",
]

# One thread each: set before NumPy loads its BLAS.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

# As in an installed package, the commands that are timed find their bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

if __name__ == "__main__":
    for section in sys.argv[1:] or SPEED:
        if section not in SPEED + REGRET:
            sys.exit(f"unknown section {section!r}; choose from {', '.join(SPEED + REGRET)}")
        print(f"\n## {section}\n", flush=True)
        importlib.import_module(f"benchmarks.{section}").main()
