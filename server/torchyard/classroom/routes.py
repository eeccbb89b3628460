"""Making a lesson, fetching its exercise, handing in, and reading what was handed in."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from torchyard.accounts.auth import Caller
from torchyard.accounts.events import Events
from torchyard.accounts.uploads import Uploads
from torchyard.classroom import bodies, exports
from torchyard.classroom.account_routes import Receipt
from torchyard.classroom.bodies import NewHandIn, NewLesson, Project
from torchyard.classroom.link_routes import LinkSummary, find_link, find_member, summarise
from torchyard.classroom.links import Link, Links
from torchyard.classroom.store import HandIn, Lessons, Work
from torchyard.db import items
from torchyard.http.bodies import read_body
from torchyard.http.features import Injected
from torchyard.http.openapi import json_body, other_answer
from torchyard.http.problems import Problem

router = APIRouter(tags=["lessons"])

_NO_LESSON = "You are in no such lesson. It may have been deleted."


class WholeHandIn(NewHandIn):
    changed: list[str] = Field(description="The files that differ from the exercise's.")


async def _lesson(lesson_id: str, links: Injected[Links], caller: Caller) -> Link:
    """To anyone who is not in it, a lesson does not exist."""
    if caller.administers:
        link = await find_link(links, lesson_id)
    else:
        own = next((each for each in await links.memberships(caller.id) if each.link == lesson_id), None)
        if own is None or own.lost:
            raise Problem(404, "no-such-lesson", own.loss if own else _NO_LESSON)
        link = await find_link(links, lesson_id)
    if not link.is_lesson:
        raise Problem(404, "no-such-lesson", _NO_LESSON)
    return link


Lesson = Annotated[Link, Depends(_lesson)]


@router.post("/lessons", status_code=201, openapi_extra=json_body(NewLesson))
async def make_lesson(
    request: Request, lessons: Injected[Lessons], links: Injected[Links], events: Injected[Events]
) -> LinkSummary:
    """A join link with an exercise. The routes of links manage it."""
    body = await read_body(request, bodies.max_lesson_bytes(lessons.limits))
    lesson, blobs = await asyncio.to_thread(bodies.check_lesson, body, lessons.limits)
    link = await links.add(lesson.title, lesson.capacity, lesson.instructions, blobs)
    events.note("lesson_made", link=link.id)
    return summarise(link, request)


@router.get("/lessons/{lesson_id}/exercise", response_model=Project)
async def get_exercise(lesson: Lesson, lessons: Injected[Lessons]) -> Response:
    """For the lesson's members, and the owner."""
    return await _json(await lessons.exercise(lesson.id))


@router.post("/lessons/{lesson_id}/hand-in", status_code=201, openapi_extra=json_body(NewHandIn))
async def hand_in(
    lesson: Lesson,
    request: Request,
    lessons: Injected[Lessons],
    uploads: Injected[Uploads],
    events: Injected[Events],
    caller: Caller,
) -> Receipt:
    """For the lesson's members. It is on disk before this answers."""
    if caller.administers:
        raise Problem(403, "not-a-member", "Only those who joined a lesson can hand in to it.")
    lessons.rate.spend(caller.id)
    async with uploads.slot(caller):
        body = await read_body(request, bodies.max_hand_in_bytes(lessons.limits))
        digests = await lessons.digests(lesson.id)
        work, summary = await asyncio.to_thread(bodies.check_hand_in, body, digests, lessons.limits)
        stored = await lessons.hand_in(lesson.id, caller.id, work, summary)
    events.note("handed_in", person=caller.id, link=lesson.id, number=stored.number)
    return Receipt.model_validate(vars(stored))


@router.get("/lessons/{lesson_id}/hand-in", response_model=WholeHandIn)
async def get_own_hand_in(lesson: Lesson, lessons: Injected[Lessons], caller: Caller) -> Response:
    """What you last handed in."""
    return await _work(lessons, lesson, await lessons.find(lesson.id, caller.id))


@router.get("/lessons/{lesson_id}/hand-ins/{person}/{number}", response_model=WholeHandIn)
async def get_hand_in(
    lesson_id: str,
    person: str,
    number: Annotated[int, Path(ge=-(2**31), lt=2**31)],
    lesson: Lesson,
    lessons: Injected[Lessons],
    links: Injected[Links],
) -> Response:
    member = await find_member(links, lesson_id, person)
    return await _work(lessons, lesson, await lessons.find(lesson.id, member.person, number))


@router.get("/lessons/{lesson_id}/table.csv", **other_answer("text/csv"))
async def export_table(lesson: Lesson, lessons: Injected[Lessons], links: Injected[Links]) -> Response:
    """A row for each member, with their latest hand-in."""
    rows = await _rows(links, lesson, await lessons.hand_ins(lesson.id))
    table = await asyncio.to_thread(exports.table, rows)
    return Response(table, headers=_attachment("table.csv"), media_type="text/csv")


@router.get("/lessons/{lesson_id}/work.zip", **other_answer("application/zip"))
async def export_work(
    lesson: Lesson,
    lessons: Injected[Lessons],
    links: Injected[Links],
    every: Annotated[
        bool, Query(alias="all", description="Also the others, under `earlier/NUMBER`.")
    ] = False,
) -> Response:
    """The table, and a folder for each member's latest hand-in."""
    handed_in = await lessons.hand_ins(lesson.id)
    rows = await _rows(links, lesson, handed_in)
    exercise = await lessons.exercise(lesson.id)

    async def read(row: exports.Row, latest: HandIn) -> Work:
        try:
            return await lessons.work(latest, exercise)
        except items.Gone:  # the owner keeps only so many, and newer ones came during a long download
            row.hand_in = await lessons.find(lesson.id, latest.person) or latest
            return await lessons.work(row.hand_in, exercise)

    async def pieces() -> AsyncIterator[bytes]:
        archive = exports.Archive()
        for row in rows:
            if row.hand_in is not None:
                work = await read(row, row.hand_in)
                yield await asyncio.to_thread(archive.add, row.folder, row.hand_in, work)
            for earlier in [each for each in handed_in if every and each.person == row.member.person][1:]:
                with contextlib.suppress(items.Gone):
                    work, folder = (
                        await lessons.work(earlier, exercise),
                        f"{row.folder}/earlier/{earlier.number}",
                    )
                    yield await asyncio.to_thread(archive.add, folder, earlier, work)
        yield await asyncio.to_thread(archive.finish, rows)

    return StreamingResponse(pieces(), headers=_attachment("work.zip"), media_type="application/zip")


async def _rows(links: Links, lesson: Link, handed_in: list[HandIn]) -> list[exports.Row]:
    latest = {each.person: each for each in reversed(handed_in)}
    return exports.rows_of(await links.members(lesson.id), latest)


async def _work(lessons: Lessons, lesson: Link, found: HandIn | None) -> Response:
    if found is None:
        raise Problem(404, "no-such-hand-in", "There is no such hand-in.")
    return await _json(await lessons.work(found, await lessons.exercise(lesson.id)))


async def _json(work: Work) -> Response:
    return Response(await asyncio.to_thread(json.dumps, work), media_type="application/json")


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}
