"""SASL, ACLs on every API, quotas and SCRAM credentials."""

import hashlib
import itertools

from tests.differential.cases import configs, leadership, topics
from tests.differential.cases.transactions import Producer, describe_producers
from tests.differential.groups import Group, offsets
from tests.differential.requests import (
    LATEST,
    MISSING,
    TRANSACTION,
    fetch,
    fetch_topic,
    find_coordinator,
    list_offsets,
    make_topic,
    metadata,
    moved,
    new_topic,
    produce,
    request,
)
from tests.differential.session import PASSWORD, alone, case, errors
from tools.scripts.clusters import BROKER_IDS

ANY, MATCH, LITERAL, PREFIXED = 1, 2, 3, 4
DENY, ALLOW = 2, 3
TOPIC, GROUP, CLUSTER, TRANSACTIONAL_ID, BROKER, GROUP_SETTINGS = 2, 3, 4, 5, 4, 32
OPERATIONS = "All Read Write Create Delete Alter Describe ClusterAction DescribeConfigs AlterConfigs IdempotentWrite"
OPERATION = dict(zip(OPERATIONS.split(), itertools.count(2)))
SHA_256, SHA_512 = 1, 2


def acl(kind, name, user, operation="Read", **fields):
    usual = {"ResourcePatternType": LITERAL, "Principal": f"User:{user}", "Host": "*", "PermissionType": ALLOW}
    return usual | {"ResourceType": kind, "ResourceName": name, "Operation": OPERATION[operation]} | fields


def acl_filter(**fields):
    nothing = {"ResourceNameFilter": None, "PrincipalFilter": None, "HostFilter": None}
    return (
        nothing
        | {"ResourceTypeFilter": ANY, "PatternTypeFilter": ANY, "Operation": ANY, "PermissionType": ANY}
        | fields
    )


def everywhere(k, question, holds):
    for node in BROKER_IDS:
        k.prepare(moved(question, node), until=holds)


def grant(k, *acls):
    """Brokers learn of ACLs in order, so the last one shows that they have all."""
    marker = acl(TOPIC, k.name(f"marker-{len(k.transcript)}"), "nobody")
    for batch in acls, [marker]:
        k.prepare(request("CreateAcls", Creations=list(batch)))
    last = request("DescribeAcls", **acl_filter(ResourceNameFilter=marker["ResourceName"]))
    everywhere(k, last, lambda reply: reply.Resources)


def in_order(reply):
    """These lists have no field that tells their items apart."""
    for value in reply.values():
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            for item in value:
                in_order(item)
    for name in {"Resources", "Acls", "MatchingAcls", "Entries", "Entity", "Values", "CredentialInfos"} & reply.keys():
        reply[name] = reply[name] and sorted(reply[name], key=str)


@case
def log_in(k):
    def exchange(label, *requests):
        connection = k.connect(1, guarded=True)
        for each in requests:
            k.note(f"{label}: {each.api}", each, connection.write(each.api, k.version(each.api), each.fields)())

    plain = request("SaslHandshake", Mechanism="PLAIN")
    cluster = request("DescribeCluster")
    for _ in k.each_version("SaslAuthenticate"):
        for label, message in {"right": f"\0u0\0{PASSWORD}", "for oneself": f"u0\0u0\0{PASSWORD}"}.items():
            token = request("SaslAuthenticate", AuthBytes=message.encode())
            exchange(label, plain, token, cluster, token)
        for label, message in {
            "wrong password": "\0u0\0wrong",
            "unknown user": f"\0nobody\0{PASSWORD}",
            "for another": f"u1\0u0\0{PASSWORD}",
        }.items():
            exchange(label, plain, request("SaslAuthenticate", AuthBytes=message.encode()))
    for _ in k.each_version("SaslHandshake"):
        exchange("offered", plain)
        exchange("not offered", request("SaslHandshake", Mechanism="GSSAPI"))
        k.check("on a plain listener", plain)
    exchange("no login", cluster)


