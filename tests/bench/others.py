"""The floors and APScheduler, each firing COUNT times at each SECOND, as cron writes it. Runs in the peers' venv.

others.py NAME COUNT SECOND URL_OR_COMMAND
"""

import asyncio
import subprocess
import sys
import time

import aiohttp

name, count, second, work = sys.argv[1], int(sys.argv[2]), *sys.argv[3:]
period, offset = (int(second[2:]), 0) if "/" in second else (60, int(second))
session = None


async def next_slot():
    due = ((time.time() - offset) // period + 1) * period + offset
    await asyncio.sleep(due - time.time() - 0.2)
    await asyncio.sleep(due - time.time())


async def fetch(number):
    async with session.get(f"{work}/{number}") as response:
        await response.read()


async def worker(numbers):
    for number in numbers:
        await fetch(number)


async def spawn(_):
    await (await asyncio.create_subprocess_shell(work)).wait()


def start_apscheduler():
    from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
    from apscheduler.schedulers.asyncio import AsyncIOScheduler

    stores = {"default": SQLAlchemyJobStore("sqlite:///jobs.db")} if name.endswith("sqlite") else {}
    # By default it drops a run that is a second late.
    scheduler = AsyncIOScheduler(jobstores=stores, timezone="UTC", job_defaults={"misfire_grace_time": None})
    scheduler.start(paused=True)
    for number in range(count):
        scheduler.add_job(fetch if work.startswith("http") else spawn, "cron", [number], second=second)
    scheduler.resume()


async def main():
    global session
    session = aiohttp.ClientSession()
    if name != "floor":
        start_apscheduler()
    print("ready", flush=True)
    while True:
        await next_slot()
        if name == "floor" and work.startswith("http"):
            numbers = iter(range(count))
            await asyncio.gather(*(worker(numbers) for _ in range(100)))
        elif name == "floor":
            for process in [subprocess.Popen(["/bin/sh", "-c", work]) for _ in range(count)]:
                process.wait()


asyncio.run(main())
