"""Fans out to sum the squares of four stretches of numbers, and joins to add those up."""
from toil.common import Toil
from toil.job import Job

SIZE = {"cores": 0.5, "memory": "200M", "disk": "10M"}


def part(job, first):
    return sum(number * number for number in range(first, first + 25))


def join(job, parts):
    return sum(parts)


def fan_out(job):
    parts = [job.addChildJobFn(part, first, **SIZE).rv() for first in (1, 26, 51, 76)]
    return job.addFollowOnJobFn(join, parts, **SIZE).rv()


if __name__ == "__main__":
    with Toil(Job.Runner.getDefaultArgumentParser().parse_args()) as toil:
        print(toil.start(Job.wrapJobFn(fan_out, **SIZE)))
