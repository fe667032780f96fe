"""Duels as voters see them: blind, and with a seal that lets each answer only their own."""

import hashlib
import hmac
import random
import threading
import time
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path
from typing import Any

from manyarms.core.errors import Conflict, InputError, UnknownTicket
from manyarms.dueling.contents import Content
from manyarms.service.access import Bucket, Refusal
from manyarms.study.assessment import NoResults
from manyarms.study.kinds import codec_of
from manyarms.study.log.events import Ticket
from manyarms.study.study import Study

VOTER_RATE, OPEN_FOR_A_VOTER, OPEN_IN_ALL = 30, 10, 2_000
_VOTERS_REMEMBERED = 10_000
# Looking for a decision holds the study, so it gets about this share of the time.
_SHARE_FOR_LOOKS = 0.1
_SCORES = {"first": 1.0, "second": 0.0, "tie": 0.5}


def _side(content: Content) -> dict[str, Any]:
    return {"kind": content.kind, "text": content.text}


def _parameters(point: Any) -> dict[str, Any]:
    if not isinstance(point, dict):
        point = {f"x{axis}": value for axis, value in enumerate(point, start=1)}
    return {"kind": "parameters", "parameters": point}


class BallotBox:
    """It keeps nothing that matters, so any server of the study can take any ballot."""

    def __init__(self, study: Study, secret: str, patience: float) -> None:
        self._study, self._secret, self.patience = study, secret.encode(), patience
        self._buckets: OrderedDict[str, Bucket] = OrderedDict()
        self._issuing, self._looking = threading.Lock(), threading.Lock()
        self._is_decided, self._next_look = False, 0.0

    def admit(self, voter: str) -> None:
        self._buckets.setdefault(voter, Bucket(VOTER_RATE))
        self._buckets.move_to_end(voter)
        if len(self._buckets) > _VOTERS_REMEMBERED:
            self._buckets.popitem(last=False)
        self._buckets[voter].take()

    def _seal(self, ticket: int) -> str:
        return hmac.new(self._secret, str(ticket).encode(), "sha256").hexdigest()[:32]

    def _require_seal(self, ticket: int, seal: str) -> None:
        if not hmac.compare_digest(seal.encode(errors="replace"), self._seal(ticket).encode()):
            raise UnknownTicket(f"ballot {ticket} was not issued with this seal")

    def is_decided(self) -> bool:
        if time.monotonic() >= self._next_look and self._looking.acquire(blocking=False):
            began = time.monotonic()
            try:
                with suppress(NoResults):
                    self._is_decided = self._study.recommend().decided
            finally:
                self._next_look = began + (time.monotonic() - began) / _SHARE_FOR_LOOKS
                self._looking.release()
        return self._is_decided

    def expire(self) -> None:
        self._study.expire(self.patience, tagged="voter")

    def issue(self, voter: str, key: str | None) -> dict[str, Any]:
        study = self._study
        # A voter's keys must not reach the owner's tickets, or another voter's.
        key = key and "ballot " + hashlib.sha256(repr((voter, key)).encode()).hexdigest()
        has_context = codec_of(study.space).has_context
        context = random.Random(key).choice(study.space.contexts) if has_context else None
        with self._issuing:
            voters = [each.tags.get("voter") for each in study.pending() if each.tags]
            if voters.count(voter) >= OPEN_FOR_A_VOTER:
                raise Refusal(429, f"a voter has at most {OPEN_FOR_A_VOTER} pairs open at once")
            if len(voters) - voters.count(None) >= OPEN_IN_ALL:
                raise Refusal(429, f"at most {OPEN_IN_ALL:,} pairs are open at once")
            if getattr(study.policy, "sequential", False) and study.pending():
                raise Refusal(429, "this study takes one vote at a time, and one is under way")
            ticket = study.ask(context, key=key, tags={"voter": voter})
        facts = {"id": ticket.id, "seal": self._seal(ticket.id), "decided": self.is_decided()}
        return facts | self._shown(ticket)

    def _shown(self, ticket: Ticket) -> dict[str, Any]:
        if not codec_of(self._study.space).has_members:
            return {"input": None, "sides": list(map(_parameters, ticket.action))}
        display = self._study.display(ticket)
        sides = [_side(display.first), _side(display.second)]
        return {"input": display.input or ticket.context, "sides": sides}

    def file(self, ticket: int, side: int, seal: str) -> Path:
        """Only a file that the study lists can be named this way."""
        self._require_seal(ticket, seal)
        if codec_of(self._study.space).has_members:
            with suppress(InputError):
                display = self._study.display(ticket)
                path = (display.first, display.second)[side].file
                if path and path.is_file() and not path.is_symlink():
                    return path
        raise Refusal(404, "this side has no file, or it is no longer there")

    def answer(self, ticket: int, seal: str, choice: str, again: bool) -> bool:
        """Repeating an answer changes nothing. It returns whether the study is decided."""
        self._require_seal(ticket, seal)
        try:
            if choice == "undo":
                self._study.retract(ticket)
            elif choice == "skip":
                self._study.cancel(ticket)
            elif again:
                self._study.amend(ticket, _SCORES[choice])
            else:
                self._study.tell(ticket, _SCORES[choice], late=True)
        except Conflict:
            raise Conflict(f"ballot {ticket} has been answered otherwise") from None
        return self.is_decided()