@case
def change_acls(k):
    name = k.name("a")
    own = [
        acl(TOPIC, name, "x"),
        acl(TOPIC, name, "x", "Write", Host="10.0.0.1", PermissionType=DENY),
        acl(TOPIC, k.name(), "x", ResourcePatternType=PREFIXED),
        acl(GROUP, name, "x", "All"),
        acl(TRANSACTIONAL_ID, name + " /é", "x"),
    ]
    filters = {
        "all of a user": {},
        "by name": {"ResourceNameFilter": name},
        "by match": {"ResourceNameFilter": name, "PatternTypeFilter": MATCH, "ResourceTypeFilter": TOPIC},
        "prefixed": {"PatternTypeFilter": PREFIXED},
        "by the rest": {"HostFilter": "10.0.0.1", "Operation": OPERATION["Write"], "PermissionType": DENY},
        "none": {"ResourceNameFilter": "other"},
    }
    filters = {label: acl_filter(PrincipalFilter="User:x", **fields) for label, fields in filters.items()}
    k.sweep("create", request("CreateAcls", Creations=own))
    wrong = [acl(CLUSTER, "other", "x"), acl(TOPIC, "", "x"), acl(TOPIC, name, "x", Principal="no colon")]
    k.check("wrong ones", request("CreateAcls", Creations=wrong))
    grant(k, *own)
    for label, fields in filters.items():
        k.sweep(label, request("DescribeAcls", **fields), view=in_order)
    for _ in k.each_version("DeleteAcls"):
        for label, fields in filters.items():
            grant(k, *own)
            k.check(label, request("DeleteAcls", Filters=[fields]), view=in_order)


def guarded_requests(k):
    """Every API, in a way that changes nothing that another's reply shows. `shut` is a topic that nobody is granted."""
    topic, shut = make_topic(k, "open-topic"), make_topic(k, "shut-topic")
    group, closed = Group(k, "open-group"), Group(k, "shut-group")
    producer = Producer(k, "open-producer")
    Producer(k, "shut-producer")
    for each in group, closed:
        k.prepare(each.commit(offsets(topic), offsets(shut)))
    absent, names = k.name("open-absent"), [topic.name, shut.name]
    stale = {"ProducerId": producer.id + 1_000_000}
    resources = [(TOPIC, topic.name), (TOPIC, shut.name), (BROKER, "1"), (GROUP_SETTINGS, group.name)]
    resources = [configs.resource(*each) for each in resources]
    partitions = [{"Name": name, "Partitions": [{"PartitionIndex": 0, "Offset": 0}]} for name in names]
    ends = [{"Topic": name, "Partitions": [{"Partition": 0}]} for name in names]
    marker = {"ProducerId": 1, "Topics": [{"Name": absent, "PartitionIndexes": [0]}]}
    return [
        *(produce(each, b"") for each in (topic, shut, MISSING)),
        producer.produce(topic, **stale),
        fetch(topic, Topics=[fetch_topic(each) for each in (topic, shut, MISSING)]),
        *(list_offsets(each, LATEST) for each in (topic, shut, MISSING)),
        request("OffsetForLeaderEpoch", Topics=ends),
        request("DeleteRecords", Topics=partitions),
        metadata(*names, absent, IncludeTopicAuthorizedOperations=True, IncludeClusterAuthorizedOperations=True),
        metadata(k.name("shut-absent"), AllowAutoTopicCreation=True),
        request("Metadata", Topics=None),
        request("DescribeTopicPartitions", Topics=[{"Name": name} for name in (*names, absent)]),
        request("DescribeCluster", IncludeClusterAuthorizedOperations=True),
        topics.create(new_topic(absent, [1]), new_topic(k.name("shut-absent"), [1]), validateOnly=True),
        topics.delete(absent, k.name("shut-absent")),
        topics.create_partitions(*(topics.grow(name, 2, [1]) for name in names), ValidateOnly=True),
        request("DescribeConfigs", Resources=[each | {"ConfigurationKeys": ["none"]} for each in resources]),
        *(request(api, Resources=resources, ValidateOnly=True) for api in ("AlterConfigs", "IncrementalAlterConfigs")),
        leadership.elect(topic.name, 0),
        leadership.reassign(topic.name, None),
        leadership.reassignments(topic.name, 0),
        request("DescribeLogDirs", Topics=[]),
        request("AlterReplicaLogDirs", Dirs=[{"Path": "/none", "Topics": [{"Name": topic.name, "Partitions": [0]}]}]),
        *(find_coordinator(each.name) for each in (group, closed)),
        find_coordinator(producer.name, TRANSACTION),
        group.join("stranger"),
        group.sync("stranger", 1),
        group.heartbeat("stranger", 1),
        group.leave("stranger"),
        group.consumer_heartbeat("stranger", 5, SubscribedTopicNames=[topic.name]),
        group.commit(offsets(topic), offsets(shut)),
        *(each.committed(which) for each in (group, closed) for which in (None, topic, shut)),
        group.delete_offsets(shut, 0),
        group.delete_offsets(topic, 1),
        *(each.describe(IncludeAuthorizedOperations=True) for each in (group, closed)),
        group.consumer_describe(),
        Group(k, "open-unknown").delete(),
        closed.delete(),
        *(request("ListGroups", node) for node in {group.node, closed.node}),
        request("InitProducerId", TransactionalId=None),
        producer.init(TransactionTimeoutMs=-1),
        producer.add(topic, shut, **stale),
        producer.add_offsets(group, **stale),
        producer.commit_offsets(group, offsets(shut), **stale),
        producer.end(**stale),
        producer.describe(),
        request("ListTransactions", producer.node, ProducerIdFilters=[producer.id]),
        *(describe_producers(each, 0) for each in (topic, shut, MISSING)),
        request("WriteTxnMarkers", Markers=[marker]),
        request("DescribeAcls", **acl_filter(PrincipalFilter="User:none")),
        request("CreateAcls", Creations=[acl(TOPIC, absent, "nobody")]),
        request("DeleteAcls", Filters=[acl_filter(PrincipalFilter="User:none")]),
        request("DescribeClientQuotas", Components=[{"EntityType": "user", "Match": "none"}]),
        alter_quotas([("user", "none")], {"producer_byte_rate": 1}, ValidateOnly=True),
        request("DescribeUserScramCredentials", Users=[{"Name": "none"}]),
        request("AlterUserScramCredentials", Deletions=[{"Name": "none", "Mechanism": SHA_256}]),
        request("ApiVersions", ClientSoftwareName="a", ClientSoftwareVersion="1"),
    ]


