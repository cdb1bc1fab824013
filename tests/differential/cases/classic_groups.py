"""JoinGroup, SyncGroup, Heartbeat, LeaveGroup, DescribeGroups, ListGroups and DeleteGroups."""

from tests.differential.groups import Group, offsets, protocols
from tests.differential.requests import INT32_MAX, make_topic, moved, other_than, request
from tests.differential.session import case, succeeded
from tests.differential.systems import GROUP_SIZE_MAX
from tools.scripts.clusters import BROKER_IDS


@case
def classic_one_member(k):
    for version in k.each_version("JoinGroup"):
        k.use(SyncGroup=min(version, 5), Heartbeat=min(version, 4), LeaveGroup=min(version, 5))
        group = Group(k, version)
        joined = k.check("first join", group.join(Reason="starting"))
        member = joined.MemberId
        if joined.ErrorCode == "MEMBER_ID_REQUIRED":
            k.check("while the member is awaited", group.describe(), until=succeeded)
            k.check("join with the id", group.join(member))
        k.check("before the assignment", group.describe(), until=succeeded)
        k.check("heartbeat before the assignment", group.heartbeat(member, 1))
        k.check("join again before the assignment", group.join(member))
        k.check("sync", group.sync(member, 1, {member: b"share", "stranger": b"lost"}))
        k.check("sync again", group.sync(member, 1, {member: b"other"}))
        k.check("heartbeat", group.heartbeat(member, 1))
        k.check("the leader joins again", group.join(member))
        k.check("sync with no share", group.sync(member, 2))
        k.check("leave", group.leave(member))
        k.check("leave again", group.leave(member))
        k.check("heartbeat after leaving", group.heartbeat(member, 2))
        k.check("empty", group.describe())


@case
def classic_refusals(k):
    group, unknown, nameless = Group(k), Group(k, "unknown"), Group(k, name="")
    member = group.form()
    for label, each in {
        **{f"session {ms}": group.join(SessionTimeoutMs=ms) for ms in (-1, 499, 1_800_001)},
        "join as a stranger": group.join("stranger"),
        "join an unknown group as a member": unknown.join("stranger"),
        "join with another type": group.join(ProtocolType="connect"),
        "join with no shared protocol": group.join(Protocols=protocols("sticky")),
        "join with no protocols": group.join(Protocols=[]),
        "found a group with no protocols": Group(k, "a").join(Protocols=[]),
        "found a group with no type": Group(k, "b").join(ProtocolType=""),
        "sync as a stranger": group.sync("stranger", 1),
        "sync with no member": group.sync("", 1),
        "sync an unknown group": unknown.sync(member, 1),
        "sync another type": group.sync(member, 1, ProtocolType="connect"),
        "sync another protocol": group.sync(member, 1, ProtocolName="sticky"),
        "sync with no protocol": group.sync(member, 1, ProtocolType=None, ProtocolName=None),
        "sync an unknown instance": group.sync(member, 1, GroupInstanceId="nobody"),
        **{f"sync generation {number}": group.sync(member, number) for number in (-1, 0, 2)},
        "heartbeat as a stranger": group.heartbeat("stranger", 1),
        "heartbeat in an unknown group": unknown.heartbeat(member, 1),
        "heartbeat of an unknown instance": group.heartbeat(member, 1, GroupInstanceId="nobody"),
        **{f"heartbeat generation {number}": group.heartbeat(member, number) for number in (-1, 0, INT32_MAX)},
        "leave as a stranger": group.leave("stranger"),
        "leave with no member": group.leave(""),
        "leave an unknown group": unknown.leave(member),
        "delete a group in use": group.delete(),
        "delete an unknown group": unknown.delete(),
        "describe an unknown group": unknown.describe(IncludeAuthorizedOperations=True),
    }.items():
        k.sweep(label, each)
    k.sweep("nobody leaves", group.request("LeaveGroup", Members=[]), since=3)
    for name, each in ("elsewhere", group), ("no name", nameless):
        node = other_than(each.node) if each is group else each.node
        for wrong in each.join("m"), each.sync("m", 1), each.heartbeat("m", 1), each.leave("m"), each.describe():
            k.sweep(f"{wrong.api}, {name}", moved(wrong, node))
        k.sweep(f"DeleteGroups, {name}", moved(each.delete(), node))
    for session_ms in 500, 1_800_000:
        k.check(f"session {session_ms}", Group(k, session_ms).join(SessionTimeoutMs=session_ms))
    k.check("the group is unharmed", group.describe())
    k.check("what refused joins leave behind", Group(k, "a").describe())


@case
def classic_rebalance(k):
    group = Group(k)
    first = group.form(Protocols=protocols("range", "sticky", "own"))
    second_offer = protocols("sticky", "range", metadata=b"second")
    second = group.new_member(Protocols=second_offer)
    second_joined = group.start_join(2, second, Protocols=second_offer)
    k.sweep("heartbeat while others join", group.heartbeat(first, 1))
    k.sweep("sync while others join", group.sync(first, 1))
    k.sweep("describe while others join", group.describe())
    k.check("the leader joins", group.join(first, Protocols=protocols("own", "sticky", "range")))
    second_joined("the follower joins")

    sync = group.sync(second, 2, {second: b"ignored"}, ProtocolName="sticky")
    synced = k.start(sync)
    k.check("the leader syncs", group.sync(first, 2, {first: b"one", second: b"two"}, ProtocolName="sticky"))
    k.note("the follower syncs", sync, synced())
    k.sweep("stable", group.describe(IncludeAuthorizedOperations=True))
    k.check("the follower joins unchanged", group.join(second, Protocols=second_offer))
    k.check("which causes no rebalance", group.heartbeat(first, 2))

    second_joined = group.start_join(2, second, Protocols=protocols("range", metadata=b"changed"))
    k.check("the leader leaves", group.leave(first))
    second_joined("the follower becomes the leader")
    both = [{"MemberId": second}, {"MemberId": first}]
    k.check("a member and a stranger leave", group.request("LeaveGroup", Members=both))
    k.check("an empty group takes another type", group.join(group.new_member(), ProtocolType="connect"))


