"""Making a lesson, fetching its exercise, handing in, and reading what was handed in."""

import asyncio
import json
from collections.abc import AsyncIterator

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from torchyard.accounts.people import Caller, Person
from torchyard.api.services import Injected, Services
from torchyard.classroom import bodies, exports
from torchyard.classroom.bodies import NewHandIn, NewLesson, Project
from torchyard.classroom.join_routes import Receipt
from torchyard.classroom.link_routes import LinkSummary, find_link, find_member, summarise
from torchyard.classroom.links import Link
from torchyard.classroom.store import HandIn, Work
from torchyard.db import items
from torchyard.http.bodies import read_body
from torchyard.http.openapi import json_body, other_answer
from torchyard.http.problems import Problem

router = APIRouter(tags=["lessons"])


class WholeHandIn(NewHandIn):
    changed: list[str] = Field(description="The files that differ from the exercise's.")


@router.post("/lessons", status_code=201, openapi_extra=json_body(NewLesson))
async def make_lesson(request: Request, services: Injected) -> LinkSummary:
    """A join link with an exercise. The routes of links manage it."""
    body = await read_body(request, bodies.max_lesson_bytes(services.limits))
    lesson, blobs = await asyncio.to_thread(bodies.check_lesson, body, services.limits)
    link = await services.links.add(lesson.title, lesson.capacity, lesson.instructions, blobs)
    services.events.note("lesson_made", link=link.id)
    return summarise(link, request, services)


@router.get("/lessons/{lesson_id}/exercise", response_model=Project)
async def get_exercise(lesson_id: str, services: Injected, caller: Caller) -> Response:
    """For the lesson's members, and the owner."""
    lesson = await _lesson(services, lesson_id, caller)
    return await _json(await services.lessons.exercise(lesson.id))


@router.post("/lessons/{lesson_id}/hand-in", status_code=201, openapi_extra=json_body(NewHandIn))
async def hand_in(lesson_id: str, request: Request, services: Injected, caller: Caller) -> Receipt:
    """For the lesson's members. It is on disk before this answers."""
    lesson = await _lesson(services, lesson_id, caller)
    if caller.administers:
        raise Problem(403, "not-a-member", "Only those who joined a lesson can hand in to it.")
    services.hand_in_rate.spend(caller.id)
    async with services.uploads.turn(caller):
        body = await read_body(request, bodies.max_hand_in_bytes(services.limits))
        digests = await services.lessons.digests(lesson.id)
        work, summary = await asyncio.to_thread(bodies.check_hand_in, body, digests, services.limits)
        stored = await services.lessons.hand_in(lesson.id, caller.id, work, summary)
    services.events.note("handed_in", person=caller.id, link=lesson.id, number=stored.number)
    return Receipt.model_validate(vars(stored))


@router.get("/lessons/{lesson_id}/hand-in", response_model=WholeHandIn)
async def get_own_hand_in(lesson_id: str, services: Injected, caller: Caller) -> Response:
    """What you last handed in."""
    lesson = await _lesson(services, lesson_id, caller)
    return await _work(services, lesson, await services.lessons.hand_ins(lesson.id, caller.id))


@router.get("/lessons/{lesson_id}/hand-ins/{person}/{number}", response_model=WholeHandIn)
async def get_hand_in(
    lesson_id: str, person: str, number: int, services: Injected, caller: Caller
) -> Response:
    lesson = await _lesson(services, lesson_id, caller)
    found = await services.lessons.hand_ins(
        lesson.id, (await find_member(services, lesson.id, person)).person
    )
    return await _work(services, lesson, [each for each in found if each.number == number])


@router.get("/lessons/{lesson_id}/table.csv", **other_answer("text/csv"))
async def export_table(lesson_id: str, services: Injected, caller: Caller) -> Response:
    """A row for each member, with their latest hand-in."""
    rows = await _rows(services, await _lesson(services, lesson_id, caller))
    table = await asyncio.to_thread(exports.table, rows)
    return Response(table, headers=_attachment("table.csv"), media_type="text/csv")


@router.get("/lessons/{lesson_id}/work.zip", **other_answer("application/zip"))
async def export_work(lesson_id: str, services: Injected, caller: Caller) -> Response:
    """The table, and a folder for each member's latest hand-in."""
    lesson = await _lesson(services, lesson_id, caller)
    rows = await _rows(services, lesson)
    exercise = await services.lessons.exercise(lesson.id)

    async def read(row: exports.Row, latest: HandIn) -> Work:
        try:
            return await services.lessons.work(latest, exercise)
        except items.Gone:  # newer ones have replaced it during a long download
            row.hand_in = (await services.lessons.hand_ins(lesson.id, latest.person))[0]
            return await services.lessons.work(row.hand_in, exercise)

    async def pieces() -> AsyncIterator[bytes]:
        archive = exports.Archive()
        for row in rows:
            if row.hand_in is not None:
                yield await asyncio.to_thread(archive.add, row, await read(row, row.hand_in))
        yield await asyncio.to_thread(archive.finish, rows)

    return StreamingResponse(pieces(), headers=_attachment("work.zip"), media_type="application/zip")


async def _lesson(services: Services, lesson_id: str, caller: Person) -> Link:
    """To anyone who is not in it, a lesson does not exist."""
    if caller.administers:
        links = [await find_link(services, lesson_id)]
    else:
        links = [link for _, link in await services.links.memberships(caller.id)]
    for link in links:
        if link.id == lesson_id and link.is_lesson:
            return link
    raise Problem(404, "no-such-lesson", "You are in no such lesson. It may have been revoked or deleted.")


async def _rows(services: Services, lesson: Link) -> list[exports.Row]:
    latest = {each.person: each for each in reversed(await services.lessons.hand_ins(lesson.id))}
    return exports.rows_of(await services.links.members(lesson.id), latest)


async def _work(services: Services, lesson: Link, found: list[HandIn]) -> Response:
    if not found:
        raise Problem(404, "no-such-hand-in", "There is no such hand-in. Newer ones may have replaced it.")
    return await _json(await services.lessons.work(found[0], await services.lessons.exercise(lesson.id)))


async def _json(work: Work) -> Response:
    return Response(await asyncio.to_thread(json.dumps, work), media_type="application/json")


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