def grants(k):
    """Sets of ACLs, by name. Each is a function of the user that gets it."""

    def on(kinds, operation, **fields):
        def place(kind):
            return ("kafka-cluster", LITERAL) if kind == CLUSTER else (k.name("open"), PREFIXED)

        return lambda user: [
            acl(kind, place(kind)[0], user, operation, ResourcePatternType=place(kind)[1], **fields) for kind in kinds
        ]

    named = (TOPIC, GROUP, TRANSACTIONAL_ID)
    sets = {"nothing": lambda _: []}
    for operation in OPERATION:
        sets |= {f"{operation} on names": on(named, operation), f"{operation} on the cluster": on([CLUSTER], operation)}
    sets |= {f"All on kind {kind}": on([kind], "All") for kind in named}
    sets["All but topics"] = on([GROUP, TRANSACTIONAL_ID], "All")
    sets["from another host"] = on(named, "All", Host="192.0.2.1")
    for operation in "Read", "Write", "Describe":
        denial = on(named, operation, PermissionType=DENY)
        sets[f"All but {operation}"] = lambda user, denial=denial: on(named, "All")(user) + denial(user)
    return sets


def verdict(k, api):
    """A reply that refuses something, or lists what may be seen, is compared whole. Other cases compare the rest."""

    def view(reply):
        for field, key in ("Groups", "GroupId"), ("Topics", "Name"):
            if api in {"ListGroups", "Metadata"} and field in reply:
                reply[field] = [item for item in reply[field] if k.owns(item[key])]
        if api == "DescribeTopicPartitions":
            reply.Topics.sort(key=lambda topic: topic.Name)
        lists = api.startswith(("List", "Describe", "Metadata", "OffsetFetch", "CreateTopics", "DeleteTopics"))
        is_refused = any("AUTHORIZATION" in str(error) for error in errors(reply))
        if not is_refused and (not lists or api == "DescribeLogDirs"):
            reply.clear()

    return view


@case
@alone
def acls_on_every_api(k):
    requests, sets = guarded_requests(k), grants(k)
    users = {label: f"u{number}" for number, label in enumerate(sets)}
    grant(k, *(each for label, make in sets.items() for each in make(users[label])))
    unasked = k.common_versions.keys() - {each.api for each in requests} - {"SaslHandshake", "SaslAuthenticate"}
    assert unasked <= {"DescribeQuorum"}, unasked
    for label, user in users.items():
        k.log_in(user)
        for number, each in enumerate(requests):
            # Version 4 is for brokers.
            older = [3] if each.api == "AddPartitionsToTxn" else []
            for version in k.each_version(each.api):
                if label in {"nothing", "Read on names"} or version in {*older, k.common_versions[each.api][-1]}:
                    k.check(f"with {label}, request {number}", each, view=verdict(k, each.api))


