"""Sends the same requests to understudy and to Apache Kafka, and compares the replies field by field."""

import argparse
import importlib
import pkgutil
import re
import signal
import sys
from collections import defaultdict
from pathlib import Path

from tests.differential import cases, systems
from tests.differential.compare import common_versions, mismatches, run_cases
from tests.differential.differences import DIFFERENCES, explain
from tests.differential.session import CASES, Target
from tests.differential.wire import Protocol
from tests.support.mode import MODE_OPTIONS

DOCUMENT = Path(__file__).parents[2] / "docs/compatibility.md"
FIELDS_SHOWN_MAX = 6


def unlisted_differences(found):
    """One paragraph for each request, however many of its versions and fields differ."""
    requests = defaultdict(list)
    for each in found:
        if not explain(each):
            requests[each.case, each.api, each.label].append(each)
    for (case, api, label), own in requests.items():
        versions = sorted({each.version for each in own})
        lines = {f"    {each.path}: Kafka {each.kafka!r:.200}, understudy {each.understudy!r:.200}": 0 for each in own}
        yield "\n".join([f"{case}: '{label}' differs in {api} {versions}", *list(lines)[:FIELDS_SHOWN_MAX]])


def stale_differences(found):
    seen = {id(explain(each)) for each in found}
    for name, rules in DIFFERENCES.items():
        yield from (f"'{name}' no longer occurs as {rule}" for rule in rules if id(rule) not in seen)


def gaps_in_coverage(protocol, advertised, versions, exchanges):
    """Each version of each API must be compared, and each request field set to something other than its default."""
    for api in advertised:
        own = [each for each in exchanges if each.api == api]
        if not own:
            yield f"{api} is advertised but has no case"
            continue
        if missing := set(versions[api]) - {each.version for each in own}:
            yield f"{api} has no case in versions {sorted(missing)}"
        fields = {path for version in versions[api] for path in protocol.request(api, version).field_paths()}
        if missing := fields.difference(*(each.fields_set for each in own)):
            yield f"no case of {api} sets {', '.join(sorted(missing))}"


def errors_in_document(advertised):
    text = DOCUMENT.read_text()
    listed = set(re.findall(r"\b([A-Z]\w+ \d+(?:-\d+)?)(?=,| \|)", text.partition("\n## Differences")[0]))
    if "kraft" in MODE_OPTIONS:
        listed.update(re.findall(r"\(kraft\.md\) adds (\w+ \d+-\d+)", text))
    actual = {f"{api} {each[0]}" + (f"-{each[-1]}" if len(each) > 1 else "") for api, each in advertised.items()}
    names = set(re.findall(r"(?m)^\| \*\*(.+?)\*\*", text))
    for written, true in (listed, actual), (names, DIFFERENCES.keys()):
        yield from (f"{DOCUMENT.name} lacks '{each}'" for each in sorted(true - written))
        yield from (f"{DOCUMENT.name} wrongly lists '{each}'" for each in sorted(written - true))


def main():
    parser = argparse.ArgumentParser("python3 -m tests.differential", description=__doc__)
    parser.add_argument("program", type=Path, help="the understudy program")
    parser.add_argument("--only", metavar="REGEX", help="run the cases whose names match, and skip the other checks")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    for module in pkgutil.iter_modules(cases.__path__):
        importlib.import_module(f"{cases.__name__}.{module.name}")
    chosen = [case for case in CASES if re.search(arguments.only or "", case.__name__)]
    if not chosen:
        parser.error(f"no case matches {arguments.only}")

    with systems.Kafka() as kafka, systems.understudy(arguments.program) as understudy:
        protocol = Protocol(kafka.clients_jar)
        kafka.launch()
        understudy.launch()
        our_target = Target(protocol, understudy.bootstrap, understudy.ready["listeners"]["GUARDED"])
        their_target = Target(protocol, kafka.bootstrap, ",".join(kafka.guarded.values()))
        versions = common_versions(protocol, our_target, their_target)
        ours, theirs = (run_cases(chosen, target, versions) for target in (our_target, their_target))
        problems = [
            f"{name} stopped on {system}: {outcome.failure}"
            for system, outcomes in (("Kafka", theirs), ("understudy", ours))
            for name, outcome in outcomes.items()
            if outcome.failure
        ]
        if problems:
            problems.append(understudy.log_tails())

    found = [each for name in ours for each in mismatches(name, theirs[name], ours[name])]
    exchanges = [each for outcome in theirs.values() for each in outcome.transcript]
    problems += unlisted_differences(found)
    if not arguments.only:
        problems += stale_differences(found)
        problems += gaps_in_coverage(protocol, our_target.versions, versions, exchanges)
        problems += errors_in_document(our_target.versions)

    for name, outcome in ours.items():
        if outcome.lacks:
            print(f"{name} ends early: {outcome.lacks} is not advertised")
    print(*problems, sep="\n")
    print(
        f"{len(chosen)} cases compared {len(exchanges)} replies of {len({each.api for each in exchanges})} APIs, with "
        f"{len(set().union(*(each.errors for each in exchanges)) - {'closed'})} error codes: {len(problems)} problems"
    )
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
