"""The least that a gateway on Starlette can do: read the JSON, post it on, and relay the bytes."""

import os

import httpx2
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

http = httpx2.AsyncClient(base_url=os.environ["PROVIDER_URL"])


async def relay(request):
    body = await request.json()
    sent = http.build_request("POST", request.url.path, json=body)
    reply = await http.send(sent, stream=bool(body.get("stream")))
    if body.get("stream"):
        return StreamingResponse(reply.aiter_bytes(), background=BackgroundTask(reply.aclose))
    return Response(reply.content, media_type="application/json")


app = Starlette(routes=[Route("/v1/chat/completions", relay, methods=["POST"])])
