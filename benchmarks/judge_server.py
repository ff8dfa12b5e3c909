"""A judge that costs almost no CPU, for timing its clients.

python -m benchmarks.judge_server PORT MEDIAN_S LOG_SD
"""

import asyncio
import json
import random
import sys
import time

from aiohttp import web

from tests.doubles.judge import completion, support

OURS = json.dumps(completion(support("supported", ("45 Nm", "manual#4", "to 45 Nm", "supported"))))
THEIRS = json.dumps(completion({"explanation": "It is supported.", "label": "faithful"}))


def main(port, median_s, log_sd):
    dice, calls = random.Random(0), []

    async def answer(request):
        body = await request.read()
        start, delay = time.monotonic(), median_s * dice.lognormvariate(0, log_sd)
        calls.append((start, start + delay))
        await asyncio.sleep(delay)
        return web.json_response(text=OURS if b"Boundary code" in body else THEIRS)

    async def report(_):
        return web.json_response(calls)

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", answer), web.get("/calls", report)])
    web.run_app(app, host="127.0.0.1", port=port, print=None, access_log=None, backlog=1024)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3]))
