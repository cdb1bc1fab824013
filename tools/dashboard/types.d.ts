// The parts of the control API's answers that the page reads. tools/control/openapi.json has them whole.

/** A broker's id, or another node's name. */
type NodeRef = number | string;

interface NodeState {
  state: string;
  isolated: boolean;
  paused: boolean;
  failure?: string;
}

interface Broker extends NodeState {
  id: number;
  address: string | null;
  rack: string | null;
  registered: boolean | null;
}

interface Voter extends NodeState {
  id: number;
  node: string;
  role: string | null;
  epoch: number | null;
  log_end: number | null;
  high_watermark: number | null;
}

interface Partition {
  topic: string;
  partition: number;
  leader: number;
  leader_epoch: number;
  replicas: number[];
  isr: number[];
  log_start: number | null;
  high_watermark: number | null;
  log_end: number | null;
  adding_replicas?: number[];
  removing_replicas?: number[];
  offline_replicas?: number[];
  deposed_leaders?: number[];
}

interface Fault {
  id: number;
  kind: string;
  nodes: NodeRef[];
  peers?: NodeRef[];
  one_way?: boolean;
  text: string;
  fired: number;
}

interface FaultKind {
  name: string;
  help: string;
  options: { key: string; word: string; form: string; placeholder: string; help: string }[];
}

interface Mailbox {
  depth: number;
  greatest_depth: number;
  taken: number;
  mean_wait_ms: number;
  longest_wait_ms: number;
}

interface Group {
  group: string;
  type: string;
  state: string;
  generation: number;
  members: number;
  coordinator: number;
  lag: number | null;
}

interface GroupOffsets extends Group {
  partitions: {
    topic: string;
    partition: number;
    committed: number | null;
    high_watermark: number | null;
    lag: number | null;
  }[];
}

interface Cluster {
  controller: number | null;
  controller_epoch: number | null;
  mode: string;
  mailboxes?: { control: Mailbox; data: Mailbox };
  zookeeper?: NodeState;
  voters?: Voter[];
  brokers: Broker[];
  faults: Fault[];
  partitions: Partition[];
  groups: Group[];
  groups_complete: boolean;
}

interface ClusterEvent {
  number: number;
  time_s: number;
  kind: string;
  node: string | null;
  topic: string | null;
  partition: number | null;
  group: string | null;
  text: string;
  leader_epoch?: number;
}

interface ServedRequest {
  number: number;
  time_s: number;
  broker: number;
  client_id: string;
  api: string;
  version: number;
  error: string | null;
  answered: boolean;
  took_ms: number;
  fault: number | null;
  fault_kind: string | null;
}

interface Election {
  controller_node: string;
  old_leader: number;
  leader: number;
  leader_epoch: number;
  trigger_text: string;
  strategy_text: string;
  unclean: boolean;
  fault: string | null;
  passed_over: { broker: number; text: string }[];
  times_ms: Record<string, number | null>;
}

interface Explanation {
  leader_epoch: number;
  summary: string;
  advice: string[];
  election: Election | null;
}

interface LogRecord {
  offset: number;
  epoch: number;
  key: string | null;
  value: string | null;
  cut_short: boolean;
  marker?: string;
}

interface ReplicaLog {
  broker: number;
  answered: boolean;
  leads: boolean;
  log_start: number;
  high_watermark: number;
  log_end: number;
  diverges_at: number | null;
  unreadable: boolean;
  records?: LogRecord[];
}

interface Logs {
  leader: number;
  reference: number;
  from: number;
  to: number;
  logs: ReplicaLog[];
}

interface Znode {
  path: string;
  data: string | null;
  hidden: boolean;
  cut_short: boolean;
  version: number;
  ephemeral: boolean;
  modified: number;
  children: string[];
  child_count: number;
}

interface Step {
  line: number;
  text: string;
  output: string;
  history: { events: ClusterEvent[]; missed: number; now_s: number };
  explanations: Record<string, Explanation>;
  cluster: Cluster | null;
}

interface Simulation {
  steps: Step[];
  complete: boolean;
  failure: string | null;
  last_events: string[];
  trace_hash: string;
  simulated_s: number;
}

/** One tab of the page. */
interface View {
  title: string;
  /** Fetches what it shows besides the cluster and its events. `subject` is what follows its name in the address. */
  poll?(cluster: Cluster, subject: string): Promise<void>;
  draw(cluster: Cluster): Content;
}

interface Sketch {
  tag: string;
  props: Record<string, unknown>;
  children: Content;
}

type Content = Sketch | string | number | false | null | undefined | Content[];
