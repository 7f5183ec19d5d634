"""Writes scenarios, and rehearses them in this process."""

import json

from turnproof.runner.options import Options
from turnproof.runner.plan import work_for
from turnproof.runner.pool import Pool
from turnproof.settings import Settings


def write(folder, name="case", **keys):
    """JSON is YAML too."""
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps(keys, indent=1, ensure_ascii=False), encoding="utf-8")
    return path


def planned(*targets, **options):
    asked = Options(targets=list(map(str, targets)), models=["scripted"], **options)
    jobs = work_for(asked, Settings()).jobs
    return Pool(jobs, asked, Settings()), jobs


def rehearsed(folder, **keys):
    pool, jobs = planned(write(folder, **keys))
    finished = []
    pool.run(jobs, finished.append)
    return finished[0]
