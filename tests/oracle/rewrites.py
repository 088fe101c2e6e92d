"""A command has not done its work if a file that it reads was written again while it ran."""

from math import inf

from tests.oracle.diary import ELSEWHERE
from tests.oracle.times import listed

_DOUBT_SECONDS = 0.05


def find(jobs, diary):
    """Corrects the outcome of each such process, or leaves it in doubt."""
    work = [each for each in diary.processes if each.does == "work" and each.node != ELSEWHERE]
    for reader in work:
        job = jobs[reader.job]
        if reader.outcome != "success" or not any(job.values("command", reader.began - 1, reader.began)):
            continue
        sources = jobs.ever_sources(job)
        writers = [
            each for each in work if jobs[each.job] in sources and any(jobs[each.job].values("expect_file", -inf))
        ]
        if any(_overlap(reader, each) > _DOUBT_SECONDS and _is_plain(reader, each, jobs) for each in writers):
            reader.outcome = "file"
        elif any(_overlap(reader, each) > -_DOUBT_SECONDS * (each.began > reader.began) for each in writers):
            reader.unwatched = True


def _overlap(reader, writer):
    return min(reader.began + reader.seconds, writer.ended) - max(reader.began, writer.began)


def _has_one_file(job):
    return all(each and not {"*", "$"} & set(str(each)) for each in job.values("expect_file", -inf))


def _is_plain(reader, writer, jobs):
    """No edit, force or jump of the clock leaves open whether the one reads what the other writes."""
    job, source, diary = jobs[reader.job], jobs[writer.job], jobs.diary
    heard = diary.up[reader.node].after(reader.ended) + 1
    is_source = source in jobs.sources(job, reader.began)
    is_edited = any(_is_edited(each, reader.began - 1, heard) for each in (job, source, *jobs.ever_sources(job)))
    is_forced = any(each.forced and each.at <= reader.began for one in jobs.ever_above(job) for each in one.commands)
    has_jumped = diary.leaps.touches(-inf, heard) or diary.behind.touches(-inf, heard)
    return is_source and _has_one_file(source) and not (is_edited or is_forced or has_jumped)


def _is_edited(job, since, until):
    """A rename changes none of what counts here."""
    if any(since <= at <= until and not settings for at, settings in job.definitions):
        return True
    seen = {
        (str(each["expect_file"]), bool(each["after"]), len(listed(each["needs"])))
        for each in job.between(since, until)
    }
    return len(seen) > 1