def alter_quotas(entity, rates, **fields):
    parts = [{"EntityType": kind, "EntityName": name} for kind, name in entity]
    ops = [{"Key": key, "Value": rate or 0, "Remove": rate is None} for key, rate in rates.items()]
    return request("AlterClientQuotas", Entries=[{"Entity": parts, "Ops": ops}], **fields)


@case
def change_quotas(k):
    user, client = ("user", k.name("user")), ("client-id", k.name("client"))
    for label, (entity, rates) in {
        "a user": ([user], {"producer_byte_rate": 1000, "request_percentage": 12.5}),
        "a client": ([client], {"consumer_byte_rate": 2000}),
        "an address": ([("ip", "192.0.2.1")], {"connection_creation_rate": 5}),
        "no entity": ([], {"producer_byte_rate": 1}),
        "unknown type": ([("other", "x")], {"producer_byte_rate": 1}),
        "empty name": ([("user", "")], {"producer_byte_rate": 1}),
        "unknown key": ([user], {"other": 1}),
        "an address's key": ([user], {"connection_creation_rate": 1}),
        "negative": ([user], {"producer_byte_rate": -1}),
        "fractional": ([user], {"producer_byte_rate": 1.5}),
        "an address and a user": ([user, ("ip", "192.0.2.1")], {"connection_creation_rate": 1}),
        "removed": ([client], {"producer_byte_rate": None}),
    }.items():
        k.sweep(label, alter_quotas(entity, rates), view=in_order)
    k.check("only validated", alter_quotas([user], {"consumer_byte_rate": 1}, ValidateOnly=True))
    k.check(
        "a default client", alter_quotas([user, ("client-id", None)], {"controller_mutation_rate": 3}), view=in_order
    )

    def describe(*components, **fields):
        parts = [{"EntityType": kind, "MatchType": how, "Match": name} for kind, how, name in components]
        return request("DescribeClientQuotas", Components=parts, **fields)

    of_user = ("user", 0, user[1])
    everywhere(k, describe(of_user), lambda reply: len(reply.Entries) == 2)
    for label, each in {
        "by user": describe(of_user),
        "strictly": describe(of_user, Strict=True),
        "the default": describe(of_user, ("client-id", 1, None)),
        "any client": describe(of_user, ("client-id", 2, None)),
        "by address": describe(("ip", 0, "192.0.2.1")),
        "twice": describe(of_user, of_user),
        "unknown type": describe(("other", 2, None)),
        "exact with no name": describe(("user", 0, None)),
        "an address and a user": describe(of_user, ("ip", 2, None)),
    }.items():
        k.sweep(label, each, view=in_order)


@case
def change_credentials(k):
    name = k.name("user")

    def upsertion(user=name, mechanism=SHA_256, iterations=4096):
        salted = hashlib.pbkdf2_hmac("sha256", b"password", b"salt", 4096)
        return {
            "Name": user,
            "Mechanism": mechanism,
            "Iterations": iterations,
            "Salt": b"salt",
            "SaltedPassword": salted,
        }

    def describe(*users):
        return request("DescribeUserScramCredentials", Users=[{"Name": user} for user in users])

    removal = {"Name": name, "Mechanism": SHA_256}
    for label, fields in {
        "new": {"Upsertions": [upsertion()]},
        "too few": {"Upsertions": [upsertion(iterations=4095)]},
        "too many": {"Upsertions": [upsertion(iterations=16385)]},
        "no name": {"Upsertions": [upsertion("")]},
        "unknown mechanism": {"Upsertions": [upsertion(mechanism=9)]},
        "twice": {"Upsertions": [upsertion()], "Deletions": [removal]},
        "absent": {"Deletions": [removal | {"Mechanism": SHA_512}]},
        "another mechanism": {"Upsertions": [upsertion(mechanism=SHA_512, iterations=8192)]},
    }.items():
        k.check(label, request("AlterUserScramCredentials", **fields))
    everywhere(k, describe(name), lambda reply: len(reply.Results[0].CredentialInfos) == 2)
    for label, users in {"one": [name], "unknown": ["none"], "twice": [name, name], "all": []}.items():
        k.check(label, describe(*users), view=in_order)
    k.check("removed", request("AlterUserScramCredentials", Deletions=[removal]))
