"""Runs the cases on a cluster, and compares two clusters' transcripts."""

import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tests.differential.requests import await_internal_topics
from tests.differential.session import NotServedError, Session
from tests.differential.wire import version_range

CASES_AT_ONCE = 8
ABSENT = "<absent>"


@dataclass
class Outcome:
    transcript: list = field(default_factory=list)
    failure: str = ""
    lacks: str = ""


@dataclass
class Mismatch:
    case: str
    label: str
    api: str
    version: int
    path: str
    kafka: object
    understudy: object


def common_versions(protocol, *targets):
    """Produce is advertised from version 0 but served from 3, as its schema says."""
    return {
        api: [
            version
            for version in version_range(protocol.schemas[f"{api}Request"]["validVersions"])
            if all(version in target.versions[api] for target in targets)
        ]
        for api in targets[0].versions
        if all(api in target.versions for target in targets)
    }


def run_case(function, target, versions, prefix):
    session = Session(target, versions, prefix)
    try:
        function(session)
    except NotServedError as error:
        return Outcome(session.transcript, lacks=str(error))
    except Exception:  # The other cases still have something to say.
        return Outcome(session.transcript, failure=traceback.format_exc(limit=-4))
    finally:
        session.close()
    return Outcome(session.transcript)


def run_cases(cases, target, versions):
    if failure := run_case(await_internal_topics, target, versions, "").failure:
        return {case.__name__: Outcome(failure=failure) for case in cases}

    def run(case):
        return case.__name__, run_case(case, target, versions, case.__name__)

    together = [case for case in cases if not hasattr(case, "alone")]
    with ThreadPoolExecutor(CASES_AT_ONCE) as pool:
        outcomes = dict(pool.map(run, together))
    return outcomes | dict(run(case) for case in cases if case not in together)


def compare_replies(kafka, understudy):
    """Gives each path whose values differ, but nothing from inside a part that one reply lacks."""
    if "Connection" in kafka or "Connection" in understudy:
        kafka, understudy = ({"Connection": reply.get("Connection", "open")} for reply in (kafka, understudy))
    lacking = []
    for path in kafka | understudy:
        values = kafka.get(path, ABSENT), understudy.get(path, ABSENT)
        if values[0] != values[1] and not path.startswith(tuple(lacking)):
            yield path, *values
            lacking += [f"{path}.", f"{path}["]


def mismatches(case, kafka, understudy):
    for theirs, ours in zip(kafka.transcript, understudy.transcript, strict=False):
        where = case, theirs.label, theirs.api, theirs.version
        if (theirs.label, theirs.version) != (ours.label, ours.version):
            yield Mismatch(*where, "the request itself", theirs.label, ours.label)
            return
        for path, *values in compare_replies(theirs.reply, ours.reply):
            yield Mismatch(*where, path, *values)
    if len(kafka.transcript) != len(understudy.transcript) and not (kafka.failure or understudy.failure):
        yield Mismatch(case, "", "", 0, "the number of requests", len(kafka.transcript), len(understudy.transcript))
