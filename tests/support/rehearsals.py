"""Writes scenarios, and rehearses them in this process."""

import json

from turnproof.checks.grading import grade
from turnproof.runner.options import Options
from turnproof.runner.plan import plan_share
from turnproof.runner.pool import Pool
from turnproof.runner.signals import Signals
from turnproof.settings import Settings
from turnproof.trace import values_of


def write(folder, name="case", **keys):
    """JSON is YAML too."""
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps(keys, indent=1, ensure_ascii=False), encoding="utf-8")
    return path


def planned(*targets, **options):
    asked = Options(targets=list(map(str, targets)), models=["scripted"], **options)
    jobs = plan_share(asked, Settings()).jobs
    return Pool(jobs, asked, Settings(), Signals()), jobs


def results(pool, jobs):
    """In the order of the jobs."""
    finished = {}
    pool.run(jobs, lambda job, result: finished.update({id(job): result}))
    return [finished[id(job)] for job in jobs]


def rehearsed(folder, **keys):
    return results(*planned(write(folder, **keys)))[0]


def regrade(job, trace):
    return grade(job.planned, job.file.rules(job.file.bind(values_of(trace))), trace)