@case
def classic_timeouts(k):
    group = Group(k, "session")
    member = group.new_member()
    k.prepare(group.join(member, SessionTimeoutMs=500))
    group.await_state("Empty", 0)
    k.check("after the session has ended", group.heartbeat(member, 1))

    group = Group(k, "rebalance")
    slow = group.form(RebalanceTimeoutMs=3000)
    k.check("a member that does not rejoin is dropped", group.join(group.new_member(), RebalanceTimeoutMs=3000))
    k.check("its heartbeat", group.heartbeat(slow, 1))
    group.await_state("Empty", 0)
    k.check("so is a leader that does not sync", group.describe())

    group = Group(k, "awaited")
    member = group.new_member()
    k.check("an awaited member's heartbeat", group.heartbeat(member, 0))
    k.check("an awaited member leaves", group.leave(member))
    k.check("and cannot join", group.join(member))


@case
def classic_full_group(k):
    group = Group(k)
    first = group.form()
    waiting = [group.start_join(size, group.new_member()) for size in range(2, GROUP_SIZE_MAX + 1)]
    k.check("the last place", group.join(first))
    for joined in waiting:
        joined("the others")
    k.sweep("one too many", group.join())


@case
def classic_static_members(k):
    topic = make_topic(k)
    for version in k.each_version("JoinGroup", since=5):
        group = Group(k, version)
        old = k.check("first join", group.join(GroupInstanceId="one")).MemberId
        k.check("sync", group.sync(old, 1, {old: b"share"}, GroupInstanceId="one"))
        new = k.check("return", group.join(GroupInstanceId="one")).MemberId
        k.check("sync after returning", group.sync(new, 1, GroupInstanceId="one"))
        k.check("the old id joins", group.join(old, GroupInstanceId="one"))
    k.sweep("the old id syncs", group.sync(old, 1, GroupInstanceId="one"))
    k.sweep("the old id's heartbeat", group.heartbeat(old, 1, GroupInstanceId="one"))
    k.sweep("the old id commits", group.commit(offsets(topic), member=old, generation=1, GroupInstanceId="one"))
    k.sweep("the old id leaves", group.leave(old, "one"))
    k.sweep("an unknown instance leaves", group.leave("", "nobody"), since=3)
    k.sweep("describe", group.describe())
    k.check("an unknown instance with a member id", group.join(new, GroupInstanceId="nobody"))
    for instance in "", "bad name!":
        k.check(f"instance {instance!r}", Group(k, f"odd{len(instance)}").join(GroupInstanceId=instance))
    k.check("return with another protocol", group.join(GroupInstanceId="one", Protocols=protocols("range", "sticky")))
    k.check("leave by instance", group.leave("", "one"))
    k.check("empty", group.describe())

    group = Group(k, "pair")
    leader = group.form(GroupInstanceId="one")
    replaced = group.start_join(2, "", GroupInstanceId="two")
    join = group.join(GroupInstanceId="two")
    joined = k.start(join)
    replaced("a waiting join is fenced by its successor")
    leading = group.join(leader, GroupInstanceId="one")
    reply = k.ask(leading)
    k.note("the successor", join, joined())
    k.note("the leader", leading, reply)
    k.prepare(group.sync(leader, 2))
    k.check("a follower returns", group.join(GroupInstanceId="two"))


@case
def list_and_delete_groups(k):
    topic = make_topic(k)
    Group(k, "stable").form()
    Group(k, "connect").form(ProtocolType="connect")
    k.prepare(Group(k, "offsets").commit(offsets(topic)))
    completing = Group(k, "completing")
    k.prepare(completing.join(completing.new_member()))
    completing.await_state("CompletingRebalance", 1)
    k.prepare(Group(k, "consumer").consumer_join("a", topic))

    def check_list(label, **fields):
        """Each broker lists its own groups, and which those are is a matter of placement."""
        each = request("ListGroups", **fields)
        replies = [k.ask(moved(each, node)) for node in BROKER_IDS]
        replies[0]["Groups"] = [group for reply in replies for group in reply.Groups if k.owns(group.GroupId)]
        k.note(label, each, replies[0])

    for _ in k.each_version("ListGroups"):
        check_list("everything")
        for states in ["Stable"], ["EMPTY", " completingrebalance "], ["nonsense"], [""]:
            check_list(f"states {states}", StatesFilter=states)
        for types in ["classic"], ["Consumer"], ["share", "nonsense"]:
            check_list(f"types {types}", TypesFilter=types)
        check_list("a state and a type", StatesFilter=["Stable"], TypesFilter=["classic"])

    for version in k.each_version("DeleteGroups"):
        group = Group(k, version)
        k.prepare(group.commit(offsets(topic)))
        k.check("describe a group of offsets alone", group.describe())
        k.check("delete", group.delete())
        k.check("its offsets are gone", group.committed(topic))
        k.check("delete again", group.delete())
        k.prepare(group.commit(offsets(topic)))
        k.check("one group twice", request("DeleteGroups", group.node, GroupsNames=[group.name] * 2))
        k.check("no groups", request("DeleteGroups"))
    k.sweep("describe no groups", request("DescribeGroups"))
    k.check("describe one group twice", request("DescribeGroups", completing.node, Groups=[completing.name] * 2))
